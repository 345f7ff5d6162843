/* The file that kernel_counters.h describes. */
#include <linux/proc_fs.h>
#include <linux/uaccess.h>

#include "internal.h"

DEFINE_PER_CPU(struct ff_counters, ff_counters);

static ssize_t
read_counters(struct file *file, char __user *to, size_t size, loff_t *position)
{
    struct ff_counters all = {.pool_entries = ff_pool_entries, .prefault_pages = ff_prefault_pages};
#ifdef CONFIG_TRANSPARENT_HUGEPAGE
    /* Without its flag, as in a small memory, reads would not share the huge zero page. */
    if (transparent_hugepage_use_zero_page())
        all.large_page_kib = huge_anon_orders_always * PAGE_SIZE / SZ_1K;
#endif
    int core;
    for_each_online_cpu (core) {
        const struct ff_counters *own = per_cpu_ptr(&ff_counters, core);
        const unsigned long *events = per_cpu_ptr(&vm_event_states, core)->event;
        for (int zone = 0; zone < MAX_NR_ZONES; zone++)
            all.allocated_pages += events[PGALLOC_NORMAL - ZONE_NORMAL + zone];
        all.pool_loans += own->pool_loans;
        all.pool_pages += own->pool_pages;
        all.pool_zero_pages += own->pool_zero_pages;
        all.pool_refilled_pages += own->pool_refilled_pages;
    }
    return size != sizeof all || copy_to_user(to, &all, size) ? -EINVAL : size;
}

static ssize_t
ff_settle(struct file *file, const char __user *from, size_t size, loff_t *position)
{
    if (ff_pool_entries) {
        ff_recall_all();
        on_each_cpu(ff_refill, NULL, true);
    }
    return size;
}

static int __init
start_counters(void)
{
    static const struct proc_ops operations = {.proc_read = read_counters, .proc_write = ff_settle};
    return proc_create(FF_COUNTERS_NAME, 0666, NULL, &operations) ? 0 : -ENOMEM;
}
late_initcall(start_counters);
