/* FRED's rules, one event for each. An event leaves three notes: the frame's eight words, then
 * the frame's address, the entry point, the stack level and GS's base. */
#include "runtime.h"

#define MSR_RSP0 0x1cc
#define MSR_STACK_LEVELS 0x1d0
#define MSR_CONFIG 0x1d4
#define MSR_GS_BASE 0xc0000101
#define MSR_KERNEL_GS_BASE 0xc0000102
#define STACK(level) (40 * LARGE_PAGE + 0x10000 * (level))
#define UNMAPPED (1UL << 40)
#define SELF_NMI 0x44400
#define ERETU ".byte 0xf3, 0x0f, 0x01, 0xca"
#define ERETS ".byte 0xf2, 0x0f, 0x01, 0xca"

/* Runs `code`, which ends in an event, and goes on after it. */
#define CASE(code)                                                                                 \
    __asm__ volatile("mov %%rsp, %%rbx; movq $9f, resume_at\n" code "\n9: mov %%rbx, %%rsp"        \
                     :                                                                             \
                     :                                                                             \
                     : "rax", "rbx", "rcx", "rdx", "memory")
#define FRAME(ss, flags, cs, rip)                                                                  \
    "push $" #ss "; push %%rbx; push $" #flags "; push $" #cs "; push $" #rip "; "

extern char fred_entry[];
__asm__(".macro fred_stub offset, leave:vararg\n"
        ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx; push %\\r; .endr\n"
        "lea 80(%rsp), %rdi; mov $\\offset, %esi; call on_event\n"
        ".irp r, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; pop %\\r; .endr\n"
        "\\leave\n"
        ".endm\n"
        ".text; .balign 4096; fred_entry:\n"
        "fred_stub 0, " ERETU "\n"
        ".org fred_entry + 256\n"
        "fred_stub 256, " ERETS);

static volatile unsigned nmis;
static uint64_t kernel_stack_pointer;

static uint64_t
read_msr(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(number));
    return (uint64_t)high << 32 | low;
}

static void
pause_a_while(void)
{
    for (volatile int i = 0; i < 300; i++)
        ;
}

void
on_event(uint64_t *frame, uint64_t entry_point)
{
    const unsigned vector = frame[5] >> 32 & 0xff, type = frame[5] >> 48 & 0xf;
    note(frame[0], frame[1], frame[2], frame[3]);
    note(frame[4], frame[5], frame[6], frame[7]);
    note((uint64_t)frame, entry_point, read_msr(MSR_CONFIG) & 3, read_msr(MSR_GS_BASE));
    if (resume_at)
        frame[1] = resume_at, resume_at = 0;
    if (vector == 0x91)
        write_msr(MSR_RSP0, UNMAPPED);
    if (type == 0)
        APIC(0xb0) = 0;
    if (vector == 14 && entry_point)
        __asm__ volatile("int3");
    if (type == 2 && nmis++ == 0) {
        APIC(0x300) = SELF_NMI;
        pause_a_while();
    }
    if (frame[5] >> 58 & 1)
        __asm__ volatile("mov %0, %%rsp; jmp left_user_mode" : : "m"(kernel_stack_pointer));
}

static void
in_kernel_mode(void)
{
    CASE("ud2");
    CASE("movabs 1 << 40, %%rax");
    APIC(0x300) = 0x44040;
    CASE("sti; 1: jmp 1b");
    __asm__ volatile("cli");
    APIC(0x300) = SELF_NMI;
    while (nmis < 2)
        ;

    CASE("swapgs");
    CASE("sysretq");
    CASE(FRAME(0x2b, 2, 0x33, 9f) "iretq");
    CASE("mov $0x1cc, %%ecx; mov $8, %%eax; xor %%edx, %%edx; wrmsr");
    CASE(FRAME(0x18, 2, 0x08, 9f) "push $0;" ERETS);
    CASE(FRAME(0x2b, 0x3002, 0x33, 9f) "push $0;" ERETU);
}

/* The last system call finds no stack, and the page fault that follows ends user mode. */
static void
in_user_mode(void)
{
    __asm__ volatile("mov %%rsp, %0; mov %%rsp, %%rbx\n" FRAME(0x2b, 0x893, 0x33, 1f) //
                     "push $0;" ERETU "\n"
                     "1: mov $77, %%ecx; syscall; cmp $77, %%ecx; jne .\n"
                     "int $0x90; .byte 0xf1\n"
                     "movq $2f, resume_at;" ERETU "\n"
                     "2: movq $3f, resume_at; movabs %%rax, 1 << 40\n"
                     "3:" FRAME(0x2b, 2, 0x3b, 4f) "iretq\n"
                                                   "4: int3; int $0x91; syscall\n"
                                                   "left_user_mode:"
                     : "=m"(kernel_stack_pointer)
                     :
                     : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                       "memory");
}

void
test(void)
{
    uint32_t leaf = 7, subleaf = 1;
    __asm__ volatile("cpuid" : "+a"(leaf), "+c"(subleaf) : : "rbx", "rdx");
    /* Another selector of user code, and user data with the base 0x5000. */
    gdt[7] = gdt[6];
    gdt[4] = gdt[5] | 0x5000UL << 16;
    write_msr(MSR_GS_BASE, 0x1000);
    __asm__ volatile(".byte 0xf2, 0x0f, 0x00, 0xf7" : : "D"(0x23) : "memory");
    note(leaf, read_msr(MSR_GS_BASE), read_msr(MSR_KERNEL_GS_BASE), 0);

    for (uint64_t level = 0; level < 4; level++)
        write_msr(MSR_RSP0 + level, STACK(level));
    write_msr(MSR_STACK_LEVELS, 2UL << 2 * 14 | 3UL << 2 * 2);
    /* A red zone of two lines, and interrupts on level 1. */
    write_msr(MSR_CONFIG, (uint64_t)fred_entry | 2 << 6 | 1 << 9);
    __asm__ volatile("mov %%cr4, %%rax; bts $32, %%rax; mov %%rax, %%cr4" ::: "rax", "memory");
    in_kernel_mode();
    in_user_mode();
}
