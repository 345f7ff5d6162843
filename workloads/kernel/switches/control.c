/* The file that kernel_switches.h describes. These settings come after the boot, so that one boot
 * checkpoint serves them all. */
#include <linux/proc_fs.h>
#include <linux/uaccess.h>

#include "internal.h"

struct ff_switches ff_wanted __read_mostly;
DEFINE_PER_CPU(struct ff_switches, ff_counts);

static ssize_t
read_switches(struct file *file, char __user *to, size_t size, loff_t *position)
{
    struct ff_switches all = {
        .clearing = static_key_enabled(&ff_clears_idle) ? ff_wanted.clearing : FF_ON_DEMAND,
        .idle_pages = ff_wanted.idle_pages,
        .uncached_idle = static_key_enabled(&ff_idles_uncached),
        .page_entries = static_key_enabled(&ff_keeps_entries),
        .pti = boot_cpu_has(X86_FEATURE_PTI),
        .pcid = !!(__read_cr4() & X86_CR4_PCIDE),
        .verw = boot_cpu_has(X86_FEATURE_CLEAR_CPU_BUF),
        .return_thunks = boot_cpu_has(X86_FEATURE_RETHUNK),
        .page_entry_bytes = ff_entry_bytes,
        .mapping_bytes = sizeof(struct vm_area_struct) + sizeof(struct vma_lock)};
    int core;
    for_each_online_cpu (core) {
        const struct ff_switches *own = per_cpu_ptr(&ff_counts, core);
        all.idle_cleared_pages += own->idle_cleared_pages;
        all.idle_used_pages += own->idle_used_pages;
        all.page_entries_made += own->page_entries_made;
        all.page_entries_live += own->page_entries_live;
        all.page_entries_lost += own->page_entries_lost;
    }
    return size != sizeof all || copy_to_user(to, &all, size) ? -EINVAL : size;
}

static ssize_t
ff_write_switches(struct file *file, const char __user *from, size_t size, loff_t *position)
{
    static unsigned long written;
    if (test_and_set_bit(0, &written))
        return -EBUSY;
    if (size != sizeof ff_wanted || copy_from_user(&ff_wanted, from, size) ||
        ff_wanted.clearing > FF_IDLE_UNCACHED)
        return -EINVAL;
    if (ff_wanted.page_entries && ff_start_entries())
        return -ENOMEM;
    if (ff_wanted.clearing != FF_ON_DEMAND)
        static_branch_enable(&ff_clears_idle);
    if (ff_wanted.uncached_idle)
        static_branch_enable(&ff_idles_uncached);
    return size;
}

static int __init
start_switches(void)
{
    static const struct proc_ops operations = {.proc_read = read_switches,
                                               .proc_write = ff_write_switches};
    return proc_create(FF_SWITCHES_NAME, 0644, NULL, &operations) ? 0 : -ENOMEM;
}
late_initcall(start_switches);

/* Linux applies `verw` and its return thunks only on a CPU that it believes to need them. */
static int __init
assume_vulnerable(char *unused)
{
    setup_force_cpu_bug(X86_BUG_MDS);
    setup_force_cpu_bug(X86_BUG_SRSO);
    return 0;
}
early_param("faultfloor.vulnerable", assume_vulnerable);
