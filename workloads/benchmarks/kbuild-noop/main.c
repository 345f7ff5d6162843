#include "kbuild.h"

int
main(int argc, char **argv)
{
    (void)argc;
    if (ff_parameter(argv, "tree") == 0)
        return ff_make((char *[]){FF_MAKE_DIRECTORY, NULL}, 1, 0);
    return ff_make((char *[]){FF_MAKE, NULL}, 0, 0);
}
