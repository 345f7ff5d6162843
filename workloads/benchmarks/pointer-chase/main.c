/* Dependent loads around a ring, whose time per load is the latency of what holds the ring.
 *
 * The ring visits pages in turn and each page's lines at random, which defeats prefetching
 * and shares one TLB miss among the lines of a page. With one line a page, it probes TLBs. */
#include "faultfloor.h"

#define LINES_PER_PAGE (FF_PAGE / FF_LINE)
#define UNROLL 16

static void **
build_ring(uint64_t pages, uint64_t lines)
{
    char *memory = ff_map(pages * FF_PAGE);
    uint64_t seed = 1, order[LINES_PER_PAGE];
    void *first, **last = &first;
    for (uint64_t page = 0; page < pages; page++) {
        for (uint64_t i = 0; i < lines; i++) {
            uint64_t other = ff_random(&seed) % (i + 1);
            order[i] = other == i ? 0 : order[other];
            /* Starting further into each page spreads a sparse ring over all sets, of L2 too. */
            order[other] = (page * lines + page / LINES_PER_PAGE + i) % LINES_PER_PAGE;
        }
        for (uint64_t i = 0; i < lines; i++) {
            *last = memory + page * FF_PAGE + order[i] * FF_LINE;
            last = *last;
        }
    }
    *last = first;
    return first;
}

static void **
chase(void **at, uint64_t rounds)
{
    while (rounds--)
        __asm__ volatile(".rept %c1; mov (%0), %0; .endr" : "+r"(at) : "i"(UNROLL) : "memory");
    return at;
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t pages = ff_parameter(argv, "pages");
    uint64_t lines = ff_parameter(argv, "lines");
    uint64_t rounds = (ff_parameter(argv, "loads") + UNROLL - 1) / UNROLL;
    uint64_t laps = ff_parameter(argv, "warmup");
    void **at = build_ring(pages, lines);

    ff_ready();
    at = chase(at, (laps * pages * lines + UNROLL - 1) / UNROLL);
    ff_begin();
    chase(at, rounds);
    ff_end();
    ff_report("loads", rounds * UNROLL);
    return 0;
}
