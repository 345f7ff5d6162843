/* After a fork, a write to a page that the child still shares makes the kernel copy it. */
#include <signal.h>

#include "workers.h"

#define WARMUP 32

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t pages = ff_parameter(argv, "pages");
    char *memory = ff_map((WARMUP + pages) * FF_PAGE);
    ff_write_pages(memory, WARMUP + pages);
    pid_t child = ff_fork();
    while (child == 0)
        pause();

    ff_ready();
    ff_write_pages(memory, WARMUP);
    ff_begin();
    ff_write_pages(memory + WARMUP * FF_PAGE, pages);
    ff_end();
    kill(child, SIGKILL);
    return 0;
}
