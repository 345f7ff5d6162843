/* A tiny kernel's services. gem5 starts it in long mode, with the first 4 GiB mapped to
 * themselves in 2 MiB pages that user mode may use too. */
#include <stddef.h>
#include <stdint.h>

#include "requests.h"

#define LARGE_PAGE (1UL << 21)
#define PRESENT 0x1UL
#define USER_PAGE 0x4UL
#define ACCESSED 0x20UL
#define DIRTY 0x40UL
#define APIC(offset) (*(volatile uint32_t *)(0xfee00000UL + (offset)))
#define AT(address) (*(volatile uint64_t *)(address))
#define READ_CR(n)                                                                                 \
    ({                                                                                             \
        uint64_t cr;                                                                               \
        __asm__ volatile("mov %%cr" #n ", %0" : "=r"(cr));                                         \
        cr;                                                                                        \
    })
#define WRITE_CR(n, value) __asm__ volatile("mov %0, %%cr" #n : : "r"(value) : "memory")

/* What entry.S saves first thing in every handler. tests/bare_metal.py has the same layout. */
struct state
{
    uint64_t vector, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8_to_r15[8], rsp, flags, cs, ss, cr2;
    uint64_t frame[6];
};

struct __attribute__((packed)) table
{
    uint16_t limit;
    void *base;
};

extern struct __attribute__((packed)) tss
{
    uint32_t reserved;
    uint64_t rsp[3], unused, ist[7], rest[2];
} tss;
extern uint64_t idt[256][2], gdt[10];

/* If set, the next handler returns here instead. */
extern uint64_t resume_at;
/* If set, the next page fault makes this entry present. */
extern volatile uint64_t *entry_to_mend;

void test(void);
void write_msr(uint32_t number, uint64_t value);
void note(uint64_t first, uint64_t second, uint64_t third, uint64_t fourth);
volatile uint64_t *directory_entry(uint64_t address);

static inline void
invlpg(uint64_t address)
{
    __asm__ volatile("invlpg (%0)" : : "r"(address) : "memory");
}
