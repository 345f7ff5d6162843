#include "gem5/microcode/x86.hh"

#include "arch/x86/regs/ccr.hh"
#include "gem5/memory/requests.hh"

namespace gem5::faultfloor
{

using namespace X86ISA;

namespace
{

const Registers flagRegisters = {cc_reg::Zaps, cc_reg::Cfof, cc_reg::Df, cc_reg::Ecf, cc_reg::Ezf};
constexpr RegVal alwaysSetFlag = 1 << 1;
constexpr RegVal systemFlags =
    TFBit | IFBit | ioplMask | NTBit | RFBit | VMBit | ACBit | VIFBit | VIPBit | IDBit;

} // namespace

Registers
withFlags(Registers others)
{
    others.insert(others.end(), flagRegisters.begin(), flagRegisters.end());
    return others;
}

RegVal
readFlags(const Operands &in)
{
    RegVal flags = in.misc(misc_reg::Rflags) | alwaysSetFlag;
    for (const RegId &reg : flagRegisters)
        flags |= in[reg];
    return flags;
}

void
writeFlags(Operands &out, RegVal flags)
{
    out.set(cc_reg::Zaps, flags & CcFlagMask);
    out.set(cc_reg::Cfof, flags & CfofMask);
    out.set(cc_reg::Df, flags & DFBit);
    out.set(cc_reg::Ecf, 0);
    out.set(cc_reg::Ezf, 0);
    out.setMisc(misc_reg::Rflags, flags & systemFlags);
}

unsigned
currentPrivilege(const Operands &in)
{
    return HandyM5Reg(in.misc(misc_reg::M5Reg)).cpl;
}

Access
descriptorAccess(const Operands &in, RegVal selector)
{
    const int table = bits(selector, 2) ? segment_idx::Tsl : segment_idx::Tsg;
    const Addr offset = mbits(selector, 15, 3);
    if (isNullSelector(selector) || offset + 7 > in.misc(misc_reg::segLimit(table)))
        return {};
    return {in.misc(misc_reg::segEffBase(table)) + offset, 8, requests::system};
}

void
loadSegment(Operands &out, int segment, RegVal selector, SegDescriptor descriptor)
{
    out.setMisc(misc_reg::segBase(segment), descriptor.base);
    loadSegmentRights(out, segment, selector, descriptor);
}

void
loadSegmentRights(Operands &out, int segment, RegVal selector, SegDescriptor descriptor)
{
    const bool code = descriptor.type.codeOrData;
    SegAttr attributes = 0;
    attributes.unusable = isNullSelector(selector);
    attributes.dpl = descriptor.dpl;
    attributes.defaultSize = descriptor.d;
    attributes.longMode = descriptor.l;
    attributes.avl = descriptor.avl;
    attributes.granularity = descriptor.g;
    attributes.present = descriptor.p;
    attributes.system = descriptor.s;
    attributes.type = descriptor.type;
    attributes.readable = !code || descriptor.type.r;
    attributes.writable = !code && descriptor.type.w;
    attributes.expandDown = !code && descriptor.type.e;

    out.setMisc(misc_reg::segSel(segment), bits(selector, 15, 0));
    out.setMisc(misc_reg::segLimit(segment), descriptor.limit);
    out.setMisc(misc_reg::segAttr(segment), attributes);
}

RegVal
flatCode(uint64_t privilege, bool is_64_bit)
{
    return (is_64_bit ? 0x00AF9A000000FFFF : 0x00CF9A000000FFFF) | privilege << 45;
}

RegVal
flatData(uint64_t privilege)
{
    return 0x00CF92000000FFFF | privilege << 45;
}

void
loadFlatSegments(Operands &out, RegVal code, RegVal stack, uint64_t privilege)
{
    loadSegment(out, segment_idx::Cs, code, flatCode(privilege));
    loadSegment(out, segment_idx::Ss, stack, flatData(privilege));
}

void
swapGsBases(Operands &io)
{
    const RegVal active = io.misc(misc_reg::GsBase), spare = io.misc(misc_reg::KernelGsBase);
    io.setMisc(misc_reg::GsBase, spare);
    io.setMisc(misc_reg::KernelGsBase, active);
}

MemoryOperand::MemoryOperand(const ExtMachInst &inst) : inst(inst), env(0, 0, 8, inst.addrSize, 8)
{
    env.doModRM(inst);
}

Registers
MemoryOperand::registers() const
{
    Registers used;
    for (const RegId &reg : {env.base, env.index})
        if (reg != int_reg::T0)
            used.push_back(reg);
    return used;
}

Addr
MemoryOperand::address(const Operands &in) const
{
    Addr offset = inst.displacement;
    if (inst.modRM.mod == 0 && inst.modRM.rm == 5)
        offset += in.pc().npc();
    if (env.base != int_reg::T0)
        offset += in[env.base];
    if (env.index != int_reg::T0)
        offset += env.scale * in[env.index];
    return in.misc(misc_reg::segEffBase(env.seg)) + (offset & mask(8 * inst.addrSize));
}

} // namespace gem5::faultfloor
