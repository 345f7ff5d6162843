/* A program that waits, as a compile does for its disk, and has something in the caches to lose. */
#include <sys/prctl.h>

#include "faultfloor.h"

static uint64_t steps, pages, lines, ring_lines, busy_cycles, walk_cycles;
static void **ring;

/* One random cycle through every line (Sattolo's shuffle), which no prefetcher can follow. */
static void
make_ring(void)
{
    const size_t stride = FF_LINE / sizeof *ring;
    uint64_t seed = 1;
    ring = (void **)ff_map(ring_lines * FF_LINE);
    for (size_t i = 0; i < ring_lines; i++)
        ring[i * stride] = &ring[i * stride];
    for (size_t i = ring_lines - 1; i > 0; i--) {
        void **other = &ring[ff_random(&seed) % i * stride], *kept = *other;
        *other = ring[i * stride];
        ring[i * stride] = kept;
    }
}

static void
step(void)
{
    const uint64_t start = ff_tsc();
    void *volatile *at = ring;
    for (size_t i = 0; i < ring_lines; i++)
        at = *at;
    walk_cycles += ff_tsc() - start;

    volatile char *memory = ff_map(pages * FF_PAGE);
    for (size_t page = 0; page < pages; page++)
        for (size_t line = 0; line < lines; line++)
            memory[page * FF_PAGE + line * FF_LINE] = 1;
    munmap((void *)memory, pages * FF_PAGE);
}

int
main(int argc, char **argv)
{
    (void)argc;
    steps = ff_parameter(argv, "steps");
    pages = ff_parameter(argv, "pages");
    lines = ff_parameter(argv, "lines");
    ring_lines = ff_parameter(argv, "working_kib") * 1024 / FF_LINE;
    const uint64_t bursts = ff_parameter(argv, "bursts");
    const struct timespec rest = {0, ff_parameter(argv, "idle_us") * 1000};
    make_ring();
    prctl(PR_SET_TIMERSLACK, 1);

    ff_ready();
    for (uint64_t burst = 0; burst <= bursts; burst++) {
        if (burst == 1) {
            busy_cycles = walk_cycles = 0;
            ff_begin();
        }
        nanosleep(&rest, NULL);
        const uint64_t start = ff_tsc();
        for (uint64_t i = 0; i < steps; i++)
            step();
        busy_cycles += ff_tsc() - start;
    }
    ff_end();
    ff_report("operations", bursts * steps * pages);
    ff_report("busy_cycles", busy_cycles);
    ff_report("walk_cycles", walk_cycles);
    return 0;
}
