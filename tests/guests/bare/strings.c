/* Notes memory and registers after `rep stos` and `rep movs`: every STRIDE-th of all element
 * sizes, directions, alignments and overlaps, and then across page faults. */
#include "runtime.h"

#define MAX_DISTANCE 72
#define SPAN 320

struct cursors
{
    uint64_t to, from, count;
};

#define REPEAT(instruction)                                                                        \
    __asm__ volatile("rep " instruction                                                            \
                     : "+D"(at.to), "+S"(at.from), "+c"(at.count)                                  \
                     : "a"(0x0123456789abcdef)                                                     \
                     : "memory")

/* Hashes the memory around `middle` and gives it new contents. */
static uint64_t
stir(uint64_t middle)
{
    static uint64_t fill;
    uint64_t hash = 0;
    for (uint64_t *word = (uint64_t *)(middle - SPAN); word < (uint64_t *)(middle + SPAN); word++) {
        hash = (hash << 7 | hash >> 57) + *word;
        *word = fill += 0x9e3779b97f4a7c15;
    }
    return hash;
}

static void
run(int copies, int log_size, int backward, struct cursors at, uint64_t middle)
{
    if (backward)
        __asm__ volatile("std");
    switch (4 * copies + log_size) {
            /* clang-format off */
        case 0: REPEAT("stosb"); break;
        case 1: REPEAT("stosw"); break;
        case 2: REPEAT("stosl"); break;
        case 3: REPEAT("stosq"); break;
        case 4: REPEAT("movsb"); break;
        case 5: REPEAT("movsw"); break;
        case 6: REPEAT("movsl"); break;
        case 7: REPEAT("movsq"); break;
            /* clang-format on */
    }
    __asm__ volatile("cld");
    note(at.to, at.from, at.count, stir(middle));
}

static void
overlaps(uint64_t middle)
{
    /* One distance past the last stands for `rep stos`. */
    const uint64_t distances = 2 * MAX_DISTANCE + 2;
    for (uint64_t number = 0; number < 8 * 64 * distances; number += STRIDE) {
        int log_size = number % 4, backward = number / 4 % 2;
        int64_t distance = number / 512 - MAX_DISTANCE;
        uint64_t to = middle + (backward ? 32 : -96) + number / 8 % 64;
        struct cursors at = {to, to + distance, number % 139 >> log_size};
        run(distance <= MAX_DISTANCE, log_size, backward, at, middle);
    }
}

static void
faults(uint64_t boundary)
{
    for (int number = 0; number < 48; number++) {
        int log_size = number % 4, backward = number / 4 % 2, skew = number / 8 % 2 * 3;
        int kind = number / 16; /* stos; movs into the absent page; movs out of it */
        uint64_t absent = boundary - backward * LARGE_PAGE;
        uint64_t crossing = boundary + (backward ? 88 : -88) + skew;
        uint64_t other = boundary + (backward ? 304 : -304);
        entry_to_mend = directory_entry(absent);
        *entry_to_mend &= ~PRESENT;
        invlpg(absent);
        struct cursors at = {kind == 2 ? other : crossing, kind == 2 ? crossing : other,
                             200 >> log_size};
        run(kind > 0, log_size, backward, at, boundary);
    }
}

void
test(void)
{
    const uint64_t boundary = 16 * LARGE_PAGE;
    stir(boundary);
    overlaps(boundary);
    faults(boundary);
}
