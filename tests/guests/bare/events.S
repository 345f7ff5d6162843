/* Every kind of entry and return, from kernel and from user mode, with a snapshot after each. */

/* Runs `code`, which ends in an event, with telling flags, and goes on after it. */
.macro case flags, code:vararg
        movq $9f, resume_at
        push $\flags
        popfq
        \code
9:      call snapshot
.endm

/* The same, where the handler returns to the frame's own address. */
.macro trap flags, code:vararg
        push $\flags
        popfq
        \code
        call snapshot
.endm

.macro frame ss, flags, cs, rip
        mov %rsp, %rax
        push $\ss
        push %rax
        push $\flags
        push $\cs
        push \rip
.endm

/* The interrupt is pending before interrupts are on, so it meets the same instruction. */
.macro raise_interrupt
        mov $0xfee00300, %eax
        movl $0x44040, (%rax)
        mov $2000, %eax
1:      dec %eax
        jnz 1b
.endm

.macro spin_with_interrupts
        sti
1:      jmp 1b
.endm

        .globl test
test:   .irp reg, rbx, rbp, r12, r13, r14, r15
        push %\reg
        .endr
        .set value, 0x1111111111111111
        .irp reg, rbx, rcx, rdx, rsi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
        movabs $value, %\reg
        .set value, value + 0x0101010101010101
        .endr
        movabs $1 << 40, %rdi

        case 0x0cd7, ud2
        trap 0x40046, int3
        trap 0x0893, int $0x80
        trap 0x0003, int $0x81
        case 0x0086, mov 8(%rdi), %rax
        case 0x0402, mov %rax, 16(%rdi)
        push %rax                       /* the other alignment of the stack */
        case 0x0002, ud2
        mov $0x12345, %ecx
        case 0x0042, rdmsr
        pop %rax
        trap 0x0002, int $0x83
        raise_interrupt
        case 0x0097, spin_with_interrupts
        cli

        movabs $1 << 47, %rdx           /* not canonical */
        frame 0x2b, 0x202, 0x33, %rdx
        case 0x0002, iretq
        add $40, %rsp

        raise_interrupt                 /* into user mode, where it is taken at once */
        movq $2f, resume_at
        frame 0x2b, 0xad7, 0x33, $1f
        iretq
1:      jmp 1b
2:      call snapshot

        case 0x0ed7, ud2
        trap 0x40246, int3
        trap 0x0a93, int $0x80
        trap 0x0203, int $0x81
        case 0x0202, int $0x90
        case 0x0202, hlt
        case 0x0286, mov 24(%rdi), %rax
        case 0x0602, mov %rax, 32(%rdi)
        case 0x0202, jmp *%rdi
        trap 0x0202, int $0x83
        trap 0x0ec3, syscall
        frame 0x2b, 0xa87, 0x33, $1f
        iretq
1:      call snapshot
        trap 0x0202, int $0x82

        .irp reg, r15, r14, r13, r12, rbp, rbx
        pop %\reg
        .endr
        ret
        .section .note.GNU-stack, "", @progbits
