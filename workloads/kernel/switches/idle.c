/* Clears pages while idle, after Dougan, Mackerras and Yodaiken (OSDI 1999).
 *
 * Each core has a list of its own, which only its idle task fills and only its faults empty.
 * Neither can preempt the other, so the list needs no lock, and interrupts stay on. */
#include "internal.h"

struct cleared
{
    /* Linked through `private`. */
    struct page *first;
    unsigned int length;
    /* FF_IDLE_DISCARD: the faults that the idle task has not yet cleared a page for. */
    unsigned int owed;
};

DEFINE_STATIC_KEY_FALSE(ff_clears_idle);
DEFINE_STATIC_KEY_FALSE(ff_idles_uncached);

static DEFINE_PER_CPU(struct cleared, lists);

noinline void
ff_set_caching(bool on)
{
    const unsigned long control = read_cr0();
    if (on == !!(control & X86_CR0_CD))
        write_cr0(control ^ X86_CR0_CD);
}

static noinline void
ff_clear_uncached(unsigned long *page)
{
#pragma GCC unroll 8
    for (unsigned int i = 0; i < PAGE_SIZE / sizeof *page; i++)
        asm volatile("movnti %1, %0" : "=m"(page[i]) : "r"(0UL));
    /* These stores are not ordered with the one that publishes the page. */
    wmb();
}

static struct page *
pop(struct cleared *list)
{
    struct page *page = list->first;
    if (page) {
        list->first = (struct page *)page_private(page);
        list->length--;
        set_page_private(page, 0);
    }
    return page;
}

noinline bool
ff_clear_idle_page(void)
{
    struct cleared *list = this_cpu_ptr(&lists);
    const bool discards = ff_wanted.clearing == FF_IDLE_DISCARD;
    /* Freed at once, a page would come back as the next one to clear. */
    if (discards && !list->owed) {
        struct page *page = pop(list);
        if (page)
            __free_page(page);
        return page;
    }
    if (!discards && list->length >= ff_wanted.idle_pages)
        return false;
    /* This neither reclaims nor takes from the reserves. */
    struct page *page = alloc_page(__GFP_MOVABLE | __GFP_NOWARN | __GFP_NOMEMALLOC);
    if (!page) {
        list->owed = 0;
        return false;
    }
    if (ff_wanted.clearing == FF_IDLE_CACHED)
        clear_page(page_address(page));
    else
        ff_clear_uncached(page_address(page));
    set_page_private(page, (unsigned long)list->first);
    list->first = page;
    list->length++;
    list->owed -= discards;
    this_cpu_inc(ff_counts.idle_cleared_pages);
    return true;
}

noinline struct folio *
ff_take_cleared_page(void)
{
    struct cleared *list = get_cpu_ptr(&lists);
    struct page *page = NULL;
    if (ff_wanted.clearing == FF_IDLE_DISCARD)
        list->owed += list->owed + list->length < ff_wanted.idle_pages;
    else if ((page = pop(list)))
        this_cpu_inc(ff_counts.idle_used_pages);
    put_cpu_ptr(&lists);
    return (struct folio *)page;
}
