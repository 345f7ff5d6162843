/* A write barrier in user space, as garbage collectors have: the handler lifts the protection. */
#include <signal.h>

#include "faultfloor.h"

#define PAGES 16

static volatile uint64_t signals;

static void
protect(void *start, size_t bytes, int protection)
{
    if (mprotect(start, bytes, protection))
        ff_fail("mprotect");
}

static void
on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    signals++;
    protect((void *)((uintptr_t)info->si_addr & -FF_PAGE), FF_PAGE, PROT_READ | PROT_WRITE);
}

static void
trap(char *memory, uint64_t faults)
{
    for (uint64_t done = 0; done < faults; done += PAGES) {
        protect(memory, PAGES * FF_PAGE, PROT_READ);
        ff_write_pages(memory, faults - done < PAGES ? faults - done : PAGES);
    }
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t faults = ff_parameter(argv, "faults");
    char *memory = ff_map(PAGES * FF_PAGE);
    ff_write_pages(memory, PAGES);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);

    ff_ready();
    trap(memory, PAGES);
    signals = 0;
    ff_begin();
    trap(memory, faults);
    ff_end();
    /* Linux leaves these out of its own count. */
    ff_report("failed_faults", signals);
    return 0;
}
