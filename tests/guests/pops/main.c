#include "faultfloor.h"

#define PAGES 20

static uint64_t global __attribute__((used));

int
main(void)
{
    char *pages = ff_map(PAGES * FF_PAGE);
    uint64_t wrong = 0;
    ff_ready();
    ff_begin();
    for (uint64_t i = 0; i < PAGES; i++) {
        uint64_t *fresh = (uint64_t *)(pages + i * FF_PAGE);
        /* The push must stay clear of the red zone. */
        __asm__ volatile("sub $256, %%rsp; push %0; popq (%1); add $256, %%rsp" ::"r"(i), "r"(fresh)
                         : "memory");
        __asm__ volatile("sub $256, %%rsp; push %0; popq global(%%rip); add $256, %%rsp" ::"r"(i)
                         : "memory");
        wrong += *fresh != i || global != i;
    }
    ff_end();
    ff_report("wrong", wrong);
    return 0;
}
