#ifndef FAULTFLOOR_GEM5_PARAMS_HH
#define FAULTFLOOR_GEM5_PARAMS_HH

#include <string>
#include <vector>

#include "cost/stages.hh"

namespace gem5
{
class SimObject;
}

namespace gem5::faultfloor
{

using namespace ::faultfloor;

/** The parameters of one of our SimObjects: those of its stock base, and our settings. */
template <class StockParams>
struct Configured : StockParams
{
    std::vector<std::string> settings;
    /** The core's Mechanisms, for the objects that consult them. */
    SimObject *mechanisms = nullptr;
};

} // namespace gem5::faultfloor

#endif
