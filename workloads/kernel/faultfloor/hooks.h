/* What Linux calls, from the places in hooks.toml. Each costs one nop while its feature is off. */
#ifndef FAULTFLOOR_HOOKS_H
#define FAULTFLOOR_HOOKS_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>
#include <linux/pgtable.h>

DECLARE_STATIC_KEY_FALSE(ff_lends);
DECLARE_STATIC_KEY_FALSE(ff_looks_ahead);

void ff_recall_area(const struct vm_area_struct *area);
void ff_recall_table(const pte_t *entry);
vm_fault_t ff_look_ahead(struct vm_area_struct *area, unsigned long address,
                         unsigned long error_code, vm_fault_t outcome);

/* Linux is about to change, copy or remove `area`. */
static inline void
ff_area_locked(const struct vm_area_struct *area)
{
    if (static_branch_unlikely(&ff_lends))
        ff_recall_area(area);
}

/* Linux is about to read or change the page table that holds `entry`. */
static inline void
ff_table_locked(const pte_t *entry)
{
    if (static_branch_unlikely(&ff_lends))
        ff_recall_table(entry);
}

/* A fault's handler has read its entry, and will start over if that differs under the table's lock.
 * Taking the lock recalls a loan's mark, which must not count as a change. */
static inline void
ff_entry_read(pte_t *copy)
{
    if (static_branch_unlikely(&ff_lends) && pte_none(*copy))
        copy->pte = 0;
}

/* Linux has dealt with a fault from user mode. Returns the outcome that it should go on with. */
static inline vm_fault_t
ff_fault_handled(struct vm_area_struct *area, unsigned long address, unsigned long error_code,
                 vm_fault_t outcome)
{
    if (static_branch_unlikely(&ff_looks_ahead))
        return ff_look_ahead(area, address, error_code, outcome);
    return outcome;
}

#endif
