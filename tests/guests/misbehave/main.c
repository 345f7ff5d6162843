/* Ways in which a run goes wrong, and one in which it only sleeps. */
#include <unistd.h>

#include "faultfloor.h"

#define M5_PANIC 0x54

enum
{
    SLEEP,
    EXIT_7,
    CRASH,
    BLOCK,
    SPIN,
    CRASH_GEM5,
    NO_REGION
};

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t mode = ff_parameter(argv, "mode");
    ff_ready();
    if (mode == NO_REGION)
        return 0;
    ff_begin();
    if (mode == SLEEP)
        usleep(30000);
    if (mode == BLOCK)
        pause();
    while (mode == SPIN)
        __asm__ volatile("");
    if (mode == CRASH_GEM5)
        M5_CALL(M5_PANIC, 0, 0, 0);
    ff_end();
    if (mode == CRASH)
        __builtin_trap();
    return mode == EXIT_7 ? 7 : 0;
}
