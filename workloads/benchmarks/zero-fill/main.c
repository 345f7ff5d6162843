/* A write to untouched anonymous memory gets a new page, which the kernel must clear. */
#include "workers.h"

static uint64_t pages, rounds;

static void
fill(uint64_t count)
{
    char *memory = ff_map(count * FF_PAGE);
    ff_write_pages(memory, count);
    munmap(memory, count * FF_PAGE);
}

static void
work(void)
{
    for (uint64_t round = 0; round < rounds; round++)
        fill(pages);
}

int
main(int argc, char **argv)
{
    (void)argc;
    pages = ff_parameter(argv, "pages");
    rounds = ff_parameter(argv, "rounds");
    int as_processes = ff_parameter(argv, "processes");

    ff_ready();
    fill(32);
    ff_begin();
    ff_on_every_core(work, as_processes);
    ff_end();
    return 0;
}
