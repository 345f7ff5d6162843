#ifndef FAULTFLOOR_GEM5_METER_OBSERVER_HH
#define FAULTFLOOR_GEM5_METER_OBSERVER_HH

#include "cpu/base.hh"
#include "cpu/thread_context.hh"

namespace gem5::faultfloor
{

/** What the MMU tells a CPU that measures itself. */
class Observer
{
  public:
    /** Null for a CPU that does not. */
    static Observer *
    of(ThreadContext &thread)
    {
        return dynamic_cast<Observer *>(thread.getCpuPtr());
    }

    virtual ~Observer() = default;

    /** A page fault reached retirement. Finding it took `detection`, from the TLB miss. */
    virtual void pageFaultTaken(Addr address, Cycles detection) = 0;
    /** A walk found a mapping, `cycles` after the TLB miss. */
    virtual void pageWalked(Addr address, Cycles cycles) = 0;
};

} // namespace gem5::faultfloor

#endif
