/* A read of a mapped, cached file also maps the pages around it, unless fault-around is off. */
#include <fcntl.h>
#include <sys/mount.h>

#include "faultfloor.h"

#define LINUX_DEFAULT 16

static void
set_fault_around(uint64_t pages)
{
    if (ff_engine == FF_NATIVE) {
        fputs("fault-around is a setting of the whole host, so it is left alone here\n", stderr);
        exit(2);
    }
    if (mount("debug", "/proc/fs", "debugfs", 0, NULL))
        ff_fail("mounting debugfs");
    int file = open("/proc/fs/fault_around_bytes", O_WRONLY);
    if (dprintf(file, "%" PRIu64, pages * FF_PAGE) < 0)
        ff_fail("fault_around_bytes");
}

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
    ff_find_engine();
    if (ff_parameter(argv, "around") != LINUX_DEFAULT)
        set_fault_around(ff_parameter(argv, "around"));
    int file = ff_cached_file(pages);

    ff_ready();
    read_file(file, pages < 64 ? pages : 64);
    ff_begin();
    while (rounds--)
        read_file(file, pages);
    ff_end();
    return 0;
}
