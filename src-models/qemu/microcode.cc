#include "qemu/microcode.hh"

namespace faultfloor::qemu
{

namespace
{

/** Every micro-op reads the token, so that nothing runs in the shadow of a stage's cost. */
constexpr uint8_t token = reg::Temporary + 3;
/** Of Linux's global descriptor table, in either word size. */
constexpr Address tableBytes = 256;

} // namespace

Microcode::Microcode(const Settings &settings, const Linux &guest, Core &core)
    : guest(guest), core(core), word(guest.memory.bits / 8), stringCost(settings, "strings")
{
    for (size_t stage = 0; stage < entry_stage::Count; stage++)
        entryCosts.push_back(Cost::ofStage(settings, "entry", entry_stage::names, stage));
    for (size_t stage = 0; stage < return_stage::Count; stage++)
        returnCosts.push_back(Cost::ofStage(settings, "return", return_stage::names, stage));
    for (const char *name : priced::names)
        pricedCosts.emplace_back(settings, name);
}

void
Microcode::begin()
{
    // Microcode sees only the flags that have retired.
    compute(reg::None, reg::Sink, core.systemFlagsPending() ? Uop::SerializeBefore : 0);
}

void
Microcode::compute(uint8_t from, uint8_t to, uint16_t order)
{
    core.run({Unit::Alu, order, {token, from}, {to, reg::Sink}});
}

void
Microcode::access(Unit unit, Address address, uint8_t from, uint8_t to, uint16_t order)
{
    accessBytes(unit, address, word, from, to, order);
}

void
Microcode::accessBytes(Unit unit, Address address, unsigned bytes, uint8_t from, uint8_t to,
                       uint16_t order)
{
    const Access access = {address, unit == Unit::Store};
    core.run({unit, order, {token, from}, {to, reg::Sink}, bytes}, &access);
}

void
Microcode::charge(const Cost &cost, CrossingKind kind, Cycle hidden)
{
    if (cost.serialize)
        compute(reg::None, reg::Sink, Uop::SerializeBefore);
    if (cost.addsCycles())
        stall(cost.cycles(kind) - hidden);
    for (unsigned i = 0; i < cost.uops; i++)
        compute(reg::None, token, i == 0 && !cost.addsCycles() ? Uop::AtHead : 0);
}

void
Microcode::stall(Cycle cycles)
{
    core.stall(cycles, token);
}

void
Microcode::await(Address address, uint8_t from)
{
    if (guest.find(address))
        access(Unit::Load, address, from, token);
}

void
Microcode::shortcut(bool succeeds, uint8_t from, const hardware::Tally *tally,
                    const std::function<void()> &usual, const std::function<void()> &instead,
                    uint16_t order)
{
    compute(from, succeeds && order ? value : uint8_t(reg::Sink), order);
    if (tally)
        ++(succeeds ? tally->hits : tally->misses);
    if (!succeeds) {
        core.mispredict();
        usual();
    } else if (instead) {
        instead();
    }
    compute();
}

void
Microcode::redirect(uint16_t order)
{
    compute(reg::None, reg::Sink, order);
    core.squash();
}

void
Microcode::farReturn(Address frame, unsigned bytes, bool same_privilege,
                     const std::function<void(unsigned)> &starts)
{
    using namespace return_stage;
    accessBytes(Unit::Load, frame + bytes, bytes, reg::StackPointer, value);
    for (const unsigned stage : {Frame, Segment, Mode, Redirect}) {
        starts(stage);
        charge(returnCosts[stage].ofFarReturn(stage), {false, same_privilege});
        if (stage == Frame) {
            accessBytes(Unit::Load, frame, bytes, reg::StackPointer, value);
        } else if (stage == Segment) {
            access(Unit::Load, guest.gdt, value, value);
            compute(value, reg::Sink);
        } else if (stage == Mode) {
            compute(value, reg::StackPointer, Uop::AtHead);
        }
    }
    redirect();
}

void
Microcode::passGate(CrossingKind kind)
{
    using namespace entry_stage;
    // The microcode expects a code segment.
    core.mispredict();
    charge(entryCosts[Gate], kind);
    access(Unit::Load, guest.gdt, value, value);
    compute(value, reg::Sink);
    if (kind.samePrivilege)
        return;
    charge(entryCosts[Stack], kind);
    access(Unit::Load, guest.tss, value, value);
    charge(entryCosts[Mode], kind);
}

void
Microcode::far(const Instruction &instruction, const Access *first, const Access *end,
               bool from_user, bool to_user)
{
    using namespace entry_stage;
    begin();
    if (instruction.kind == Instruction::FarReturn)
        return farReturn(first->address, instruction.farBytes, from_user == to_user);

    const CrossingKind kind = {false, !from_user, true};
    accessBytes(Unit::Load, first->address, instruction.farBytes, reg::None, value);
    access(Unit::Load, guest.gdt, value, value);
    compute(value, value);
    // Only a gate makes it read a second descriptor.
    const auto in_table = [&](const Access &each) { return each.address - guest.gdt < tableBytes; };
    const Access *named = std::find_if(first, end, in_table);
    const bool has_gate = std::any_of(named, end, [&](const Access &each) {
        return in_table(each) && each.address / 8 != named->address / 8;
    });
    if (has_gate)
        passGate(kind);
    charge(entryCosts[Segment], kind);
    compute(value, value);
    if (instruction.kind == Instruction::FarCall) {
        const unsigned pushed = has_gate ? word : instruction.farBytes;
        charge(entryCosts[Frame], kind);
        for (const Access *each = first; each != end; each++)
            if (each->stores())
                accessBytes(Unit::Store, each->address, pushed, value, reg::Sink);
    }
    compute(value, reg::StackPointer, Uop::AtHead);
    charge(entryCosts[Redirect], kind);
    redirect();
}

void
Microcode::priced(priced::Index which)
{
    const bool refetches = which != priced::Swapgs && which != priced::Verw;
    begin();
    charge(pricedCosts[which]);
    compute(reg::None, reg::Sink,
            refetches               ? Uop::AtHead
            : which == priced::Verw ? Uop::Serializing
                                    : 0);
    if (which == priced::Cr3Write)
        core.mmu.cr3Written();
    else if (which == priced::Invlpg)
        core.mmu.pageInvalidated();
    if (refetches)
        redirect();
}

void
Microcode::startString()
{
    compute(reg::None, reg::Sink);
    charge(stringCost);
    compute(reg::General + 7, reg::General + 7);
}

} // namespace faultfloor::qemu
