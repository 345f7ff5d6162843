/* Linux's way of going idle, with an interrupt already waiting. */
#include "runtime.h"

void
test(void)
{
    uint64_t after_hlt;
    APIC(0x300) = 0x44040;
    for (volatile int i = 0; i < 500; i++)
        ;
    __asm__ volatile("sti; hlt; 1: cli; mov $1b, %0" : "=r"(after_hlt));
    note(after_hlt, 0, 0, 0);
}
