#include <setjmp.h>

#include "workers.h"

#define APART __attribute__((noipa))
/* Keeps a call from becoming a jump. */
#define STAY __asm__ volatile("")

static jmp_buf back;

/* Each round waits for one multiplication. */
static inline __attribute__((always_inline)) void
multiply(unsigned rounds)
{
    for (unsigned long value = 3; rounds--;)
        __asm__ volatile("imul %0, %0" : "+r"(value));
}

APART static void
leaf(void)
{
    multiply(1000);
}

APART static void
twice(void)
{
    leaf();
    leaf();
    STAY;
}

APART static void
recurse(unsigned depth)
{
    depth ? recurse(depth - 1) : leaf();
    STAY;
}

APART static void
jump_back(void)
{
    longjmp(back, 1);
}

APART static void
leaves_by_a_jump(void)
{
    if (!setjmp(back))
        jump_back();
}

APART static void
touch(char *pages)
{
    ff_write_pages(pages, 10);
}

APART static void
in_child(void)
{
    multiply(2000);
}

APART static void
waits_for_a_child(void)
{
    if (ff_fork() == 0) {
        in_child();
        _exit(0);
    }
    ff_reap();
    leaf();
    STAY;
}

APART static void
region(char *pages)
{
    twice();
    recurse(50);
    leaves_by_a_jump();
    touch(pages);
    waits_for_a_child();
    leaf();
    STAY;
}

int
main(void)
{
    char *pages = ff_map(10 * FF_PAGE);
    ff_ready();
    ff_begin();
    region(pages);
    ff_end();
    return 0;
}
