#include "exec_rate.h"

int
main(int argc, char **argv)
{
    return ff_exec_rate_main(argc, argv);
}
