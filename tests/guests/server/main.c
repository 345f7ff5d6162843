#include "faultfloor.h"

#define BATCH 16
#define PACE_NS 100000

int
main(int argc, char **argv)
{
    (void)argc;
    const uint64_t span = 1000 * ff_parameter(argv, "microseconds");
    const uint64_t paced = ff_parameter(argv, "paced"), counts = ff_parameter(argv, "counts");
    const uint64_t samples = ff_parameter(argv, "samples");
    char *memory = ff_map(1 << 26);
    uint64_t pages = 0;

    ff_ready();
    /* Neither is in the region. */
    ff_work(ff_nanoseconds());
    ff_latency(999999);
    ff_begin();
    for (uint64_t start = ff_nanoseconds(); ff_nanoseconds() - start < span;) {
        ff_write_pages(memory + pages * FF_PAGE, BATCH);
        pages += BATCH;
        if (counts)
            ff_work(BATCH);
        const uint64_t next = start + pages / BATCH * PACE_NS;
        const struct timespec until = {next / 1000000000, next % 1000000000};
        if (paced)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    for (uint64_t sample = samples; sample; sample--)
        ff_latency(sample);
    ff_end();
    ff_report("pages", pages);
    printf("%.2f ns for each page\n", (double)span / pages);
    return 0;
}
