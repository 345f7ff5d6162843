#include "runtime.h"

#define M5_WRITE_FILE 0x4f
#define MAX_STATES 256
#define MAX_NOTES (1 << 18)

extern char stubs[], syscall_entry[];

uint64_t resume_at;
volatile uint64_t *entry_to_mend;
struct state states[MAX_STATES], *next_state = states;

static uint64_t notes[MAX_NOTES][4], note_count;
uint64_t idt[256][2];
static _Alignas(16) char kernel_stack[4096], interrupt_stack[4096];

/* Linux's layout: kernel code and data at 0x10, user data at 0x28, user code at 0x30. */
uint64_t gdt[10] = {[2] = 0x00af9b000000ffff,
                    [3] = 0x00cf93000000ffff,
                    [5] = 0x00cff3000000ffff,
                    [6] = 0x00affb000000ffff};

struct tss tss;

void
note(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth)
{
    uint64_t *slot = notes[note_count++];
    slot[0] = first, slot[1] = second, slot[2] = third, slot[3] = fourth;
}

volatile uint64_t *
directory_entry(uint64_t address)
{
    uint64_t root;
    __asm__ volatile("mov %%cr3, %0" : "=r"(root));
    uint64_t *pointers = (uint64_t *)(*(uint64_t *)(root & ~0xfffUL) & ~0xfffUL);
    return (uint64_t *)(pointers[address >> 30] & ~0xfffUL) + (address >> 21) % 512;
}

void
write_msr(uint32_t number, uint64_t value)
{
    __asm__ volatile("wrmsr" : : "c"(number), "a"(value), "d"(value >> 32));
}

static void
load_tables(void)
{
    /* User mode may call int3 and 0x80 to 0x83. 0x81 has its own stack. */
    for (uint64_t vector = 0; vector < 256; vector++) {
        uint64_t stub = (uint64_t)stubs + 16 * vector;
        uint64_t privilege = vector == 3 || vector >> 2 == 0x20 ? 3 : 0;
        idt[vector][0] = (stub & 0xffff) | 0x10 << 16 | (uint64_t)(vector == 0x81) << 32 |
                         0x8eUL << 40 | privilege << 45 | stub >> 16 << 48;
    }
    tss.rsp[0] = (uint64_t)kernel_stack + sizeof kernel_stack - 64;
    tss.ist[0] = (uint64_t)interrupt_stack + sizeof interrupt_stack - 72;
    uint64_t base = (uint64_t)&tss;
    gdt[8] = (sizeof tss - 1) | (base & 0xffffff) << 16 | 0x89UL << 40 | base >> 24 << 56;

    struct table gdtr = {sizeof gdt - 1, gdt}, idtr = {sizeof idt - 1, idt};
    __asm__ volatile("lgdt %0; lidt %1; ltr %w2\n"
                     "mov %%rsp, %%rax; push $0x18; push %%rax; pushfq; push $0x10; push $1f\n"
                     "iretq; 1:"
                     :
                     : "m"(gdtr), "m"(idtr), "r"(0x40)
                     : "rax", "memory");
    write_msr(0xc0000080, 0xd01);
    write_msr(0xc0000081, 0x23UL << 48 | 0x10UL << 32);
    write_msr(0xc0000082, (uint64_t)syscall_entry);
    write_msr(0xc0000084, 0x600);
    APIC(0xf0) = 0x1ff;
}

static void
save(const char *name, const void *data, size_t size)
{
    __asm__ volatile(".byte 0x0f, 0x04; .word %c0"
                     :
                     : "i"(M5_WRITE_FILE), "D"(data), "S"(size), "d"(0), "c"(name)
                     : "rax", "memory");
}

void
start(void)
{
    load_tables();
    M5_CALL(FF_WORK_BEGIN, 0, 0, 0);
    test();
    M5_CALL(FF_WORK_END, 0, 0, 0);
    save("states", states, (next_state - states) * sizeof *states);
    save("notes", notes, note_count * sizeof *notes);
    M5_CALL(FF_EXIT, 0, 0, 0);
}
