/* A block device with a latency and a bandwidth. `init` sets it up through its parameters in
 * /sys/module/backing. It has two disks, for swap and for files, whose contents lie in memory.
 *
 * Requests share the bandwidth, and their latencies overlap. A write ends in the device's buffer,
 * so it waits only while that is full. */
#include <linux/blkdev.h>
#include <linux/highmem.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/slab.h>

#define CHUNK_ORDER 8
#define CHUNK_PAGES (1UL << CHUNK_ORDER)
/* The buffer holds what the device writes in this time. */
#define BUFFER_NS NSEC_PER_MSEC
/* The guest's timer cannot be set for less than 13 microseconds, so a shorter wait is polled. */
#define POLL_NS (15 * NSEC_PER_USEC)

struct store
{
    const char *name;
    /* Each has 1 MiB. A page that was never written holds garbage, and reads as zeros. */
    struct page **chunks;
    unsigned long *written;
};

struct waiting
{
    struct list_head link;
    struct bio *bio;
    ktime_t due;
};

static unsigned long latency_ns, bandwidth_mb;
module_param(latency_ns, ulong, 0600);
module_param(bandwidth_mb, ulong, 0600);

static DEFINE_SPINLOCK(lock);
/* In the order of their times. */
static LIST_HEAD(requests);
static ktime_t busy_until;
static struct hrtimer timer;
static mempool_t spare;

static void
copy_part(struct store *store, char *buffer, u64 position, size_t size, bool writes)
{
    const unsigned long page = position >> PAGE_SHIFT;
    char *const held = page_address(store->chunks[page / CHUNK_PAGES] + page % CHUNK_PAGES);
    if (!test_bit(page, store->written) && !(writes && size == PAGE_SIZE))
        clear_page(held);
    set_bit(page, store->written);
    if (writes)
        memcpy(held + offset_in_page(position), buffer, size);
    else
        memcpy(buffer, held + offset_in_page(position), size);
}

static void
copy(struct bio *bio)
{
    struct bio_vec part;
    struct bvec_iter place;
    bio_for_each_segment(part, bio, place)
    {
        const u64 start = place.bi_sector << SECTOR_SHIFT;
        for (size_t done = 0, size; done < part.bv_len; done += size) {
            size = min_t(size_t, part.bv_len - done, PAGE_SIZE - offset_in_page(start + done));
            copy_part(bio->bi_bdev->bd_disk->private_data, bvec_virt(&part) + done, start + done,
                      size, op_is_write(bio_op(bio)));
        }
    }
}

/* Takes the first request if its time is near, and otherwise sets the timer for it. */
static struct waiting *
take_next(void)
{
    guard(spinlock_irqsave)(&lock);
    struct waiting *first = list_first_entry_or_null(&requests, struct waiting, link);
    if (first && first->due - ktime_get() > POLL_NS) {
        hrtimer_start(&timer, first->due, HRTIMER_MODE_ABS);
        return NULL;
    }
    if (first)
        list_del(&first->link);
    return first;
}

static void
serve(void)
{
    for (struct waiting *next; (next = take_next()); mempool_free(next, &spare)) {
        while (ktime_get() < next->due)
            cpu_relax();
        bio_endio(next->bio);
    }
}

static enum hrtimer_restart
timer_fired(struct hrtimer *fired)
{
    serve();
    return HRTIMER_NORESTART;
}

static void
unplugged(struct blk_plug_cb *callback, bool from_schedule)
{
    kfree(callback);
    serve();
}

/* When a request that comes now will have ended. */
static ktime_t
book(struct bio *bio)
{
    guard(spinlock_irqsave)(&lock);
    const u64 transfer = bandwidth_mb ? bio->bi_iter.bi_size * 1000ULL / bandwidth_mb : 0;
    const ktime_t start = max(busy_until, ktime_get());
    busy_until = start + transfer;
    if (op_is_write(bio_op(bio)))
        return busy_until - BUFFER_NS;
    /* A data sheet's latency is that of one page, with its transfer. */
    const u64 first_page = bandwidth_mb ? PAGE_SIZE * 1000 / bandwidth_mb : 0;
    return busy_until + latency_ns - min_t(u64, latency_ns, first_page);
}

static void
enqueue(struct waiting *own)
{
    guard(spinlock_irqsave)(&lock);
    struct waiting *before;
    list_for_each_entry_reverse(before, &requests, link)
    {
        if (before->due <= own->due)
            break;
    }
    list_add(&own->link, &before->link);
}

static void
submit(struct bio *bio)
{
    const ktime_t due = book(bio);
    copy(bio);
    if (due <= ktime_get())
        return bio_endio(bio);
    struct waiting *own = mempool_alloc(&spare, GFP_NOIO);
    *own = (struct waiting){.bio = bio, .due = due};
    enqueue(own);
    /* Polling waits until the caller has sent all of its batch. */
    if (!blk_check_plugged(unplugged, NULL, sizeof(struct blk_plug_cb)))
        serve();
}

static const struct block_device_operations operations = {.submit_bio = submit};

/* Makes the disk, with so many MiB. */
static int
make_disk(const char *text, const struct kernel_param *parameter)
{
    struct store *store = parameter->arg;
    struct queue_limits limits = {.physical_block_size = PAGE_SIZE, .max_hw_sectors = UINT_MAX};
    unsigned mib;
    if (store->chunks || kstrtouint(text, 10, &mib))
        return -EINVAL;
    store->chunks = kvcalloc(mib, sizeof *store->chunks, GFP_KERNEL);
    store->written = kvzalloc(BITS_TO_LONGS(mib * CHUNK_PAGES) * sizeof(long), GFP_KERNEL);
    struct gendisk *disk = blk_alloc_disk(&limits, NUMA_NO_NODE);
    if (!store->chunks || !store->written || IS_ERR(disk))
        return -ENOMEM;
    for (unsigned chunk = 0; chunk < mib; chunk++)
        if (!(store->chunks[chunk] = alloc_pages(GFP_KERNEL | __GFP_NOWARN, CHUNK_ORDER)))
            return -ENOMEM;
    disk->fops = &operations;
    disk->flags |= GENHD_FL_NO_PART;
    disk->private_data = store;
    strscpy(disk->disk_name, store->name);
    set_capacity(disk, (sector_t)mib << (20 - SECTOR_SHIFT));
    return add_disk(disk);
}

static const struct kernel_param_ops sizing = {.set = make_disk};
static struct store swap = {"backing-swap"}, files = {"backing-files"};
module_param_cb(swap_mib, &sizing, &swap, 0200);
module_param_cb(files_mib, &sizing, &files, 0200);

static int __init
start_backing_device(void)
{
    hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
    timer.function = timer_fired;
    return mempool_init_kmalloc_pool(&spare, 64, sizeof(struct waiting));
}
device_initcall(start_backing_device);
