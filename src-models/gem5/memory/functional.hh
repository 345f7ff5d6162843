/** Looks at the guest's memory without taking time. gem5's own way is fatal on an absent page. */
#ifndef FAULTFLOOR_GEM5_MEMORY_FUNCTIONAL_HH
#define FAULTFLOOR_GEM5_MEMORY_FUNCTIONAL_HH

#include <optional>

#include "cpu/thread_context.hh"

namespace gem5::faultfloor
{

struct Located
{
    Addr physical;
    bool global;
};

std::optional<Located> locate(ThreadContext &thread, Addr address);

/** False if a page is absent. It misses stores that are still in a core's store queue. */
bool peek(ThreadContext &thread, Addr address, void *into, unsigned size);

} // namespace gem5::faultfloor

#endif
