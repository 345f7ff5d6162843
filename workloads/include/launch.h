/* Makes another program's whole life the region. */
#ifndef FAULTFLOOR_LAUNCH_H
#define FAULTFLOOR_LAUNCH_H

#include <sys/prctl.h>

#include "workers.h"

#define FF_SHELL_SIGNAL_BASE 128

/* A wait status as a shell would give it. The report tells a signal from an exit with that code. */
static inline int
ff_exit_status(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    ff_report_as(FF_BY_US, "killed_by", WTERMSIG(status));
    return FF_SHELL_SIGNAL_BASE + WTERMSIG(status);
}

/* Returns its exit status, once the processes that it left behind have ended too. */
static inline int
ff_launch(const char *program, char **command, char **variables)
{
    /* Outside a simulator, our own standard output is for reports. */
    ff_find_engine();
    const int output = ff_engine == FF_NATIVE ? STDERR_FILENO : STDOUT_FILENO;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1))
        ff_fail("prctl");

    ff_ready();
    ff_begin();
    const pid_t first = ff_fork();
    if (first == 0) {
        dup2(output, STDOUT_FILENO);
        execve(program, command, variables);
        ff_fail(program);
    }
    int status;
    while (wait(&status) != first)
        ;
    pid_t left;
    while ((left = waitpid(-1, NULL, WNOHANG)) > 0)
        ;
    if (left == 0)
        ff_report_as(FF_BY_US, "left_running", 1);
    while (left == 0 && wait(NULL) > 0)
        ;
    ff_end();
    return ff_exit_status(status);
}

#endif
