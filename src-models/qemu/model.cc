#include "qemu/model.hh"

#include "qemu/recent_lines.hh"
#include "qemu/sampler.hh"

namespace faultfloor::qemu
{

namespace
{

const Access *
endOf(const Access *access, const Block &block, const Instruction &instruction)
{
    while (access->offset() < instruction.next() - block.pc)
        access++;
    return access;
}

/** A program's own handler may take the kernel's events, so its event is kept apart from those. */
uint64_t
owner(uint64_t task, bool stays_in_user_mode)
{
    return task + stays_in_user_mode;
}

} // namespace

Model::Model(const Settings &settings, const Linux &guest, Mechanisms &mechanisms, Uncore &uncore,
             Profile &profile)
    : core(settings, guest, uncore), guest(guest), mechanisms(mechanisms),
      meter(settings, profile, guest.number), microcode(settings, guest, core),
      user(guest.cpu->isInUserMode()), task(guest.task())
{
    if (!mechanisms.fetchWatchers.empty())
        core.lineFetched = [&watchers = mechanisms.fetchWatchers](Address line) {
            for (const auto &fetched : watchers)
                fetched(line);
        };
}

void
Model::settle()
{
    if (!meter.crossing())
        meter.retired(core.now(), std::exchange(unsettled, 0), user);
}

void
Model::resetFigures()
{
    settle();
    meter.reset(core.now());
    mechanisms.resetFigures();
    core.counters = {};
}

Figures
Model::figures()
{
    settle();
    Figures figures = meter.figures();
    for (size_t which = 0; which < counter::Count; which++)
        figures[std::string("counters::") + counter::names[which]] = core.counters[which];
    mechanisms.addFigures(figures);
    return figures;
}

Pacer::Tally
Model::tally()
{
    settle();
    return meter.tally();
}

void
Model::callSampler()
{
    // A crossing's time is not known until it is over.
    if (!waiting)
        untilSampler = sampler->advance();
}

void
Model::refetchAfterOldest()
{
    microcode.compute(reg::None, reg::Sink, Uop::AtHead);
    microcode.redirect();
}

void
Model::sleep(Cycle cycles)
{
    settle();
    core.sleep(cycles);
    meter.slept(core.now(), cycles);
}

void
Model::spin(Cycle cycles)
{
    settle();
    core.sleep(cycles);
    meter.spun(core.now(), cycles, user);
}

void
Model::endWaiting()
{
    const Cycle at = core.now();
    if (meter.crossing())
        meter.endCrossing(at, std::exchange(core.mmu.retryCycles, 0));
    if (openPriced)
        meter.priced(openPriced->first, at - openPriced->second);
    openPriced.reset();
    waiting = core.mmu.retrying = false;
}

inline void
Model::reach(const Block &block)
{
    if (block.piece.role == Functions::Role::SwitchesTask && guest.task() != task)
        meter.switchTask(std::exchange(task, guest.task()), guest.task());
    if (block.backing != Backing::Anonymous && faults)
        faults->saw(block.backing);
    meter.stack.run(block.piece);
}

void
Model::prefetch(const Block &block)
{
    const auto value = [this](uint8_t index) {
        return index ? guest.cpu->read(Cpu::Register(index - reg::General)) : 0;
    };
    for (const Block::Prefetch &each : block.prefetches) {
        const Address sum = value(each.base) + value(each.index) * each.scale + each.displacement;
        const Address address = guest.memory.bits == 64 ? sum : uint32_t(sum);
        if (guest.find(address))
            core.prefetch(each, address);
    }
}

void
Model::arriveAndRun(const Block &block, const Access *accesses, const Address &target)
{
    settle();
    reach(block);
    runOn(block, accesses, target);
}

void
Model::firstRetired(const Block *block)
{
    const bool retries = meter.retries();
    endWaiting();
    if (faults && retries)
        faults->resumed(meter.accounted());
    if (block)
        reach(*block);
}

std::pair<Cycle, Cycle>
Model::detect(const Event &event)
{
    if (event.instruction)
        core.fetch(*event.instruction);
    const Cycle issued = core.nextIssue(event.access ? *event.access : Uop());
    if (event.vector != pageFaultVector)
        return {issued, issued};
    return {issued, core.mmu.failingWalk(event.address, issued, event.code & Event::fetchBit)};
}

void
Model::enter(const Event &event, Address handler, const Program &program)
{
    settle();
    // A priced instruction that an event follows at once has no time of its own.
    openPriced.reset();
    endWaiting();
    stringPc = 0;
    if (sampler && event.vector == pageFaultVector)
        sampler->faulting();

    const bool from_user = event.saved.isUser(), is_page_fault = event.vector == pageFaultVector;
    Route route(microcode, mechanisms, true,
                {!event.software && isInterruptVector(event.vector), !from_user, event.software});
    route.vector = event.vector;
    route.hasErrorCode = event.hasErrorCode();
    route.errorCode = event.code;
    route.address = is_page_fault ? event.address : 0;
    route.context = event.saved;
    route.handler = handler;
    route.frame = event.frame;
    // In 32-bit mode the old stack is saved only when it is left.
    route.frameWords = (microcode.word == 8 || from_user ? 5 : 3) + event.hasErrorCode();

    Cycle detection = 0;
    if (event.software) {
        microcode.begin();
    } else {
        const auto [issued, known] = detect(event);
        detection = known - issued;
        for (const auto &mechanism : mechanisms.all)
            if (is_page_fault)
                mechanism->faultKnownFor(
                    event.access ? core.oldestAt(known) - known - Core::commitCycles : 0);
        core.trap(known);
        microcode.compute();
    }
    program(route);

    const Meter::Crossing &crossing = route.finish();
    if (faults && is_page_fault)
        faults->taken(crossing.start, event);
    user = guest.isUser(route.handler);
    meter.entered(crossing, event.vector, owner(guest.task(), user), detection);
    waiting = true;
}

Cycle
Model::replay(const Event &fault)
{
    const Cycle known = detect(fault).second;
    core.trap(known);
    core.refetch();
    stringPc = 0;
    return core.oldestAt(known);
}

void
Model::returnTo(const Context &wanted, Address from, Address next, const Program &program)
{
    meter.retired(core.now(), 1, user);
    Route route(microcode, mechanisms, false, {false, wanted.isUser() == user});
    // A mechanism's own return works out its target as it goes.
    const Context &to = route.context = wanted;
    route.address = from;
    route.next = next;
    route.frameWords = microcode.word == 8 || to.isUser() != user ? 5 : 3;
    program(route);
    // An `iret` to the next instruction only serializes, and a program's own ends no handler.
    const bool own_handler = user && next == 0;
    meter.returned(route.finish(), owner(guest.task(), own_handler), !to.isUser(),
                   own_handler || (!user && to.pc != next));
    core.mmu.retrying = meter.retries();
    user = to.isUser();
    waiting = true;
}

void
Model::leave(const Event &undefined, const Context &to, const Program &program)
{
    settle();
    if (undefined.instruction)
        core.fetch(*undefined.instruction);
    firstRetired(nullptr);
    returnTo(to, undefined.saved.pc, 0, program);
}

void
Model::runPriced(const Block *block, priced::Index which, const std::function<void()> &program)
{
    const Cycle start = core.now();
    if (openPriced)
        firstRetired(block);
    program();
    firstRetired(block);
    meter.retired(core.now(), 1, user);
    openPriced = {which, start};
    waiting = true;
}

void
Model::perform(const Event &undefined, const std::function<void(Microcode &)> &program,
               std::optional<priced::Index> as)
{
    settle();
    if (undefined.instruction)
        core.fetch(*undefined.instruction);
    if (as)
        return runPriced(nullptr, *as, [&] { program(microcode); });
    program(microcode);
    if (waiting)
        firstRetired(nullptr);
    unsettled++;
}

bool
Model::repeat(const Execution &execution, const Instruction &instruction, const Access *&access)
{
    const bool fast = instruction.kind == Instruction::FastString;
    const Access *const end = endOf(access, execution.block, instruction);
    if (std::exchange(stringPc, instruction.pc) != instruction.pc) {
        stringStore = 0;
        const auto takes = [&](const auto &mechanism) {
            return mechanism->timeString(microcode, instruction, end[-1].address);
        };
        stringTaken = fast && access != end &&
                      std::any_of(mechanisms.all.begin(), mechanisms.all.end(), takes);
        if (fast && !stringTaken)
            microcode.startString();
    }

    // QEMU's last pass only finds that the count is 0.
    if (access != end && !stringTaken) {
        const Address store = end[-1].address, before = std::exchange(stringStore, store);
        if (!fast || store < before || (store ^ before) >> lineShift)
            core.run(execution.block, instruction, access);
    }
    access = end;
    if (execution.target == instruction.pc)
        return false;
    // Fetch assumed that the loop goes on.
    core.mispredict();
    core.run(Uop());
    stringPc = 0;
    return true;
}

void
Model::continueString(const Block &block, Address from, Address to, uint64_t elements)
{
    const Instruction &instruction = block.instructions[0];
    const Address element = instruction.element, end = to + elements * element;
    const bool fast = instruction.kind == Instruction::FastString;
    for (Address store = to; store < end && !stringTaken;) {
        if (!fast || (store ^ stringStore) >> lineShift) {
            const Access accesses[] = {{from + (store - to), 0}, {store, 1}, {0, Access::endKey}};
            const Access *access = accesses + !instruction.copies;
            core.run(block, instruction, access);
        }
        stringStore = store;
        const Address rest_of_line = lineBytes - store % lineBytes;
        store += fast ? (rest_of_line + element - 1) & -element : element;
    }
}

void
Model::runMicrocode(const Execution &execution, const Instruction &instruction, const Access *first,
                    const Access *end, Address target)
{
    const bool is_priced = instruction.kind == Instruction::Priced;
    const bool returns = instruction.marked && !user &&
                         (is_priced ? instruction.priced == priced::Sysret
                                    : instruction.kind == Instruction::FarReturn);
    if (is_priced && !returns) {
        const priced::Index which = instruction.priced;
        runPriced(&execution.block, which, [&] {
            Route route(microcode, mechanisms, true, {false, false, true});
            const auto times = [&](const auto &each) { return each->timeSystemCall(route); };
            if (which != priced::Syscall ||
                std::none_of(mechanisms.all.begin(), mechanisms.all.end(), times))
                microcode.priced(which);
        });
        for (const auto &mechanism : mechanisms.all)
            if (which == priced::Cr3Write)
                mechanism->cr3Written();
        if (sampler && (which == priced::Cr3Write || which == priced::Invlpg))
            recentLines.clear();
        if (which == priced::Syscall) {
            meter.calledSystem(guest.task());
            meter.stack.enter();
        } else if (which == priced::Sysret) {
            meter.stack.leave();
        }
        user = which == priced::Sysret || (user && which != priced::Syscall);
        return;
    }

    // With no instruction between two crossings, the cut is the first one's last micro-op.
    firstRetired(&execution.block);
    if (returns) {
        const Cycle start = core.now();
        returnTo(
            {target, Linux::userBase, 0, 0, 0}, instruction.pc, instruction.next(),
            [&](Route &route) { is_priced ? route.sysret() : route.farReturn(first->address); });
        if (is_priced)
            openPriced = {priced::Sysret, start};
    } else if (instruction.kind == Instruction::Iret) {
        if (first == end)
            throw std::runtime_error("this QEMU does not report the accesses of iret");
        // If an event followed at once, its frame may lie here, and then says the same.
        returnTo(guest.contextAt(first->address), instruction.pc, instruction.next(),
                 [first](Route &route) {
                     route.frame = first->address;
                     route.iret();
                 });
    } else if (instruction.kind == Instruction::SoftwareInterrupt) {
        meter.retired(core.now(), 1, user);
    } else {
        if (first != end)
            microcode.far(instruction, first, end, user, guest.isUser(target));
        meter.retired(core.now(), 1, user);
        user = guest.isUser(target);
    }
    waiting = true;
}

void
Model::execute(const Execution &execution)
{
    const Block &block = execution.block;
    if (execution.first == execution.end)
        return;
    // A crossing belongs to the function that it left, and ends with this block's first retirement.
    settle();
    user = guest.isUser(block.pc);
    if (!meter.crossing())
        reach(block);
    const Access *access = execution.accesses;
    for (unsigned index = execution.first; index < execution.end; index++) {
        const Instruction &instruction = block.instructions[index];
        const Address target = index + 1 < execution.end ? instruction.next() : execution.target;
        core.fetch(instruction);
        if (instruction.kind > Instruction::FastString) {
            settle();
            const Access *const first = std::exchange(access, endOf(access, block, instruction));
            runMicrocode(execution, instruction, first, access, target);
            continue;
        }
        if (instruction.kind > Instruction::Return) {
            const bool over = repeat(execution, instruction, access);
            if (waiting)
                firstRetired(&block);
            unsettled += over;
            continue;
        }
        core.run(block, instruction, access);
        // The trampoline after a return by `sysret` is still part of that return.
        const bool in_return = instruction.marked && user && meter.crossing();
        if (waiting && !in_return)
            firstRetired(&block);
        unsettled++;
        if (in_return)
            meter.countInReturn(core.now());
        if (in_return && instruction.kind != Instruction::Plain)
            core.branch(instruction, target);
        else if (instruction.kind != Instruction::Halt)
            follow(instruction, target);
    }
    if (execution.end == block.size)
        prefetch(block);
    if (block.last.writesCr0)
        core.caches.fills = !guest.cpu->disablesCaches();
    pass(execution.end - execution.first);
}

} // namespace faultfloor::qemu
