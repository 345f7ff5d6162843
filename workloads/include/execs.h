/* The exec workloads: each core starts this same program again and again, and it exits at once. */
#ifndef FAULTFLOOR_EXECS_H
#define FAULTFLOOR_EXECS_H

#include "workers.h"

static char *ff_self;
static uint64_t ff_execs;

static inline void
ff_exec_once(void)
{
    if (ff_fork() == 0) {
        execve(ff_self, (char *[]){ff_self, NULL}, (char *[]){NULL});
        ff_fail("execve");
    }
    ff_reap();
}

static inline void
ff_exec_repeatedly(void)
{
    for (uint64_t i = 0; i < ff_execs; i++)
        ff_exec_once();
}

static inline int
ff_exec_main(int argc, char **argv)
{
    if (argc == 1)
        return 0;
    ff_self = argv[0];
    ff_execs = ff_parameter(argv, "execs");

    ff_ready();
    ff_exec_once();
    ff_begin();
    ff_on_every_core(ff_exec_repeatedly, 1);
    ff_end();
    return 0;
}

#endif
