/* Changes each descriptor table in each way, right after two uses and right before another. */
#include "runtime.h"

#define PAGE (20 * LARGE_PAGE)
#define INT(vector) __asm__ volatile("int $" #vector::: "memory")
#define OTHER_CODE 0x08

static void
load_idt(uint64_t address)
{
    const struct table idtr = {sizeof idt - 1, (void *)address};
    __asm__ volatile("lidt %0" : : "m"(idtr) : "memory");
}

/* In the table at `address`, makes 0x80 run the stub of another vector. */
static void
set_gate(uint64_t address, unsigned vector)
{
    ((volatile uint64_t *)address)[2 * 0x80] = idt[vector][0];
}

static void
return_to(uint64_t code)
{
    __asm__ volatile("movq $2f, resume_at; mov %%rsp, %%rbx\n"
                     "push $0x18; push %%rbx; push $2; push %0; push $1f; iretq\n"
                     "2: mov %%rbx, %%rsp; 1: movq $0, resume_at; call snapshot"
                     :
                     : "r"(code)
                     : "rbx", "memory");
}

void
test(void)
{
    INT(0x80);
    INT(0x80);
    set_gate((uint64_t)idt, 0x84);
    INT(0x80);

    INT(0x81);
    INT(0x81);
    tss.ist[0] -= 128;
    INT(0x81);

    set_gate(PAGE, 0x85);
    set_gate(PAGE + LARGE_PAGE, 0x86);
    load_idt(PAGE);
    INT(0x80);
    INT(0x80);
    *directory_entry(PAGE) += LARGE_PAGE;
    invlpg(PAGE);
    INT(0x80);
    *directory_entry(PAGE) -= LARGE_PAGE;
    __asm__ volatile("mov %%cr3, %%rax; mov %%rax, %%cr3" ::: "rax", "memory");
    INT(0x80);
    load_idt((uint64_t)idt);

    gdt[OTHER_CODE / 8] = gdt[2];
    return_to(OTHER_CODE);
    return_to(OTHER_CODE);
    return_to(0x10);
    gdt[OTHER_CODE / 8] = gdt[3];
    return_to(OTHER_CODE);
}
