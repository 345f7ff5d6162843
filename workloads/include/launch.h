/* Makes another program's whole life the region. */
#ifndef FAULTFLOOR_LAUNCH_H
#define FAULTFLOOR_LAUNCH_H

#include "workers.h"

#define FF_SHELL_SIGNAL_BASE 128

/* Returns its exit status, as a shell would give it. */
static inline int
ff_launch(const char *program, char **command, char **variables)
{
    /* A serial console would be most of what some programs do, so their output waits in a file. */
    int output = ff_cached_file(0);

    ff_ready();
    ff_begin();
    if (ff_fork() == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execve(program, command, variables);
        ff_fail(program);
    }
    int status;
    wait(&status);
    ff_end();

    char text[FF_PAGE];
    lseek(output, 0, SEEK_SET);
    for (ssize_t size; (size = read(output, text, sizeof text)) > 0;)
        fwrite(text, 1, size, stdout);
    return WIFSIGNALED(status) ? FF_SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

#endif
