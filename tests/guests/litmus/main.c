/* Litmus tests from the Intel SDM's examples of memory ordering, as streams: in round i a core
 * stores i, and keeps what it loads. Afterwards each pair of rounds is one trial. */
#include "team.h"

#define MAX_ROUNDS 20000
#define LINES 16
/* About the cycles in which a line changes cores. Quicker rounds would seldom see each other. */
#define MAX_WAIT 128

enum test
{
    /* Stores keep their order, and so do loads. */
    MESSAGE,
    MESSAGE_IN_VECTOR,
    MESSAGE_IN_STRING,
    /* A load may pass a store, but not across a fence or a locked instruction. */
    BUFFERING,
    BUFFERING_FENCED,
    BUFFERING_LOCKED,
    BUFFERING_EXCHANGED,
    /* A store does not pass a load. */
    LOAD_BUFFERING,
    /* No locked addition is lost. */
    COUNTING,
    TESTS
};

static const char *const names[TESTS] = {
    "message",          "message_in_vector",   "message_in_string", "buffering", "buffering_fenced",
    "buffering_locked", "buffering_exchanged", "load_buffering",    "counting"};

typedef uint64_t vector __attribute__((vector_size(16)));

static struct
{
    _Alignas(FF_LINE) volatile uint64_t words[FF_LINE / 8];
} places[TESTS][2 + LINES], own[2];

static uint64_t rounds, seed;
static uint32_t seen[TESTS][2][MAX_ROUNDS + 2];
static uint64_t stale[TESTS];
static _Alignas(FF_LINE) atomic_uint arrived[TESTS];

/* The data's line changes from round to round, and the flag's does not. So the store of the data
 * often misses where that of the flag hits. */
static void
send(enum test test, uint64_t round)
{
    volatile uint64_t *data = places[test][2 + round % LINES].words;
    if (test == MESSAGE_IN_VECTOR) {
        *(volatile vector *)data = (vector){round, round};
    } else if (test == MESSAGE_IN_STRING) {
        uint64_t count = FF_LINE / 8;
        __asm__ volatile("rep stosq" : "+D"(data), "+c"(count) : "a"(round) : "memory");
    } else {
        data[1] = round;
    }
    places[test][0].words[0] = round;
}

/* The data's address does not depend on the flag, so its load is free to start first. */
static uint64_t
receive(enum test test)
{
    uint64_t data[LINES];
    const uint64_t flag = places[test][0].words[0];
#pragma GCC unroll 16
    for (unsigned line = 0; line < LINES; line++)
        data[line] = places[test][2 + line].words[1];
    stale[test] += data[flag % LINES] < flag;
    return flag;
}

static inline __attribute__((always_inline)) uint64_t
play(enum test test, unsigned core, uint64_t round)
{
    volatile uint64_t *mine = places[test][core].words, *other = places[test][!core].words;
    if (test < BUFFERING)
        return core ? receive(test) : (send(test, round), 0);
    if (test == COUNTING)
        return __atomic_fetch_add(places[test][0].words, 1, __ATOMIC_RELAXED) - round;
    if (test == LOAD_BUFFERING) {
        const uint64_t loaded = *other;
        *mine = round;
        return loaded;
    }
    if (test == BUFFERING_EXCHANGED)
        __atomic_exchange_n(mine, round, __ATOMIC_SEQ_CST);
    else
        *mine = round;
    if (test == BUFFERING_FENCED)
        __asm__ volatile("mfence" : : : "memory");
    if (test == BUFFERING_LOCKED)
        __asm__ volatile("lock addq $0, %0" : "+m"(own[core].words[0]) : : "memory");
    return *other;
}

static void
work(unsigned core)
{
    uint64_t state = 2 * seed + core;
#pragma GCC unroll 16
    for (enum test test = 0; test < TESTS; test++) {
        arrived[test]++;
        ff_spin_until(&arrived[test], 2);
        for (uint64_t round = 1; round <= rounds; round++) {
            for (uint64_t wait = ff_random(&state) % MAX_WAIT; wait; wait--)
                __asm__ volatile("");
            seen[test][core][round] = play(test, core, round);
        }
    }
}

/* The outcomes that total store order forbids, or for BUFFERING that only it allows. */
static uint64_t
outcomes(enum test test)
{
    if (test < BUFFERING)
        return stale[test];
    if (test == COUNTING)
        return 2 * rounds - places[test][0].words[0];
    uint64_t count = 0;
    for (uint64_t round = 1; round <= rounds; round++) {
        const uint64_t last = seen[test][0][round];
        if (test == LOAD_BUFFERING)
            count += last && seen[test][1][last] >= round;
        else
            count += last < rounds && seen[test][1][last + 1] < round;
    }
    return count;
}

static void
touch(unsigned core)
{
    if (ff_team_size != 2) {
        fputs("litmus needs two simulated cores\n", stderr);
        exit(2);
    }
    for (enum test test = 0; test < TESTS; test++)
        memset(seen[test][core], 0, (rounds + 1) * sizeof(uint32_t));
    for (enum test test = 0; test < TESTS; test++)
        for (unsigned line = 0; line < 2 + LINES; line++)
            places[test][line].words[0] = 0;
}

int
main(int argc, char **argv)
{
    (void)argc;
    rounds = ff_parameter(argv, "rounds");
    seed = ff_parameter(argv, "seed");
    ff_run_team((struct ff_team){0, touch, touch, work, 1});
    for (enum test test = 0; test < TESTS; test++) {
        /* How often one core saw news from the other: without any, the test has shown nothing. */
        uint64_t meetings = 0;
        for (uint64_t round = 1; round <= rounds; round++)
            meetings += seen[test][1][round] != seen[test][1][round - 1];
        char name[64];
        snprintf(name, sizeof name, "%s_meetings", names[test]);
        ff_report(name, meetings);
        ff_report(names[test], outcomes(test));
    }
    return 0;
}
