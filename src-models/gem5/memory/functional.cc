#include "gem5/memory/functional.hh"

#include "arch/x86/pagetable.hh"
#include "arch/x86/regs/misc.hh"
#include "base/chunk_generator.hh"
#include "gem5/memory/address.hh"
#include "sim/system.hh"

namespace gem5::faultfloor
{

std::optional<Located>
locate(ThreadContext &thread, Addr address)
{
    const PortProxy &memory = thread.getSystemPtr()->physProxy;
    X86ISA::PageTableEntry entry = thread.readMiscRegNoEffect(X86ISA::misc_reg::Cr3);
    unsigned shift = 48;
    do {
        shift -= 9;
        const Addr table = mbits(uint64_t(entry), 51, smallPageShift);
        entry = memory.read<uint64_t>(table + 8 * (address >> shift & 511));
        if (!entry.p)
            return std::nullopt;
    } while (shift > smallPageShift && !entry.ps);
    return Located{mbits(uint64_t(entry), 51, shift) | (address & mask(shift)), bool(entry.g)};
}

bool
peek(ThreadContext &thread, Addr address, void *into, unsigned size)
{
    for (ChunkGenerator part(address, size, 1 << smallPageShift); !part.done(); part.next()) {
        const std::optional<Located> found = locate(thread, part.addr());
        if (!found)
            return false;
        thread.getSystemPtr()->physProxy.readBlob(
            found->physical, static_cast<uint8_t *>(into) + part.complete(), part.size());
    }
    return true;
}

} // namespace gem5::faultfloor
