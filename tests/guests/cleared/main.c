/* A soiled page goes back to the allocator's hottest end, so it is the next that anything clears.
 * Its lines are then in the caches, or on their way out: the case in which a clearing that passes
 * the caches could leave old data. The sleeps are of every length, so some end in mid-page. */
#include <stdatomic.h>
#include <sys/prctl.h>

#include "workers.h"

#define WORDS (FF_PAGE / sizeof(uint64_t))
#define SOILED_BEFORE 600
#define LONGEST_SLEEP_NS 60000

static uint64_t rounds, pages, keep;
static atomic_ulong checked, soiled;

static void
soil(void *to, size_t bytes)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(bytes) : "a"(0xA5) : "memory");
}

static void
work(void)
{
    uint64_t seed = ff_core(), *memory = (uint64_t *)ff_map(pages * FF_PAGE);
    prctl(PR_SET_TIMERSLACK, 1);
    for (uint64_t round = 0; round < rounds; round++) {
        const size_t count = pages - ff_random(&seed) % (pages / 2 + 1);
        for (uint64_t *page = memory; page < memory + count * WORDS; page += WORDS) {
            /* A first read would get the shared zero page. One in two does, and is copied. */
            if (ff_random(&seed) % 2)
                (void)*(volatile uint64_t *)page;
            uint64_t found = atomic_exchange((_Atomic uint64_t *)page, 0);
#pragma GCC unroll 16
            for (size_t word = 0; word < WORDS; word++)
                found |= page[word];
            checked++;
            soiled += found != 0;
            soil(page, FF_PAGE);
        }
        if (!keep)
            madvise(memory, count * FF_PAGE, MADV_DONTNEED);
        nanosleep(&(struct timespec){0, ff_random(&seed) % LONGEST_SLEEP_NS}, NULL);
    }
}

int
main(int argc, char **argv)
{
    (void)argc;
    rounds = ff_parameter(argv, "rounds");
    pages = ff_parameter(argv, "pages");
    keep = ff_parameter(argv, "keep");
    /* Memory starts as zeros, where a missed clearing would not show. */
    char *before = ff_map(SOILED_BEFORE * FF_PAGE);
    soil(before, SOILED_BEFORE * FF_PAGE);
    munmap(before, SOILED_BEFORE * FF_PAGE);

    ff_ready();
    ff_begin();
    ff_on_every_core(work, 0);
    ff_end();
    ff_report("checked", checked);
    ff_report("soiled", soiled);
    return 0;
}
