#include "qemu/route.hh"

#include "qemu/mechanism.hh"

namespace faultfloor::qemu
{

namespace
{

constexpr uint8_t value = Microcode::value;

} // namespace

Route::Route(Microcode &program, Mechanisms &mechanisms, bool entry, CrossingKind kind)
    : program(program), crossing{entry, kind, program.core.now(), program.core.now()},
      mechanisms(mechanisms)
{
    program.core.beginCrossing();
}

void
Route::enterStage(unsigned index)
{
    Core &core = program.core;
    const Cycle taken = core.now() - std::exchange(crossing.end, core.now());
    // The wait for older stores belongs to the code that made them.
    const Cycle waited = std::min(taken, core.storeWait);
    core.storeWait -= waited;
    crossing.start += waited;
    crossing.stages[stage] += taken - waited;
    stage = index;
}

const Meter::Crossing &
Route::finish()
{
    enterStage(stage);
    return crossing;
}

void
Route::wrap(Step step, size_t count, const Emit &usual)
{
    if (!count)
        return usual();
    Mechanism &outer = *mechanisms.all[count - 1];
    const auto inner = [&] { wrap(step, count - 1, usual); };
    if (outer.enabled())
        outer.step(step, *this, std::ref(inner));
    else
        inner();
}

void
Route::step(Step step, const Emit &usual)
{
    enterStage(firstStages[size_t(step)]);
    const Emit *const outer = std::exchange(plainStep, &usual);
    wrap(step, mechanisms.all.size(), usual);
    plainStep = outer;
}

Cycle
Route::hiddenOf(Cycle cycles) const
{
    // The pipeline takes the rest to start and to retire the stall itself.
    const Cycle most = cycles - std::min(cycles, program.core.leastStall);
    return shortened && most ? std::min(most, shortened(most)) : 0;
}

void
Route::pay(const Cost &cost, unsigned index)
{
    enterStage(index);
    if (!priced)
        return;
    program.charge(cost, crossing.kind, hiddenOf(cost.cycles(crossing.kind)));
    crossing.paid |= 1 << index;
}

void
Route::pay(entry_stage::Index index)
{
    pay(program.entryCosts[index], index);
}

void
Route::pay(return_stage::Index index)
{
    pay(program.returnCosts[index], index);
}

void
Route::loadTable(Address address, uint8_t to)
{
    if (instantLoads)
        program.compute(value, to);
    else
        program.access(Unit::Load, address, value, to);
}

void
Route::startMicrocode()
{
    // The decoder sees an instruction coming, so nothing has to be detected and flushed.
    step(Step::Flush, [this] {
        if (!crossing.kind.software)
            pay(entry_stage::Flush);
    });
    step(Step::Assist, [this] { pay(entry_stage::Assist); });
}

void
Route::storeFrame(uint16_t order)
{
    const Address last = frame + program.word * frameWords - 1;
    program.access(Unit::Store, frame, value, reg::Sink, order);
    if ((frame ^ last) >> lineShift)
        program.access(Unit::Store, last >> lineShift << lineShift, value, reg::Sink, order);
}

void
Route::pushFrame()
{
    step(Step::Frame, [this] {
        pay(entry_stage::Frame);
        for (unsigned slot = 0; slot < frameWords; slot++)
            program.access(Unit::Store, frame + program.word * slot, value, reg::Sink);
    });
}

void
Route::switchMode()
{
    step(crossing.entry ? Step::Mode : Step::ReturnMode, [this] {
        crossing.entry ? pay(entry_stage::Mode) : pay(return_stage::Mode);
        program.compute(value, reg::StackPointer, eager ? 0 : Uop::AtHead);
    });
}

void
Route::jump()
{
    step(crossing.entry ? Step::Redirect : Step::ReturnRedirect,
         [this] { crossing.entry ? pay(entry_stage::Redirect) : pay(return_stage::Redirect); });
    program.redirect(eager ? 0 : Uop::AtHead);
}

void
Route::enter()
{
    startMicrocode();
    step(Step::Descriptors, [this] {
        const Linux &guest = program.guest;
        pay(entry_stage::Gate);
        loadTable(guest.idt + 2 * program.word * vector, value);
        program.compute(value);
        pay(entry_stage::Segment);
        loadTable(guest.gdt, value);
        program.compute(value);
        pay(entry_stage::Stack);
        if (!crossing.kind.samePrivilege || guest.hasInterruptStack(vector))
            loadTable(guest.tss, value);
    });
    program.compute(value, value);
    pushFrame();
    switchMode();
    jump();
}

void
Route::popFrame()
{
    // The price depends on the saved CS, so that one load precedes the first stage's cost.
    program.begin();
    program.access(Unit::Load, frame + program.word, reg::StackPointer, value);
    step(Step::ReturnFrame, [this] {
        pay(return_stage::Frame);
        for (unsigned slot = 0; slot < frameWords; slot++)
            if (slot != 1)
                program.access(Unit::Load, frame + program.word * slot, reg::StackPointer, value);
    });
}

void
Route::readReturnDescriptors()
{
    step(Step::ReturnDescriptors, [this] {
        pay(return_stage::Segment);
        if (frameWords > 3)
            loadTable(program.guest.gdt, reg::Sink);
        loadTable(program.guest.gdt, value);
        program.compute(value);
        program.compute(value);
    });
}

void
Route::iret()
{
    popFrame();
    readReturnDescriptors();
    switchMode();
    step(Step::Serialize, [this] { pay(return_stage::Serialize); });
    jump();
}

void
Route::sysret()
{
    program.priced(priced::Sysret);
}

void
Route::farReturn(Address from)
{
    program.begin();
    program.farReturn(from, program.word, false, [this](unsigned index) {
        enterStage(index);
        crossing.paid |= 1 << index;
    });
}

} // namespace faultfloor::qemu
