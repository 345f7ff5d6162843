/* What Linux calls, from the places in switches.toml. Each costs one nop while it is off. */
#ifndef FAULTFLOOR_SWITCHES_HOOKS_H
#define FAULTFLOOR_SWITCHES_HOOKS_H

#include <linux/gfp.h>
#include <linux/jump_label.h>
#include <linux/mm.h>

DECLARE_STATIC_KEY_FALSE(ff_clears_idle);
DECLARE_STATIC_KEY_FALSE(ff_idles_uncached);
DECLARE_STATIC_KEY_FALSE(ff_keeps_entries);

void ff_set_caching(bool on);
bool ff_clear_idle_page(void);
struct folio *ff_take_cleared_page(void);
void ff_add_entry(const struct mm_struct *space, unsigned long frame);
void ff_remove_entry(const struct mm_struct *space, unsigned long frame);

/* The idle task starts a turn of its loop. Returns whether it did work, and so should not halt. */
static inline bool
ff_idle_turn(void)
{
    if (static_branch_unlikely(&ff_idles_uncached))
        ff_set_caching(false);
    return static_branch_unlikely(&ff_clears_idle) && ff_clear_idle_page();
}

/* An interrupt or another task takes over from the idle task. */
static inline void
ff_idle_left(void)
{
    if (static_branch_unlikely(&ff_idles_uncached))
        ff_set_caching(true);
}

static inline struct folio *
ff_zeroed_folio(struct vm_area_struct *area, unsigned long address)
{
    struct folio *page = static_branch_unlikely(&ff_clears_idle) ? ff_take_cleared_page() : NULL;
    return page ?: vma_alloc_zeroed_movable_folio(area, address);
}
#undef vma_alloc_zeroed_movable_folio
#define vma_alloc_zeroed_movable_folio ff_zeroed_folio

static inline void
ff_mapped(const struct vm_area_struct *area, const struct page *first, int pages)
{
    if (static_branch_unlikely(&ff_keeps_entries))
        while (pages--)
            ff_add_entry(area->vm_mm, page_to_pfn(first) + pages);
}

static inline void
ff_unmapped(const struct vm_area_struct *area, const struct page *first, int pages)
{
    if (static_branch_unlikely(&ff_keeps_entries))
        while (pages--)
            ff_remove_entry(area->vm_mm, page_to_pfn(first) + pages);
}

/* A fork copies entries. A special one, such as the zero page's, is not tracked. */
static inline void
ff_inherited(const struct vm_area_struct *area, pte_t entry, int pages)
{
    if (static_branch_unlikely(&ff_keeps_entries) && !pte_special(entry))
        ff_mapped(area, pte_page(entry), pages);
}

#endif
