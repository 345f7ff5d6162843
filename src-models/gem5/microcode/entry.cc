/** Delivery through a long-mode interrupt or trap gate, in stages. */
#include "gem5/memory/requests.hh"
#include "gem5/microcode/programs.hh"
#include "gem5/microcode/x86.hh"
#include "gem5/opcodes.hh"

namespace gem5::faultfloor::programs
{

using namespace X86ISA;

namespace
{

constexpr RegId gateLow = intRegMicro(2);
constexpr RegId gateHigh = intRegMicro(3);
constexpr RegId codeDescriptor = intRegMicro(4);
constexpr RegId tssStack = intRegMicro(5);
constexpr RegId frame = intRegMicro(6);
constexpr RegId kind = intRegMicro(8);

constexpr unsigned interruptGate = 0xE, trapGate = 0xF;
constexpr Addr tssPrivilegeStacks = 0x4, tssInterruptStacks = 0x24;

/** Fields of a gate's first eight bytes. */
struct Gate
{
    RegVal low;

    RegVal
    selector() const
    {
        return bits(low, 31, 16);
    }
    unsigned
    stackIndex() const
    {
        return bits(low, 34, 32);
    }
    unsigned
    type() const
    {
        return bits(low, 43, 40);
    }
    unsigned
    privilege() const
    {
        return bits(low, 46, 45);
    }
    bool
    present() const
    {
        return bits(low, 47);
    }
};

unsigned
handlerPrivilege(const Operands &in)
{
    return SegDescriptor(in[codeDescriptor]).dpl;
}

bool
changesPrivilege(const Operands &in)
{
    return handlerPrivilege(in) != currentPrivilege(in);
}

void
beginStage(Program &program, entry_stage::Index stage)
{
    program.enterStage(stage, entry_stage::names[stage]);
    program.charge(
        Cost::ofStage(program.settings, "entry", entry_stage::names, stage), {kind},
        [](const Operands &in) { return CrossingKind{bool(in[kind] & 2), bool(in[kind] & 1)}; });
}

/** The first stages precede the gate, so a crossing is priced by where it comes from. */
void
setKind(Operands &io, bool interrupt)
{
    io.set(kind, 2 * interrupt + (currentPrivilege(io) == 0));
}

void
readGate(Program &program, bool software)
{
    program.load("load", {stock::vector}, {gateLow, gateHigh}, [](const Operands &in) {
        return Access{in.misc(misc_reg::IdtrEffBase) + 16 * in[stock::vector], 16,
                      requests::system};
    });
    program.compute("check", {stock::vector, gateLow}, {}, [software](Operands &in) -> Fault {
        const Gate gate{in[gateLow]};
        // As in stock gem5, the error code is the bare vector, not an IDT selector.
        if (software && gate.privilege() < currentPrivilege(in))
            return std::make_shared<GeneralProtection>(in[stock::vector]);
        if (gate.type() != interruptGate && gate.type() != trapGate)
            return generalProtection();
        if (!gate.present())
            return std::make_shared<SegmentNotPresent>(8 * in[stock::vector] + 2);
        return NoFault;
    });
}

void
readCodeSegment(Program &program)
{
    program.load("load", {gateLow}, {codeDescriptor}, [](const Operands &in) {
        return descriptorAccess(in, Gate{in[gateLow]}.selector());
    });
    program.compute("check", {gateLow, codeDescriptor}, {}, [](Operands &in) -> Fault {
        const SegDescriptor code = in[codeDescriptor];
        const RegVal selector = Gate{in[gateLow]}.selector();
        if (!code.s || !code.type.codeOrData || !code.l || code.d ||
            code.dpl > currentPrivilege(in))
            return selectorFault<GeneralProtection>(selector);
        return code.p ? NoFault : selectorFault<SegmentNotPresent>(selector);
    });
}

void
chooseStack(Program &program, unsigned frame_bytes)
{
    program.load("load", {gateLow, codeDescriptor}, {tssStack}, [](const Operands &in) {
        const Addr tss = in.misc(misc_reg::TrEffBase);
        if (const unsigned index = Gate{in[gateLow]}.stackIndex())
            return Access{tss + tssInterruptStacks + 8 * (index - 1), 8, requests::system};
        if (changesPrivilege(in))
            return Access{tss + tssPrivilegeStacks + 8 * handlerPrivilege(in), 8, requests::system};
        return Access{};
    });
    const Registers reads = {gateLow, codeDescriptor, tssStack, int_reg::Rsp};
    program.compute("align", reads, {frame}, [frame_bytes](Operands &io) {
        const bool switches = Gate{io[gateLow]}.stackIndex() || changesPrivilege(io);
        io.set(frame, roundDown(io[switches ? tssStack : int_reg::Rsp], 16) - frame_bytes);
        return NoFault;
    });
}

/**
 * Stock microcode leaves two of its own conditions in the reserved bits 3 and 5 of the saved
 * flags. We do too, so that a guest's memory is the same under both.
 */
RegVal
savedFlags(const Operands &in)
{
    return (readFlags(in) & ~RegVal(ECFBit | EZFBit)) |
           (Gate{in[gateLow]}.stackIndex() ? 0 : ECFBit) | (changesPrivilege(in) ? 0 : EZFBit);
}

void
pushFrame(Program &program, bool has_error_code)
{
    Addr offset = 0;
    const auto push = [&](const char *name, Registers reads, auto value) {
        reads.insert(reads.end(), {frame, codeDescriptor});
        const auto locate = [offset](const Operands &in) {
            return Access{in[frame] + offset, 8,
                          handlerPrivilege(in) < 3 ? requests::system : requests::linear};
        };
        program.store(name, reads, locate,
                      [value](const Operands &in) { return Access::Data{value(in)}; });
        offset += 8;
    };
    const auto copy = [](RegId reg) { return [reg](const Operands &in) { return in[reg]; }; };
    const auto selector = [](RegIndex index) {
        return [index](const Operands &in) { return bits(in.misc(index), 15, 0); };
    };
    if (has_error_code)
        push("error", {stock::errorCode}, copy(stock::errorCode));
    push("rip", {stock::returnAddress}, copy(stock::returnAddress));
    push("cs", {}, selector(misc_reg::Cs));
    push("rflags", withFlags({gateLow}), savedFlags);
    push("rsp", {int_reg::Rsp}, copy(int_reg::Rsp));
    push("ss", {}, selector(misc_reg::Ss));
}

/** Nothing before this changes a register, so a fault during entry can start afresh. */
void
switchMode(Program &program, bool software)
{
    const Registers reads = withFlags({gateLow, codeDescriptor, frame});
    program.commit("switch", reads, withFlags({int_reg::Rsp}), [software](Operands &io) {
        const Gate gate{io[gateLow]};
        const unsigned privilege = handlerPrivilege(io);
        const RegVal cleared = TFBit | NTBit | RFBit | (gate.type() == interruptGate ? IFBit : 0);
        // Except for `int n`, stock gem5 starts a handler with only the low byte of the flags.
        // Real cores also keep OF, DF and AC, which no handler may rely on.
        writeFlags(io, readFlags(io) & ~cleared & mask(software ? 64 : 8));
        io.set(int_reg::Rsp, io[frame]);
        if (changesPrivilege(io))
            io.setMisc(misc_reg::Ss, privilege);
        loadSegment(io, segment_idx::Cs, (gate.selector() & ~requestedPrivilegeMask) | privilege,
                    io[codeDescriptor]);
        return NoFault;
    });
}

void
deliver(Program &program, bool has_error_code, bool software)
{
    using namespace entry_stage;
    beginStage(program, Flush);
    beginStage(program, Assist);
    beginStage(program, entry_stage::Gate);
    readGate(program, software);
    beginStage(program, Segment);
    readCodeSegment(program);
    beginStage(program, Stack);
    chooseStack(program, has_error_code ? 48 : 40);
    beginStage(program, Frame);
    pushFrame(program, has_error_code);
    beginStage(program, Mode);
    switchMode(program, software);
    beginStage(program, Redirect);
    program.redirect({gateLow, gateHigh}, [](const Operands &in) {
        return in[gateHigh] << 32 | bits(in[gateLow], 63, 48) << 16 | bits(in[gateLow], 15, 0);
    });
}

} // namespace

void
event(Program &program, bool has_error_code)
{
    program.enterStage(entry_stage::Flush, entry_stage::names[entry_stage::Flush]);
    program.compute("begin", {stock::vector}, {kind}, [](Operands &io) {
        setKind(io, isInterruptVector(io[stock::vector]));
        return NoFault;
    });
    deliver(program, has_error_code, false);
}

void
softwareInterrupt(Program &program)
{
    const uint8_t vector = softwareVector(program.encoding);
    program.enterStage(entry_stage::Flush, entry_stage::names[entry_stage::Flush]);
    const Registers writes = {kind, stock::vector, stock::returnAddress};
    program.compute("begin", {}, writes, [vector](Operands &io) {
        setKind(io, false);
        io.set(stock::vector, vector);
        io.set(stock::returnAddress, io.pc().npc() - io.misc(misc_reg::CsEffBase));
        return NoFault;
    });
    deliver(program, false, true);
}

} // namespace gem5::faultfloor::programs
