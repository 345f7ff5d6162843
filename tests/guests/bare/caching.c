/* Times loads, and checks stores that span two lines, with caching on and then off. */
#include "runtime.h"

#define CR0_CD (1UL << 30)
#define LINE 64
#define LOADS 256
/* More than a core has fill buffers. */
#define LINES 48
#define PATTERN 0x0807060504030201

static uint64_t fresh = 20 * LARGE_PAGE;

static uint64_t
now(void)
{
    uint32_t low;
    __asm__ volatile("xor %%eax, %%eax; cpuid; rdtsc"
                     : "=a"(low)
                     :
                     : "rbx", "rcx", "rdx", "memory");
    return low;
}

static uint64_t
cycles_per_load(uint64_t at)
{
    AT(at) = at;
    const uint64_t start = now();
    for (int i = 0; i < LOADS; i++)
        at = AT(at);
    return (now() - start) / LOADS;
}

static void
plain(uint64_t at)
{
    __asm__ volatile("mov %1, (%0)" : : "r"(at), "r"(PATTERN) : "memory");
}

static void
non_temporal(uint64_t at)
{
    __asm__ volatile("movnti %1, (%0)" : : "r"(at), "r"(PATTERN) : "memory");
}

/* With caching off, the upper line is still being flushed when the split store reaches it. */
static void
backward_string(uint64_t at)
{
    uint64_t to = at + 8, count = 2;
    __asm__ volatile("std; rep stosq; cld" : "+D"(to), "+c"(count) : "a"(PATTERN) : "memory");
    AT(at + 8) = 0;
}

/* Each store is read back whole, and in bytes together with its untouched neighbours. */
static uint64_t
wrong_bytes(void (*store)(uint64_t))
{
    const uint64_t first = fresh + LINE - 3, end = first + LINES * LINE;
    uint64_t wrong = 0;
    fresh += 4096;
    for (uint64_t at = first; at < end; at += LINE)
        store(at);
    for (uint64_t at = first; at < end; at += LINE) {
        wrong += AT(at) != PATTERN;
        for (int byte = -1; byte <= 8; byte++)
            wrong += *(volatile uint8_t *)(at + byte) != (byte + 1) % 9;
    }
    return wrong;
}

static void
observe(void)
{
    const uint64_t cycles = cycles_per_load(21 * LARGE_PAGE);
    note(cycles, wrong_bytes(plain), wrong_bytes(non_temporal), wrong_bytes(backward_string));
}

void
test(void)
{
    note(READ_CR(0) & CR0_CD, 0, 0, 0);
    observe();
    /* So that the lower half of a split store hits, and is answered at once. */
    for (uint64_t at = fresh; at < fresh + 3 * 4096; at += LINE)
        AT(at) = 0;
    WRITE_CR(0, READ_CR(0) | CR0_CD);
    observe();
    WRITE_CR(0, READ_CR(0) & ~CR0_CD);
}
