#include "qemu/guest/cpu.hh"

#include <malloc.h>

#include <stdexcept>

// QEMU's own functions, which are the same from 7.2 to 10.0.
extern "C" {
[[gnu::weak]] void *qemu_get_cpu(int index);
[[gnu::weak]] int x86_cpu_gdb_write_register(void *cpu, void *value, int number);
[[gnu::weak]] void cpu_x86_cpuid(void *state, uint32_t leaf, uint32_t subleaf, uint32_t *eax,
                                 uint32_t *ebx, uint32_t *ecx, uint32_t *edx);
[[gnu::weak]] void cpu_physical_memory_rw(uint64_t address, void *bytes, uint64_t size, bool write);
[[gnu::weak]] int cpu_breakpoint_insert(void *cpu, uint64_t pc, int flags, void **made);
[[gnu::weak]] void cpu_breakpoint_remove_all(void *cpu, int flags);
[[gnu::weak]] void cpu_exit(void *cpu);
[[gnu::weak, noreturn]] void cpu_loop_exit_noexc(void *cpu);
}

namespace faultfloor::qemu
{

namespace
{

namespace gdb
{
constexpr int gs = 23, kernelGsBase = 26, cr2 = 28, cr3 = 29, cr4 = 30, breakpoint = 0x10;
}

/** Where these MSRs lie in the record, before the inactive GS base. */
constexpr int lstar = -3, fmask = -1;

} // namespace

bool
Cpu::obeys()
{
    return qemu_get_cpu && x86_cpu_gdb_write_register && cpu_x86_cpuid && cpu_physical_memory_rw &&
           cpu_breakpoint_insert && cpu_breakpoint_remove_all && cpu_exit && cpu_loop_exit_noexc;
}

Cpu::Cpu() : record(qemu_get_cpu(0))
{
    words = find(gdb::cr2) - Cr2;
}

uint64_t *
Cpu::find(int number)
{
    auto *const first = static_cast<uint64_t *>(record);
    const std::vector<uint64_t> before(first, first + malloc_usable_size(record) / sizeof *first);
    // It fits a register of either word size.
    uint64_t mark = 0x7A17F100;
    x86_cpu_gdb_write_register(record, &mark, number);
    for (size_t place = 0; place < before.size(); place++)
        if (first[place] == mark && before[place] != mark) {
            first[place] = before[place];
            return first + place;
        }
    throw std::runtime_error("this QEMU does not show its registers to the plug-in");
}

void
Cpu::writeControl(Register name, uint64_t value)
{
    x86_cpu_gdb_write_register(record, &value, name == Cr3 ? gdb::cr3 : gdb::cr4);
}

uint64_t &
Cpu::inactiveGsBase()
{
    return *(kernelGsBase = kernelGsBase ? kernelGsBase : find(gdb::kernelGsBase));
}

void
Cpu::swapGs()
{
    std::swap(words[GsBase], inactiveGsBase());
}

void
Cpu::loadInactiveGs(uint16_t selector)
{
    swapGs();
    // QEMU would keep the base if the selector is the same, and a null one has none.
    uint64_t value = selector;
    x86_cpu_gdb_write_register(record, &value, gdb::gs);
    words[GsBase] = selector & ~3 ? words[GsBase] : 0;
    swapGs();
}

void
Cpu::directSystemCalls(Address target)
{
    (&inactiveGsBase())[lstar] = target;
    (&inactiveGsBase())[fmask] = ~uint32_t(2);
}

std::array<uint32_t, 4>
Cpu::cpuid(uint32_t leaf, uint32_t subleaf) const
{
    std::array<uint32_t, 4> answer;
    cpu_x86_cpuid(words, leaf, subleaf, &answer[0], &answer[1], &answer[2], &answer[3]);
    return answer;
}

void
Cpu::writeMemory(Address physical, const void *bytes, size_t size)
{
    cpu_physical_memory_rw(physical, const_cast<void *>(bytes), size, true);
}

void
Cpu::stepThrough(std::optional<Address> pc)
{
    cpu_breakpoint_remove_all(record, gdb::breakpoint);
    // No instruction starts within that one, so the breakpoint itself is never met.
    if (pc)
        cpu_breakpoint_insert(record, *pc + 1, gdb::breakpoint, nullptr);
}

void
Cpu::leaveLoop()
{
    cpu_exit(record);
}

void
Cpu::restart()
{
    cpu_loop_exit_noexc(record);
}

} // namespace faultfloor::qemu
