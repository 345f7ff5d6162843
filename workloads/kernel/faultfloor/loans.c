/* Runs of empty page-table entries that are lent to the walker, and the bookkeeping for the pages
 * that it puts there.
 *
 * A loan is made under its table's lock and its area's, and is recalled by whoever takes either
 * next. So the rest of Linux never meets a page that has no reverse map yet. */
#include <linux/rmap.h>
#include <linux/swap.h>

#include "internal.h"

#define LOANS_OF_A_CORE 4
#define FIRST_LOAN_PAGES 8U

/* pte_none() ignores these two bits. */
#define LENT _PAGE_ACCESSED
#define MAY_EXECUTE _PAGE_DIRTY

struct loan
{
    /* Null once it is recalled. The rest then stays, to tell a stream of faults. */
    pte_t *first;
    struct vm_area_struct *area;
    unsigned long address;
    unsigned int pages;
    spinlock_t lock;
};

DEFINE_STATIC_KEY_FALSE(ff_lends);

static struct loan loans[NR_CPUS * LOANS_OF_A_CORE];
static DEFINE_PER_CPU(unsigned int, turn);

static unsigned int most_pages = 64;
module_param_named(loan, most_pages, uint, 0);

#define for_each_loan(loan)                                                                        \
    for (struct loan *loan = loans, *end = loans + nr_cpu_ids * LOANS_OF_A_CORE; loan < end; loan++)

static pteval_t
mark_for(const struct vm_area_struct *area)
{
    return LENT | (area->vm_flags & VM_EXEC ? MAY_EXECUTE : 0);
}

/* The caller holds the loan's lock. */
static noinline void
ff_book(struct loan *loan)
{
    const pteval_t mark = mark_for(loan->area);
    unsigned int fresh = 0, zero = 0;
    for (unsigned int i = 0; i < loan->pages; i++) {
        pte_t entry = ptep_get(loan->first + i);
        /* Another core's walker may be about to fill it. */
        if (entry.pte == mark && try_cmpxchg(&loan->first[i].pte, &entry.pte, 0))
            continue;
        if (!pte_write(entry)) {
            zero++;
            continue;
        }
        struct folio *page = pfn_folio(pte_pfn(entry));
        /* The page is already in use, so a full cgroup must take it too. This flag sees to that. */
        mem_cgroup_charge(page, loan->area->vm_mm, __GFP_HIGH);
        folio_add_new_anon_rmap(page, loan->area, loan->address + i * PAGE_SIZE, RMAP_EXCLUSIVE);
        folio_add_lru_vma(page, loan->area);
        set_pte(loan->first + i, pte_clear_flags(entry, _PAGE_SPECIAL));
        fresh++;
    }
    add_mm_counter(loan->area->vm_mm, MM_ANONPAGES, fresh);
    this_cpu_add(ff_counters.pool_pages, fresh);
    this_cpu_add(ff_counters.pool_zero_pages, zero);
    smp_store_release(&loan->first, NULL);
}

static void
recall(struct loan *loan)
{
    spin_lock(&loan->lock);
    if (loan->first)
        ff_book(loan);
    spin_unlock(&loan->lock);
}

void
ff_recall_table(const pte_t *entry)
{
    for_each_loan (loan)
        if ((((unsigned long)smp_load_acquire(&loan->first) ^ (unsigned long)entry) & PAGE_MASK) ==
            0)
            recall(loan);
}

void
ff_recall_area(const struct vm_area_struct *area)
{
    for_each_loan (loan)
        if (smp_load_acquire(&loan->first) && READ_ONCE(loan->area) == area)
            recall(loan);
}

void
ff_recall_all(void)
{
    for_each_loan (loan)
        recall(loan);
}

/* An area that has only been read has no reverse map, which a written page will need. */
static bool
has_reverse_map(struct vm_area_struct *area)
{
    if (!area->anon_vma && mmap_read_trylock(area->vm_mm)) {
        anon_vma_prepare(area);
        mmap_read_unlock(area->vm_mm);
    }
    return area->anon_vma;
}

/* Recalling an unused entry takes a locked exchange, so a loan grows only as read-ahead does:
 * it doubles when a fault carries on where it left off. */
static struct loan *
choose(const struct vm_area_struct *area, unsigned long address, unsigned long *pages)
{
    struct loan *own = loans + smp_processor_id() * LOANS_OF_A_CORE;
    for (struct loan *loan = own; loan < own + LOANS_OF_A_CORE; loan++)
        if (loan->area == area && (address - loan->address) / PAGE_SIZE <= loan->pages) {
            *pages = max(2 * loan->pages, FIRST_LOAN_PAGES);
            return loan;
        }
    *pages = FIRST_LOAN_PAGES;
    return own + this_cpu_inc_return(turn) % LOANS_OF_A_CORE;
}

noinline void
ff_lend(struct vm_area_struct *area, unsigned long address)
{
    const unsigned long room = min(ff_pages_after(area, address), most_pages + 0UL);
    spinlock_t *table_lock;
    pte_t *entry =
        room && has_reverse_map(area) ? get_locked_pte(area->vm_mm, address, &table_lock) : NULL;
    if (!entry)
        return;
    if (pte_none(ptep_get(entry + 1))) {
        unsigned long wanted, pages = 0;
        struct loan *loan = choose(area, address, &wanted);
        spin_lock(&loan->lock);
        if (loan->first)
            ff_book(loan);
        while (pages < min(wanted, room) && pte_none(ptep_get(entry + 1 + pages)))
            WRITE_ONCE(entry[1 + pages++].pte, mark_for(area));
        loan->area = area;
        loan->address = (address & PAGE_MASK) + PAGE_SIZE;
        loan->pages = pages;
        smp_store_release(&loan->first, entry + 1);
        spin_unlock(&loan->lock);
        this_cpu_inc(ff_counters.pool_loans);
    }
    pte_unmap_unlock(entry, table_lock);
}

static int __init
start_loans(void)
{
    for_each_loan (loan)
        spin_lock_init(&loan->lock);
    return 0;
}
core_initcall(start_loans);
