#ifndef FAULTFLOOR_QEMU_CORE_SCHEDULER_HH
#define FAULTFLOOR_QEMU_CORE_SCHEDULER_HH

#include <algorithm>
#include <utility>

#include "qemu/instruction.hh"

namespace faultfloor::qemu
{

/** The scheduler's entries and the execution ports, which are both taken out of order. */
class Scheduler
{
  public:
    explicit Scheduler(const Settings &settings)
        : size(settings["core.scheduler_entries"]), issueWidth(settings["core.issue_width"]),
          units{settings["units.int_alu"], settings["units.int_multiply"], settings["units.fp"],
                settings["units.simd"],    settings["units.load"],         settings["units.store"]}
    {}

    /** The first cycle from `at` in which an entry is free. Calls come in order of time. */
    Cycle
    enter(Cycle at)
    {
        // `occupied` is an upper bound, and is made exact only when it would matter.
        if (occupied >= size || at - sweptTo >= horizon / 2) {
            while (occupied && (sweptTo < at || occupied >= size))
                occupied -= std::exchange(leaving[++sweptTo % horizon], 0);
            at = sweptTo = std::max(at, sweptTo);
        }
        occupied++;
        return at;
    }

    /** Frees the entry that was taken last. */
    void
    leave(Cycle at)
    {
        leaving[std::min(at, sweptTo + horizon - 1) % horizon]++;
    }

    /** Takes a port in the first cycle from `at` that has one. */
    Cycle
    issue(Unit unit, Cycle at)
    {
        // A cycle's word holds its number, a total, and four bits for each kind of unit.
        const unsigned field = 4 * unsigned(unit);
        for (;; at++) {
            uint64_t &word = ports[at % horizon];
            const uint64_t used = word >> 32 == uint32_t(at) ? word : at << 32;
            if ((used >> field & 15) < units[size_t(unit)] && (used >> 28 & 15) < issueWidth) {
                word = used + (1 << field) + (1 << 28);
                return at;
            }
        }
    }

  private:
    /** Further ahead than this, micro-ops wait for memory and not for each other. */
    static constexpr Cycle horizon = 1024;

    const uint64_t size, issueWidth;
    const std::array<uint64_t, size_t(Unit::Count)> units;
    uint64_t occupied = 0;
    Cycle sweptTo = 0;
    std::array<uint16_t, horizon> leaving = {};
    std::array<uint64_t, horizon> ports = {};
};

} // namespace faultfloor::qemu

#endif
