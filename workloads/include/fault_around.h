/* How many pages of a cached file a read fault maps. */
#ifndef FAULTFLOOR_FAULT_AROUND_H
#define FAULTFLOOR_FAULT_AROUND_H

#include <fcntl.h>
#include <sys/mount.h>

#include "faultfloor.h"

#define FF_LINUX_AROUND 16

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
    if (mount("debug", "/proc/fs", "debugfs", 0, NULL))
        ff_fail("mounting debugfs");
    int file = open("/proc/fs/fault_around_bytes", O_WRONLY);
    if (dprintf(file, "%" PRIu64, pages * FF_PAGE) < 0)
        ff_fail("fault_around_bytes");
}

#endif
