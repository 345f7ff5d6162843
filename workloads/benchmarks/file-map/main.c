/* A read of a mapped, cached file also maps the pages around it, unless fault-around is off. */
#include "fault_around.h"

static void
read_file(int file, uint64_t pages)
{
    char *memory = mmap(NULL, pages * FF_PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    if (memory == MAP_FAILED)
        ff_fail("mmap");
    ff_read_pages(memory, pages);
    munmap(memory, pages * FF_PAGE);
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t pages = ff_parameter(argv, "pages"), rounds = ff_parameter(argv, "rounds");
    ff_set_fault_around(ff_parameter(argv, "around"));
    int file = ff_cached_file(pages);

    ff_ready();
    read_file(file, pages < 64 ? pages : 64);
    ff_begin();
    while (rounds--)
        read_file(file, pages);
    ff_end();
    return 0;
}
