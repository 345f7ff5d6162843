/* `launcher [NAME=VALUE]... PROGRAM [ARGUMENT]...` makes a program's whole life the region. */
#include "workers.h"

#define SHELL_SIGNAL_BASE 128

int
main(int argc, char **argv)
{
    char **variables = calloc(argc, sizeof *variables), **command = argv + 1;
    for (char **next = variables; **command != '/'; command++)
        *next++ = *command;

    ff_ready();
    ff_begin();
    if (ff_fork() == 0) {
        execve(*command, command, variables);
        ff_fail(*command);
    }
    int status;
    wait(&status);
    ff_end();
    return WIFSIGNALED(status) ? SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
