/* An imitation of the entry that DragonFly BSD kept, until 2019, for each mapping of each page.
 *
 * As there, an entry is allocated, and put under a lock into a tree of its address space and under
 * another into a list of its page. Linux's own tracking goes on beside it, and nothing looks an
 * entry up but its removal. Linux does not name the address at these places, so the tree is
 * ordered by frame. */
#include <linux/hash.h>
#include <linux/memblock.h>
#include <linux/rbtree.h>
#include <linux/slab.h>

#include "internal.h"

/* It needs headers that it does not include. */
#include <linux/list_bl.h>

#define TREE_BITS 10

struct entry
{
    struct rb_node in_space;
    struct hlist_bl_node in_page;
    const struct mm_struct *space;
    unsigned long frame;
};

/* An address space finds its tree by a hash, so a few share one. */
static struct ____cacheline_aligned tree
{
    spinlock_t lock;
    struct rb_root root;
} trees[1 << TREE_BITS];

DEFINE_STATIC_KEY_FALSE(ff_keeps_entries);
const size_t ff_entry_bytes = sizeof(struct entry);

static struct kmem_cache *entries __read_mostly;
/* By frame. Each head has its lock in its lowest bit. */
static struct hlist_bl_head *lists __read_mostly;

static int
compare(const void *key, const struct rb_node *node)
{
    const struct entry *one = key, *other = rb_entry(node, struct entry, in_space);
    if (one->space != other->space)
        return one->space < other->space ? -1 : 1;
    return (one->frame > other->frame) - (one->frame < other->frame);
}

static bool
precedes(struct rb_node *one, const struct rb_node *other)
{
    return compare(rb_entry(one, struct entry, in_space), other) < 0;
}

noinline void
ff_add_entry(const struct mm_struct *space, unsigned long frame)
{
    struct entry *entry = kmem_cache_alloc(entries, GFP_ATOMIC | __GFP_NOWARN);
    if (!entry) {
        this_cpu_inc(ff_counts.page_entries_lost);
        return;
    }
    entry->space = space;
    entry->frame = frame;
    struct tree *tree = &trees[hash_ptr(space, TREE_BITS)];
    spin_lock(&tree->lock);
    rb_add(&entry->in_space, &tree->root, precedes);
    hlist_bl_lock(&lists[frame]);
    hlist_bl_add_head(&entry->in_page, &lists[frame]);
    hlist_bl_unlock(&lists[frame]);
    spin_unlock(&tree->lock);
    this_cpu_inc(ff_counts.page_entries_made);
    this_cpu_inc(ff_counts.page_entries_live);
}

noinline void
ff_remove_entry(const struct mm_struct *space, unsigned long frame)
{
    const struct entry key = {.space = space, .frame = frame};
    struct tree *tree = &trees[hash_ptr(space, TREE_BITS)];
    spin_lock(&tree->lock);
    struct entry *entry =
        rb_entry_safe(rb_find(&key, &tree->root, compare), struct entry, in_space);
    /* A page that was mapped before the switch has none. */
    if (entry) {
        rb_erase(&entry->in_space, &tree->root);
        hlist_bl_lock(&lists[frame]);
        hlist_bl_del(&entry->in_page);
        hlist_bl_unlock(&lists[frame]);
        this_cpu_dec(ff_counts.page_entries_live);
    }
    spin_unlock(&tree->lock);
    if (entry)
        kmem_cache_free(entries, entry);
}

int
ff_start_entries(void)
{
    entries = kmem_cache_create("ff_entry", sizeof(struct entry), 0, SLAB_NO_MERGE, NULL);
    lists = kvcalloc(max_pfn, sizeof *lists, GFP_KERNEL);
    if (!entries || !lists)
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
        spin_lock_init(&trees[i].lock);
    static_branch_enable(&ff_keeps_entries);
    return 0;
}
