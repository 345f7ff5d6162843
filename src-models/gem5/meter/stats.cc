#include "gem5/meter/stats.hh"

namespace gem5::faultfloor
{

namespace units = statistics::units;

Durations::Durations(statistics::Group *parent, const char *name)
    : statistics::Group(parent, name), ADD_STAT(count, units::Count::get(), "Times it finished"),
      ADD_STAT(cycles, units::Cycle::get(), "Cycles that those took"),
      ADD_STAT(distribution, units::Cycle::get(), "Cycles that each took")
{
    count.flags(statistics::nozero);
    cycles.flags(statistics::nozero);
    distribution.init(32).flags(statistics::nozero);
}

void
Durations::sample(uint64_t taken)
{
    ++count;
    cycles += taken;
    distribution.sample(taken);
}

VectorStats::VectorStats(statistics::Group *parent, unsigned vector)
    : statistics::Group(parent, csprintf("vector%d", vector).c_str()),
      entry(this, "entry", entry_stage::names), handler(this, "handler"),
      iret(this, "return", return_stage::names),
      ADD_STAT(handlerInstructions, units::Count::get(), "Instructions that the handlers retired")
{
    handlerInstructions.flags(statistics::nozero);
}

} // namespace gem5::faultfloor
