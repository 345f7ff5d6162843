/* Every process that touches a shared region needs its own mapping of each page. */
#include "workers.h"

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t pages = ff_parameter(argv, "pages"), processes = ff_parameter(argv, "processes");
    char *memory =
        mmap(NULL, pages * FF_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ff_cached_file(pages), 0);
    int all_mapped[2], mapped[2];
    if (memory == MAP_FAILED || pipe(all_mapped) || pipe(mapped))
        ff_fail("setting up");

    ff_ready();
    ff_begin();
    char byte = 0;
    for (uint64_t i = 0; i < processes; i++) {
        if (ff_fork())
            continue;
        close(all_mapped[1]);
        ff_write_pages(memory, pages);
        /* Each keeps its mappings until the last has made its own. */
        _exit(write(mapped[1], &byte, 1) != 1 || read(all_mapped[0], &byte, 1) != 0);
    }
    for (uint64_t i = 0; i < processes; i++)
        if (read(mapped[0], &byte, 1) != 1)
            ff_fail("read");
    close(all_mapped[1]);
    while (processes--)
        ff_reap();
    ff_end();
    return 0;
}
