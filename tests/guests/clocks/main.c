#include <signal.h>
#include <sys/prctl.h>

#include "faultfloor.h"

#define CLOCKS 5

static const char *const names[CLOCKS] = {"monotonic", "realtime", "cputime", "rusage", "tsc"};
static volatile sig_atomic_t has_rung;

static uint64_t
read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void
read_all(uint64_t *times)
{
    struct rusage used;
    times[0] = read_clock(CLOCK_MONOTONIC);
    times[1] = read_clock(CLOCK_REALTIME);
    times[2] = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    getrusage(RUSAGE_SELF, &used);
    times[3] = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * UINT64_C(1000000000) +
               (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * UINT64_C(1000);
    times[4] = __builtin_ia32_rdtsc();
}

static struct timespec
as_timespec(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static void
ring(int number)
{
    (void)number;
    has_rung = 1;
}

/* Returns how far from its deadline it woke, or was interrupted. The deadlines are uneven, so that
 * they fall anywhere in the timer's tick. */
static uint64_t
wait_for(uint64_t number, timer_t *alarm)
{
    const uint64_t due = ff_nanoseconds() + 30000 + 1237 * number;
    const struct itimerspec when = {.it_value = as_timespec(due)};
    if (!alarm) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when.it_value, NULL);
        return ff_nanoseconds() - due;
    }
    has_rung = 0;
    timer_settime(*alarm, TIMER_ABSTIME, &when, NULL);
    uint64_t interrupted_at = 0;
    for (uint64_t now; now = ff_nanoseconds(), !has_rung;)
        interrupted_at = now;
    return llabs((int64_t)(interrupted_at - due));
}

int
main(int argc, char **argv)
{
    (void)argc;
    const uint64_t pages = ff_parameter(argv, "pages"), sleeps = ff_parameter(argv, "sleeps");
    const uint64_t alarms = ff_parameter(argv, "alarms");
    char *memory = ff_map((pages + 1) * FF_PAGE);
    uint64_t before[CLOCKS], after[CLOCKS];
    timer_t alarm;
    signal(SIGALRM, ring);
    if (timer_create(CLOCK_MONOTONIC, NULL, &alarm) || prctl(PR_SET_TIMERSLACK, 1))
        ff_fail("timers");

    ff_ready();
    read_all(after);
    for (int round = 0; round < 3 && sleeps + alarms; round++)
        wait_for(0, alarms ? &alarm : NULL);
    ff_begin();
    read_all(before);
    ff_read_pages(memory, pages);
    for (uint64_t number = 0; number < sleeps + alarms; number++)
        ff_latency(wait_for(number, number < alarms ? &alarm : NULL));
    read_all(after);
    ff_end();
    for (int clock = 0; clock < CLOCKS; clock++)
        ff_report(names[clock], after[clock] - before[clock]);
    return 0;
}
