/* `launcher [NAME=VALUE]... PROGRAM [ARGUMENT]...` */
#include "launch.h"

int
main(int argc, char **argv)
{
    char **variables = calloc(argc, sizeof *variables), **command = argv + 1;
    for (char **next = variables; **command != '/'; command++)
        *next++ = *command;
    return ff_launch(*command, command, variables);
}
