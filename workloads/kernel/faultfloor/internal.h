#ifndef FAULTFLOOR_INTERNAL_H
#define FAULTFLOOR_INTERNAL_H

#include <linux/mm.h>
#include <linux/moduleparam.h>

#include "kernel_counters.h"

#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "faultfloor."

DECLARE_PER_CPU(struct ff_counters, ff_counters);

/* Each is 0 while its feature is off. */
extern unsigned int ff_pool_entries, ff_prefault_pages;

/* Fills this core's pool with cleared pages. */
void ff_refill(void *unused);
/* Lends the walker the empty entries after that of `address`. The caller has `area` locked. */
void ff_lend(struct vm_area_struct *area, unsigned long address);
void ff_recall_all(void);

extern bool ff_takes_direct_faults;
void ff_switch_direct(struct task_struct *to);
void ff_switch_grant(struct task_struct *from, struct task_struct *to);

/* Our entry code neither switches page tables nor follows FRED's rules for GS. */
static inline bool
ff_has_plain_entry(void)
{
    return !boot_cpu_has(X86_FEATURE_PTI) && !boot_cpu_has(X86_FEATURE_FRED);
}

/* How many pages follow that of `address` in both its area and its page table. */
static inline unsigned long
ff_pages_after(const struct vm_area_struct *area, unsigned long address)
{
    return (pmd_addr_end(address, area->vm_end) - address - 1) / PAGE_SIZE;
}

/* For a fault that Linux's handler will start afresh. If this attempt has read the page from a
 * device, the handler would find it in memory and count a minor fault. Returns `outcome`. */
static inline vm_fault_t
ff_counted(vm_fault_t outcome)
{
    if (IS_ENABLED(CONFIG_BLOCK) && outcome & VM_FAULT_RETRY && outcome & VM_FAULT_MAJOR) {
        current->maj_flt++;
        current->min_flt--;
    }
    return outcome;
}

#endif
