/** FRED's registers and formats, and those of its instructions that need none of its state. */
#ifndef FAULTFLOOR_GEM5_MECHANISMS_FRED_ARCHITECTURE_HH
#define FAULTFLOOR_GEM5_MECHANISMS_FRED_ARCHITECTURE_HH

#include "base/bitunion.hh"
#include "gem5/microcode/program.hh"

namespace gem5::faultfloor::fred
{

inline constexpr RegVal cr4Fred = 1ULL << 32;
inline constexpr uint32_t msrRsp0 = 0x1CC, msrStackLevels = 0x1D0, msrSsp1 = 0x1D1,
                          msrConfig = 0x1D4;
inline constexpr RegVal levelMask = 3, redZoneMask = 0x1C0, reservedConfig = 0x834;
inline constexpr Addr frameBytes = 64, kernelEntryOffset = 256;
inline constexpr unsigned nmiVector = 2, doubleFaultVector = 8;

enum EventType : RegVal
{
    External = 0,
    Nmi = 2,
    Exception = 3,
    SoftwareInterrupt = 4,
    PrivilegedSoftwareException = 5,
    SoftwareException = 6,
    /** The vector is 1 for `syscall` and 2 for `sysenter`. */
    SystemCall = 7
};

/** The frame's word for SS, which also describes the event. */
BitUnion64(AugmentedSs)
    Bitfield<15, 0> selector;
    Bitfield<17> software;
    Bitfield<18> nmi;
    Bitfield<31, 19> reserved;
    Bitfield<39, 32> vector;
    Bitfield<51, 48> type;
    Bitfield<57> longMode;
    Bitfield<58> nested;
    Bitfield<63, 60> length;
EndBitUnion(AugmentedSs)

/** As a move to GS, except that the base goes where the next return to user mode takes it. */
void loadKernelGs(Program &program, statistics::Scalar &count);
/** `wrmsr`, which refuses a bad value for one of FRED's registers. */
void writeMsr(Program &program, const StaticInst &original);

} // namespace gem5::faultfloor::fred

#endif
