#ifndef FAULTFLOOR_GEM5_METER_STATS_HH
#define FAULTFLOOR_GEM5_METER_STATS_HH

#include "base/statistics.hh"
#include "gem5/params.hh"

namespace gem5::faultfloor
{

/** How often something finished and how long it took. Prints nothing while it is empty. */
struct Durations : statistics::Group
{
    Durations(statistics::Group *parent, const char *name);

    void sample(uint64_t taken);

    statistics::Scalar count;
    statistics::Scalar cycles;
    statistics::Histogram distribution;
};

/** The durations of entry or return, and their division into stages. */
struct StagedDurations : Durations
{
    template <size_t Stages>
    StagedDurations(statistics::Group *parent, const char *name,
                    const std::array<const char *, Stages> &stage_names)
        : Durations(parent, name),
          ADD_STAT(stages, statistics::units::Cycle::get(), "Cycles in each stage"),
          ADD_STAT(kinds, statistics::units::Count::get(), "Times that each price applied"),
          ADD_STAT(waived, statistics::units::Count::get(),
                   "Times that a mechanism spared each stage its cost")
    {
        kinds.init(CrossingKind::names.size()).flags(statistics::nozero);
        for (size_t i = 0; i < CrossingKind::names.size(); i++)
            kinds.subname(i, CrossingKind::names[i]);
        for (statistics::Vector *by_stage : {&stages, &waived}) {
            by_stage->init(Stages).flags(statistics::nozero);
            for (size_t i = 0; i < Stages; i++)
                by_stage->subname(i, stage_names[i]);
        }
    }

    statistics::Vector stages, kinds, waived;
};

struct VectorStats : statistics::Group
{
    VectorStats(statistics::Group *parent, unsigned vector);

    StagedDurations entry;
    Durations handler;
    StagedDurations iret;
    statistics::Scalar handlerInstructions;
};

} // namespace gem5::faultfloor

#endif
