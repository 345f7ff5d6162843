#include "execs.h"

int
main(int argc, char **argv)
{
    return ff_exec_main(argc, argv);
}
