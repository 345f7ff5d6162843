/* `launcher [NAME=VALUE]... PROGRAM [ARGUMENT]...` makes a program's whole life the region. */
#include "workers.h"

#define SHELL_SIGNAL_BASE 128

int
main(int argc, char **argv)
{
    char **variables = calloc(argc, sizeof *variables), **command = argv + 1;
    for (char **next = variables; **command != '/'; command++)
        *next++ = *command;

    /* A serial console would be most of what some programs do, so their output waits in a file. */
    int output = ff_cached_file(0);

    ff_ready();
    ff_begin();
    if (ff_fork() == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execve(*command, command, variables);
        ff_fail(*command);
    }
    int status;
    wait(&status);
    ff_end();

    char text[FF_PAGE];
    lseek(output, 0, SEEK_SET);
    for (ssize_t size; (size = read(output, text, sizeof text)) > 0;)
        fwrite(text, 1, size, stdout);
    return WIFSIGNALED(status) ? SHELL_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
