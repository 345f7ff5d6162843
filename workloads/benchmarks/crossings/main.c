/* Causes each priced instruction, so that `calibrate` can see what it costs. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faultfloor.h"

static void
cross(char *page, uint64_t rounds)
{
    uint16_t selector;
    __asm__("mov %%ss, %0" : "=r"(selector));
    while (rounds--) {
        /* syscall, swapgs and sysret, several times so that most find warm caches */
        for (int i = 0; i < 8; i++)
            syscall(SYS_getppid);
        /* a write to CR3, when the other process takes its turn */
        sched_yield();
        /* invlpg */
        mprotect(page, FF_PAGE, PROT_READ);
        mprotect(page, FF_PAGE, PROT_READ | PROT_WRITE);
        __asm__ volatile("verw %0" : : "m"(selector) : "cc");
    }
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t rounds = ff_parameter(argv, "rounds");
    uint64_t warmup = ff_parameter(argv, "warmup");

    ff_pin(ff_core());
    pid_t other = fork();
    if (other < 0)
        ff_fail("fork");
    while (other == 0)
        sched_yield();
    char *page = ff_map(FF_PAGE);
    *(volatile char *)page = 1;

    ff_ready();
    cross(page, warmup);
    ff_begin();
    cross(page, rounds);
    ff_end();
    kill(other, SIGKILL);
    waitpid(other, NULL, 0);
    return 0;
}
