/* Two threads fill one fresh buffer at once, under a quick timer, while one of them forks and the
 * other changes its own mappings. No checksum depends on how they interleave. */
#include <linux/futex.h>
#include <signal.h>
#include <sys/time.h>

#include "workers.h"

#define PAGES 24
#define WORDS (FF_PAGE / sizeof(uint64_t))
#define TICK_MICROSECONDS 60

static uint64_t *shared, seed, sums[2], *child_sum;
static volatile uint64_t ticks, denials;
static pthread_barrier_t barrier;
static int pipe_ends[2];

/* The words that anyone writes, and one that must have stayed clear. */
static uint64_t
checksum(const uint64_t *buffer, size_t pages)
{
    uint64_t sum = 0;
    for (const uint64_t *page = buffer; page < buffer + pages * WORDS; page += WORDS)
        for (const uint64_t *word = page; word < page + WORDS; word += WORDS / 4)
            sum ^= *word, sum = ff_random(&sum);
    return sum;
}

static void
scribble(uint64_t *buffer, size_t pages, unsigned quarter, uint64_t state)
{
    for (size_t page = 0; page < pages; page++)
        buffer[page * WORDS + quarter * WORDS / 4] += ff_random(&state);
}

static void
on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGALRM)
        ticks++;
    else if (mprotect((void *)((uintptr_t)info->si_addr & -FF_PAGE), FF_PAGE, PROT_WRITE))
        _exit(3);
    else
        denials++;
}

/* Parent and child each write to their copy, and neither may see the other's values. */
static uint64_t
fork_and_copy(void)
{
    uint64_t *own = (uint64_t *)ff_map(12 * FF_PAGE);
    scribble(own, 6, 0, seed);
    if (ff_fork() == 0) {
        scribble(own, 9, 1, seed + 1);
        *child_sum = checksum(own, 12);
        _exit(0);
    }
    scribble(own, 8, 2, seed + 2);
    ff_reap();
    const uint64_t sum = *child_sum ^ checksum(own, 12) << 1;
    munmap(own, 12 * FF_PAGE);
    return sum;
}

/* Each call meets pages that were touched just before, and pages that were not. */
static uint64_t
change_mappings(void)
{
    uint64_t *own = (uint64_t *)ff_map(16 * FF_PAGE);
    scribble(own, 3, 0, seed);
    uint32_t *word = (uint32_t *)(own + 2 * WORDS) + 2;
    if (syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0) < 0)
        ff_fail("futex");
    scribble(own, 5, 1, seed + 1);
    mprotect(own + 4 * WORDS, 2 * FF_PAGE, PROT_NONE);
    scribble(own, 8, 2, seed + 2);
    madvise(own + 7 * WORDS, 2 * FF_PAGE, MADV_DONTNEED);
    scribble(own + 8 * WORDS, 2, 0, seed + 3);
    if (write(pipe_ends[1], &seed, 8) != 8 || read(pipe_ends[0], own + 11 * WORDS, 8) != 8)
        ff_fail("pipe");
    uint64_t *moved = mremap(own + 8 * WORDS, 8 * FF_PAGE, 8 * FF_PAGE,
                             MREMAP_MAYMOVE | MREMAP_FIXED, ff_map(8 * FF_PAGE));
    const uint64_t sum = checksum(own, 8) ^ checksum(moved, 8) << 1;
    munmap(own, 8 * FF_PAGE);
    munmap(moved, 8 * FF_PAGE);
    return sum;
}

static void
work(void)
{
    const unsigned core = ff_core();
    pthread_barrier_wait(&barrier);
    scribble(shared, PAGES / 2, core, seed + core);
    sums[core] ^= core ? change_mappings() : fork_and_copy();
    scribble(shared, PAGES, core, seed + core);
}

int
main(int argc, char **argv)
{
    (void)argc;
    const uint64_t rounds = ff_parameter(argv, "rounds");
    seed = ff_parameter(argv, "seed");
    child_sum = mmap(NULL, FF_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    if (pipe(pipe_ends) || sigaction(SIGSEGV, &action, NULL) || sigaction(SIGALRM, &action, NULL))
        ff_fail("setting up");
    const struct timeval tick = {0, TICK_MICROSECONDS};
    uint64_t together = 0;

    ff_ready();
    ff_begin();
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
    for (uint64_t round = 0; round < rounds; round++, ff_random(&seed)) {
        shared = (uint64_t *)ff_map(PAGES * FF_PAGE);
        syscall(SYS_sched_setaffinity, 0, 8, &(uint64_t){3});
        ff_on_every_core(work, 0);
        together ^= checksum(shared, PAGES);
        munmap(shared, PAGES * FF_PAGE);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    ff_end();
    ff_report("sum0", together);
    ff_report("sum1", sums[0]);
    ff_report("sum2", sums[1]);
    ff_report("denials", denials);
    ff_report("ticks", ticks);
    return 0;
}
