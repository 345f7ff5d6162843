/* Swap, and the backing device of workloads/kernel/device. The job has a file for each setting. */
#include <sys/mount.h>
#include <sys/swap.h>

#include "init.h"

#define PARAMETERS "/sys/module/backing/parameters/"
#define PASS_ON(name) write_text(PARAMETERS name, read_text(FF_FOLDER name))
#define FILES_DISK "/dev/backing-files"

static bool has_device;

/* DEVICE_BLOCKS has the blocks of an empty file system that are not zero. */
void
mount_device(void)
{
    static struct
    {
        uint64_t offset;
        char bytes[FF_PAGE];
    } block;
    if (!PASS_ON("files_mib"))
        ff_fail("init: making the backing device");
    int from = open(DEVICE_BLOCKS, O_RDONLY), disk = open(FILES_DISK, O_WRONLY);
    while (read(from, &block, sizeof block) == sizeof block)
        if (pwrite(disk, block.bytes, FF_PAGE, block.offset) != FF_PAGE)
            ff_fail("init: formatting the backing device");
    if (close(from) || close(disk) || mount(FILES_DISK, WORKING_FOLDER, "ext2", MS_NOATIME, NULL) ||
        chdir(WORKING_FOLDER) || rmdir("lost+found"))
        ff_fail("init: mounting the backing device");
    has_device = true;
}

static void
start_swapping(uint64_t mib)
{
    /* The first page of a swap area, as mkswap writes it. */
    const struct
    {
        char boot_block[1024];
        uint32_t version, last_page;
        char rest[FF_PAGE - 1024 - 8 - 10], magic[10];
    } header = {.version = 1,
                .last_page = (mib << 20) / FF_PAGE - 1,
                .magic = {'S', 'W', 'A', 'P', 'S', 'P', 'A', 'C', 'E', '2'}};
    char size[24];
    sprintf(size, "%" PRIu64 "M", mib);
    const char *path = has_device ? "/dev/backing-swap" : "/dev/zram0";
    if (!(has_device ? PASS_ON("swap_mib") : write_text("/sys/block/zram0/disksize", size)))
        ff_fail("init: making room for swap");
    int disk = open(path, O_WRONLY);
    if (write(disk, &header, sizeof header) != sizeof header || close(disk) || swapon(path, 0))
        ff_fail("init: starting to swap");
}

/* The device takes no time until now, and none of its files is then in the page cache. */
void
start_storage(void)
{
    const uint64_t swap_mib = strtoull(read_text(FF_FOLDER "swap_mib"), NULL, 10);
    if (swap_mib)
        start_swapping(swap_mib);
    if (!has_device)
        return;
    sync();
    if (!write_text("/proc/sys/vm/drop_caches", "1") || !PASS_ON("latency_ns") ||
        !PASS_ON("bandwidth_mb"))
        ff_fail("init: starting the backing device");
}
