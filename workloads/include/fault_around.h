/* How many pages of a cached file a read fault maps. */
#ifndef FAULTFLOOR_FAULT_AROUND_H
#define FAULTFLOOR_FAULT_AROUND_H

#include <fcntl.h>
#include <sys/mount.h>

#include "faultfloor.h"

#define FF_LINUX_AROUND 16

/* Returns the size that Linux then has. */
static inline uint64_t
ff_write_fault_around(uint64_t pages)
{
    char text[32] = "";
    if (mount("debug", "/proc/fs", "debugfs", 0, NULL))
        ff_fail("mounting debugfs");
    int file = open("/proc/fs/fault_around_bytes", O_RDWR | O_CLOEXEC);
    if (dprintf(file, "%" PRIu64, pages * FF_PAGE) < 0 || read(file, text, sizeof text - 1) < 0)
        ff_fail("fault_around_bytes");
    return strtoull(text, NULL, 10) / FF_PAGE;
}

static inline void
ff_set_fault_around(uint64_t pages)
{
    if (pages == FF_LINUX_AROUND)
        return;
    ff_find_engine();
    if (ff_engine == FF_NATIVE) {
        fputs("fault-around is a setting of the whole host, so it is left alone here\n", stderr);
        exit(2);
    }
    if (getenv("FAULTFLOOR_AROUND")) {
        fputs("this workload sets fault-around, and so does kernel.fault_around_pages\n", stderr);
        exit(2);
    }
    ff_write_fault_around(pages);
}

#endif
