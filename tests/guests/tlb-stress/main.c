/* Looks for stale translations. Two processes use the same addresses, each with a thread on
 * either core. Every thread remaps, protects and unmaps its own slots at random, yields to the
 * other process, and checks all slots against what the last finished change must give. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "faultfloor.h"

#define SLOTS 8
#define FILE_PAGES 32
#define FAULTED (-1L)
/* Slots lie under two page tables, and unmapping can free either. */
#define ADDRESS(slot) ((char *)0x10000000000 + (slot) / 4 * (1L << 30) + (slot) % 4 * FF_PAGE)

/* The version is odd while its owner changes a slot. */
static volatile struct
{
    long version, page, protection;
} slots[SLOTS];
static struct
{
    long checks, denied, stale;
} *counts;
static uint64_t seed, rounds;
static int file, process;

static void
on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RAX] = FAULTED;
    registers[REG_RIP] += 3;
}

static void
check(int slot, int writes)
{
    long version = slots[slot].version, page = slots[slot].page, got = 0;
    long allowed = slots[slot].protection & (writes ? PROT_WRITE : PROT_READ);
    if (writes)
        __asm__ volatile("mov %%rax, (%%rdi)" : "+a"(got) : "D"(ADDRESS(slot) + 64) : "memory");
    else
        __asm__ volatile("mov (%%rdi), %%rax" : "=a"(got) : "D"(ADDRESS(slot)) : "memory");
    if (version % 2 || version != slots[slot].version)
        return;
    __sync_add_and_fetch(&counts->checks, 1);
    __sync_add_and_fetch(&counts->denied, !allowed);
    __sync_add_and_fetch(&counts->stale, got != (!allowed ? FAULTED : writes ? 0 : page));
}

static void
change(int slot, uint64_t random)
{
    static const int protections[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE,
                                      PROT_READ | PROT_WRITE};
    int protection = protections[random % 4], action = random / 4 % 8;
    slots[slot].version++;
    if (action == 0) {
        munmap(ADDRESS(slot), FF_PAGE);
        slots[slot].page = protection = 0;
    } else if (action < 4 && slots[slot].page) {
        mprotect(ADDRESS(slot), FF_PAGE, protection);
    } else {
        slots[slot].page = 1 + random / 32 % (FILE_PAGES - 1);
        if (mmap(ADDRESS(slot), FF_PAGE, protection, MAP_SHARED | MAP_FIXED, file,
                 slots[slot].page * FF_PAGE) == MAP_FAILED)
            ff_fail("mmap");
    }
    slots[slot].protection = protection;
    slots[slot].version++;
}

static void *
work(void *argument)
{
    long core = (long)argument;
    ff_pin(core);
    uint64_t state = 4 * seed + 2 * process + core;
    for (uint64_t round = 0; round < rounds; round++) {
        change(ff_random(&state) % (SLOTS / 2) * 2 + core, ff_random(&state));
        for (int slot = 0; slot < SLOTS; slot++)
            check(slot, ff_random(&state) % 4 == 0);
        if (ff_random(&state) % 2)
            sched_yield();
    }
    return NULL;
}

int
main(int argc, char **argv)
{
    (void)argc;
    seed = ff_parameter(argv, "seed");
    rounds = ff_parameter(argv, "rounds");
    counts = mmap(NULL, FF_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    file = open("/tmp/pages", O_RDWR | O_CREAT, 0600);
    for (long page = 0; page < FILE_PAGES; page++)
        if (pwrite(file, &page, sizeof page, page * FF_PAGE) != sizeof page)
            ff_fail("pwrite");
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (int slot = 0; slot < SLOTS; slot++)
        change(slot, 31 + 32 * slot);

    ff_ready();
    ff_begin();
    process = fork() == 0;
    pthread_t other;
    if (pthread_create(&other, NULL, work, (void *)1))
        ff_fail("pthread_create");
    work(0);
    pthread_join(other, NULL);
    if (process)
        _exit(0);
    int status;
    wait(&status);
    ff_end();
    ff_report("checks", counts->checks);
    ff_report("denied", counts->denied);
    ff_report("stale", counts->stale);
    return status != 0;
}
