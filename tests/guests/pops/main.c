#include "faultfloor.h"

#define PAGES 20

static uint64_t global __attribute__((used));

/* The destination is found after the pop. The slot below it holds 7, and must stay so. */
static uint64_t
pop_onto_the_stack(uint64_t value)
{
    uint64_t below;
    __asm__ volatile("sub $256, %%rsp; movq $7, 8(%%rsp); push %0; popq 16(%%rsp);"
                     "mov 8(%%rsp), %1; mov 16(%%rsp), %0; add $256, %%rsp"
                     : "+r"(value), "=r"(below)::"memory");
    return value + below;
}

int
main(void)
{
    char *pages = ff_map(PAGES * FF_PAGE);
    uint64_t wrong = 0;
    ff_ready();
    ff_begin();
    for (uint64_t i = 0; i < PAGES; i++) {
        uint64_t *fresh = (uint64_t *)(pages + i * FF_PAGE), word = -1;
        wrong += pop_onto_the_stack(i) != i + 7;
        __asm__ volatile("sub $256, %%rsp; push %0; popq (%1); pushw %w0; popw (%2);"
                         "add $256, %%rsp" ::"r"(i),
                         "r"(fresh), "r"(&word)
                         : "memory");
        wrong += *fresh != i || word != (-1ULL << 16 | i);
        __asm__ volatile("sub $256, %%rsp; push %0; popq global(%%rip); add $256, %%rsp" ::"r"(i)
                         : "memory");
        wrong += global != i;
    }
    ff_end();
    ff_report("wrong", wrong);
    return 0;
}
