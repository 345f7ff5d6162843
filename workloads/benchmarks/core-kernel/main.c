/* Each loop runs once to warm up and once against the clock. Its body is repeated 8 times. */
#include "faultfloor.h"

static uint64_t scratch[64] __attribute__((aligned(64)));
static uint64_t noise = 0x9e3779b97f4a7c15;

#define KERNEL(name, body)                                                                         \
    static void name(uint64_t rounds)                                                              \
    {                                                                                              \
        __asm__ volatile("lea -128(%%rsp), %%rsp; mov $3, %%eax; mov $7, %%ecx; jmp 8f\n"          \
                         ".p2align 6; 7: ret; .p2align 6\n"                                        \
                         "8: .rept 8; " body "; .endr; dec %0; jnz 8b; lea 128(%%rsp), %%rsp"      \
                         : "+r"(rounds), "+b"(noise)                                               \
                         : "D"(scratch)                                                            \
                         : "rax", "rcx", "rdx", "rsi", "r8", "r9", "xmm0", "xmm1", "memory");      \
    }

/* clang-format off */
#define KERNELS(each)                                                                              \
    each(add_chain, "add %%rcx, %%rax; add %%rcx, %%rax")                                          \
    each(parallel_adds, "add $1, %%rax; add $1, %%rdx; add $1, %%rsi; lea 1(%%r8), %%r8")          \
    each(multiply_chain, "imul %%rcx, %%rax")                                                      \
    each(divide, "mov %%ebx, %%eax; xor %%edx, %%edx; div %%rcx; add %%rax, %%rbx")                \
    each(far_jumps, "jmp 1f; .p2align 6; 1:")                                                      \
    each(untaken_branches, "test %%ecx, %%ecx; jz 1f; add %%rcx, %%rax; 1:")                       \
    each(random_branches, "mov %%rbx, %%rdx; shl $13, %%rdx; xor %%rdx, %%rbx; mov %%rbx, %%rdx;"  \
                          "shr $7, %%rdx; xor %%rdx, %%rbx; mov %%rbx, %%rdx; shl $17, %%rdx;"     \
                          "xor %%rdx, %%rbx; js 1f; add %%rcx, %%rax; 1:")                         \
    each(calls, "call 7b")                                                                         \
    each(pushes, "push %%rax; push %%rcx; pop %%rcx; pop %%rax")                                   \
    each(loads, "mov (%%rdi), %%rax; mov 8(%%rdi), %%rdx")                                         \
    each(stores, "mov %%rax, (%%rdi); mov %%rax, 64(%%rdi)")                                       \
    each(forwarding, "mov %%rax, (%%rdi); mov (%%rdi), %%rax; imul %%rcx, %%rax")                  \
    each(vector_compare, "movdqa (%%rdi), %%xmm0; pcmpeqb %%xmm1, %%xmm0; pmovmskb %%xmm0, %%eax") \
    each(locked_adds, "lock add %%rax, (%%rdi)")                                                   \
    each(serializing, "pushfq; popfq")

/* clang-format on */

KERNELS(KERNEL)

static const struct
{
    const char *name;
    void (*run)(uint64_t rounds);
} kernels[] = {
#define ROW(name, body) {#name, name},
    KERNELS(ROW)};

#define COUNT (sizeof kernels / sizeof *kernels)

static __attribute__((noinline)) uint64_t
time_kernel(size_t index, uint64_t rounds)
{
    uint64_t start = ff_tsc();
    kernels[index].run(rounds);
    return ff_tsc() - start;
}

int
main(int argc, char **argv)
{
    (void)argc;
    uint64_t rounds = ff_parameter(argv, "rounds"), cycles[COUNT];
    memset(scratch, 1, sizeof scratch);
    noise++;

    ff_ready();
    ff_begin();
    for (size_t i = 0; i < COUNT; i++) {
        time_kernel(i, rounds / 4 + 1);
        cycles[i] = time_kernel(i, rounds);
    }
    ff_end();
    for (size_t i = 0; i < COUNT; i++)
        ff_report(kernels[i].name, cycles[i]);
    return 0;
}
