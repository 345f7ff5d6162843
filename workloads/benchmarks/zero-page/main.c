/* A read of untouched anonymous memory maps the shared zero page: the least that a page
 * fault can do. */
#include "faultfloor.h"

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t faults = ff_parameter(argv, "faults");
    uint64_t warmup = ff_parameter(argv, "warmup");
    /* A design that maps ahead reaches into the region from the warm-up. With a page table to
     * spare, it reaches as far past the region's end. */
    char *memory = ff_map((warmup + faults + 512) * FF_PAGE);

    ff_ready();
    ff_read_pages(memory, warmup);
    ff_begin();
    ff_read_pages(memory + warmup * FF_PAGE, faults);
    ff_end();
    return 0;
}
