/* Fills mapped pages by one of four methods, then times a reread of 16 KiB that was in L1
 * before, which shows what the method pushed out of the caches. */
#include "faultfloor.h"

#define HOT_BYTES 16384
#define WORDS (FF_PAGE / sizeof(long))
#define PATTERN (~0UL / 0xff * 0x5a)
#ifdef __x86_64__
#define WORD "q"
#else
#define WORD "l"
#endif

enum method
{
    REP_STOS,
    REP_MOVS,
    NON_TEMPORAL,
    PLAIN_STORES
};

static void
fill(enum method method, unsigned long *page, const unsigned long *source)
{
    size_t words = WORDS;
    if (method == REP_STOS)
        __asm__ volatile("rep stos" WORD : "+D"(page), "+c"(words) : "a"(PATTERN) : "memory");
    else if (method == REP_MOVS)
        __asm__ volatile("rep movs" WORD : "+D"(page), "+S"(source), "+c"(words) : : "memory");
    else if (method == NON_TEMPORAL)
        for (size_t i = 0; i < words; i++)
            __asm__ volatile("movnti %1, %0" : "=m"(page[i]) : "r"(PATTERN));
    else
        for (size_t i = 0; i < words; i++)
            ((volatile unsigned long *)page)[i] = PATTERN;
}

/* Each address depends on the zero before it. The stride is too long to be prefetched. */
static uint64_t
reread(const volatile char *hot)
{
    uint64_t start = ff_tsc();
    for (size_t i = 0, at = 0; i < HOT_BYTES / FF_LINE; i++)
        at = (at + hot[at] + 101 * FF_LINE) % HOT_BYTES;
    return ff_tsc() - start;
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t pages = ff_parameter(argv, "pages");
    enum method method = ff_parameter(argv, "method");
    unsigned long *memory = memset(ff_map(pages * FF_PAGE), 1, pages * FF_PAGE);
    unsigned long *source = memset(ff_map(FF_PAGE), (char)PATTERN, FF_PAGE);
    volatile char *hot = ff_map(HOT_BYTES);
    for (size_t at = 0; at < HOT_BYTES; at += FF_PAGE)
        hot[at] = 0;

    ff_ready();
    reread(hot);
    ff_begin();
    for (uint64_t page = 0; page < pages; page++)
        fill(method, memory + page * WORDS, source);
    __asm__ volatile("sfence" ::: "memory");
    uint64_t reread_cycles = reread(hot);
    ff_end();

    ff_report("reread_cycles", reread_cycles);
    for (size_t word = 0; word < pages * WORDS; word += 61)
        if (memory[word] != PATTERN) {
            fprintf(stderr, "word %zu was not filled\n", word);
            return 1;
        }
    return 0;
}
