/** The return from a handler in 64-bit mode, in stages. */
#include "gem5/memory/address.hh"
#include "gem5/memory/requests.hh"
#include "gem5/microcode/programs.hh"
#include "gem5/microcode/x86.hh"

namespace gem5::faultfloor::programs
{

using namespace X86ISA;

namespace
{

constexpr RegId savedRip = intRegMicro(1);
constexpr RegId savedCs = intRegMicro(2);
constexpr RegId savedFlags = intRegMicro(3);
constexpr RegId savedRsp = intRegMicro(4);
constexpr RegId savedSs = intRegMicro(5);
constexpr RegId codeDescriptor = intRegMicro(6);
constexpr RegId stackDescriptor = intRegMicro(7);

unsigned
targetPrivilege(const Operands &in)
{
    return in[savedCs] & requestedPrivilegeMask;
}

void
charge(Program &program, return_stage::Index stage)
{
    // The current privilege changes midway; the one at decode does not.
    const unsigned from = program.encoding.mode.cpl;
    program.charge(
        Cost::ofStage(program.settings, "return", return_stage::names, stage), {savedCs},
        [from](const Operands &in) { return CrossingKind{false, targetPrivilege(in) == from}; });
}

void
beginStage(Program &program, return_stage::Index stage)
{
    program.enterStage(stage, return_stage::names[stage]);
    charge(program, stage);
}

void
pop(Program &program, const char *name, unsigned slot, RegId into)
{
    const unsigned size = program.encoding.opSize;
    program.load(name, {int_reg::Rsp}, {into}, [=](const Operands &in) {
        return Access{in[int_reg::Rsp] + slot * size, size, requests::linear};
    });
}

Fault
checkCode(Operands &in)
{
    const SegDescriptor code = in[codeDescriptor];
    const unsigned privilege = targetPrivilege(in);
    if (in.misc(misc_reg::Rflags) & NTBit)
        return generalProtection();
    if (!code.s || !code.type.codeOrData || (code.l && code.d) ||
        privilege < currentPrivilege(in) ||
        (code.type.c ? code.dpl > privilege : code.dpl != privilege))
        return selectorFault<GeneralProtection>(in[savedCs]);
    if (!code.p)
        return selectorFault<SegmentNotPresent>(in[savedCs]);
    const bool reachable = code.l ? isCanonical(in[savedRip]) : in[savedRip] <= code.limit;
    return reachable ? NoFault : generalProtection();
}

Fault
checkStack(Operands &in)
{
    const SegDescriptor stack = in[stackDescriptor];
    const unsigned privilege = targetPrivilege(in);
    if (isNullSelector(in[savedSs]))
        return privilege < 3 && SegDescriptor(in[codeDescriptor]).l ? NoFault : generalProtection();
    if (!stack.s || stack.type.codeOrData || !stack.type.w || stack.dpl != privilege ||
        (in[savedSs] & requestedPrivilegeMask) != privilege)
        return selectorFault<GeneralProtection>(in[savedSs]);
    return stack.p ? NoFault : selectorFault<StackFault>(in[savedSs]);
}

void
switchMode(Program &program)
{
    const RegVal unsaved = ~mask(8 * program.encoding.opSize);
    const Registers reads = {savedCs, savedFlags,     savedRsp,
                             savedSs, codeDescriptor, stackDescriptor};
    program.commit("switch", reads, withFlags({int_reg::Rsp}), [unsaved](Operands &io) {
        const RFLAGS old_flags = io.misc(misc_reg::Rflags);
        RegVal kept = unsaved | VMBit;
        if (currentPrivilege(io) > 0)
            kept |= ioplMask | VIFBit | VIPBit;
        if (currentPrivilege(io) > old_flags.iopl)
            kept |= IFBit;
        writeFlags(io, (old_flags & kept) | (io[savedFlags] & ~kept));
        io.set(int_reg::Rsp, io[savedRsp]);
        loadSegment(io, segment_idx::Ss, io[savedSs], io[stackDescriptor]);
        loadSegment(io, segment_idx::Cs, io[savedCs], io[codeDescriptor]);
        return NoFault;
    });
}

} // namespace

void
iret(Program &program)
{
    using namespace return_stage;
    // The price depends on the saved CS, so that one load precedes the stage's cost.
    program.enterStage(Frame, names[Frame]);
    program.mark("begin");
    pop(program, "cs", 1, savedCs);
    charge(program, Frame);
    pop(program, "rip", 0, savedRip);
    pop(program, "rflags", 2, savedFlags);
    pop(program, "rsp", 3, savedRsp);
    pop(program, "ss", 4, savedSs);

    beginStage(program, Segment);
    program.load("cs", {savedCs}, {codeDescriptor},
                 [](const Operands &in) { return descriptorAccess(in, in[savedCs]); });
    program.load("ss", {savedSs}, {stackDescriptor},
                 [](const Operands &in) { return descriptorAccess(in, in[savedSs]); });
    program.compute("check_cs", {savedRip, savedCs, codeDescriptor}, {}, checkCode);
    program.compute("check_ss", {savedCs, savedSs, codeDescriptor, stackDescriptor}, {},
                    checkStack);

    beginStage(program, Mode);
    switchMode(program);
    beginStage(program, Serialize);
    beginStage(program, Redirect);
    program.redirect(
        {savedRip}, [](const Operands &in) { return in.misc(misc_reg::CsEffBase) + in[savedRip]; });
}

} // namespace gem5::faultfloor::programs
