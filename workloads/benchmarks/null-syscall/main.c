/* The cheapest crossing that there is, to set beside a fault. */
#include "faultfloor.h"

#define WARMUP 50

static void
call(uint64_t times)
{
    while (times--)
        syscall(SYS_getppid);
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t calls = ff_parameter(argv, "calls");

    ff_ready();
    call(WARMUP);
    ff_begin();
    call(calls);
    ff_end();
    return 0;
}
