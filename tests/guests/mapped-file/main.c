#include "faultfloor.h"

int
main(int argc, char **argv)
{
    (void)argc;
    const uint64_t pages = ff_parameter(argv, "pages"), bytes = (pages + 1) * FF_PAGE;
    static uint64_t page[FF_PAGE / 8];
    int file = open("data", O_RDWR | O_CREAT, 0644);
    for (page[0] = 0; page[0] <= pages; page[0]++)
        if (write(file, page, FF_PAGE) != FF_PAGE)
            ff_fail("write");
    if (fsync(file) || posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED))
        ff_fail("dropping the file");
    const volatile uint64_t *data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, file, 0);
    madvise((void *)data, bytes, MADV_RANDOM);

    ff_ready();
    (void)data[pages * FF_PAGE / 8];
    madvise((void *)data, bytes, ff_parameter(argv, "ahead") ? MADV_SEQUENTIAL : MADV_RANDOM);
    ff_begin();
    for (uint64_t number = 0; number < pages; number++)
        if (data[number * FF_PAGE / 8] != number)
            return 1;
    ff_end();
    return 0;
}
