#include "kbuild.h"

#define OBJECT(name) FF_DIRECTORY "/" name ".o"

int
main(int argc, char **argv)
{
    (void)argc;
    static char *const objects[] = {OBJECT("lcm"),           OBJECT("int_pow"), OBJECT("gcd"),
                                    OBJECT("int_sqrt"),      OBJECT("int_log"), OBJECT("div64"),
                                    OBJECT("reciprocal_div")};
    char *command[16] = {FF_MAKE_DIRECTORY}, **goal = command;
    while (*goal)
        goal++;
    unsigned files = ff_parameter(argv, "files");
    for (unsigned i = 0; i < files; i++)
        if (unlink(goal[i] = objects[i]))
            ff_fail(objects[i]);
    return ff_make(command, 1, files);
}
