/* What a workload needs to take parameters, mark its region and report figures.
 *
 * Outside a simulator the markers do nothing, so one source serves both. */
#ifndef FAULTFLOOR_H
#define FAULTFLOOR_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "m5call.h"

#define FF_PAGE 4096UL
#define FF_LINE 64UL

static int ff_simulated;
static uint64_t ff_start_tsc;
static long ff_start_faults;

static inline _Noreturn void
ff_fail(const char *what)
{
    perror(what);
    exit(1);
}

/* The value of the argument `name=NUMBER`. */
static inline uint64_t
ff_parameter(char **argv, const char *name)
{
    size_t length = strlen(name);
    for (char **arg = argv + 1; *arg; arg++) {
        if (strncmp(*arg, name, length) || (*arg)[length] != '=')
            continue;
        char *digits = *arg + length + 1, *end;
        uint64_t value = strtoull(digits, &end, 10);
        if (*digits >= '0' && *digits <= '9' && !*end)
            return value;
    }
    fprintf(stderr, "%s: give %s=NUMBER\n", argv[0], name);
    exit(2);
}

/* Untouched private memory in 4 KiB pages. */
static inline char *
ff_map(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        ff_fail("mmap");
    /* This fails only on a kernel that has no huge pages to refuse. */
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* Keeps the calling thread on one core. */
static inline void
ff_pin(unsigned core)
{
    uint64_t mask[64] = {0};
    mask[core / 64 % 64] = 1UL << core % 64;
    if (syscall(SYS_sched_setaffinity, 0, sizeof mask, mask))
        ff_fail("sched_setaffinity");
}

/* sched_getcpu() would use `lsl`, which gem5 lacks. */
static inline unsigned
ff_core(void)
{
    unsigned core = 0;
    syscall(SYS_getcpu, &core, NULL, NULL);
    return core;
}

/* The next of a sequence (SplitMix64) that depends only on the seed in `state`. */
static inline uint64_t
ff_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline uint64_t
ff_tsc(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

static inline long
ff_minor_faults(void)
{
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage))
        ff_fail("getrusage");
    return usage.ru_minflt;
}

/* Adds `name` to the result's `guest` figures. */
static inline void
ff_report(const char *name, uint64_t value)
{
    printf("faultfloor: %s=%lu\n", name, value);
}

/* Ends set-up. The detailed CPU takes over here, with cold caches, so warm up next. */
static inline void
ff_ready(void)
{
    ff_simulated = getenv("FAULTFLOOR_ENGINE") != NULL;
    /* Touch these now, so that the markers cause no fault of their own. */
    *(volatile long *)&ff_start_faults = ff_minor_faults();
    *(volatile uint64_t *)&ff_start_tsc = ff_tsc();
    if (ff_simulated)
        M5_CALL(M5_CHECKPOINT, 0, 0, 0);
}

static inline void
ff_begin(void)
{
    ff_start_faults = ff_minor_faults();
    if (ff_simulated)
        M5_CALL(M5_WORK_BEGIN, 0, 0, 0);
    ff_start_tsc = ff_tsc();
}

static inline void
ff_end(void)
{
    uint64_t cycles = ff_tsc() - ff_start_tsc;
    if (ff_simulated)
        M5_CALL(M5_WORK_END, 0, 0, 0);
    ff_report("minor_faults", ff_minor_faults() - ff_start_faults);
    ff_report("tsc_cycles", cycles);
}

#endif
