#ifndef FAULTFLOOR_GEM5_METER_FOLLOWER_HH
#define FAULTFLOOR_GEM5_METER_FOLLOWER_HH

#include "cost/profile.hh"
#include "cpu/thread_context.hh"
#include "gem5/opcodes.hh"

namespace gem5::faultfloor
{

/** Finds the function of each instruction that one core retires. It takes no simulated time. */
class Follower : public CallStack
{
  public:
    /** All cores share it. Without one, no core is followed. */
    static inline std::optional<Profile> profile;

    explicit Follower(ThreadContext &thread)
        : CallStack(*profile, thread.contextId()), thread(thread)
    {}

    /** Before the cycles of `op` are accounted. */
    void reach(const StaticInst &op, Addr pc);
    /** After them, if `op` ends its instruction. */
    void pass(const StaticInst &op);

  private:
    uint64_t keyOfUserPage(Addr page);

    ThreadContext &thread;
    Functions::Piece piece = {};
    /** The addresses from the last one that was looked up to the end of its piece. */
    Addr start = 0, end = 0;
    /** By virtual address, until the kernel runs again. */
    std::unordered_map<Addr, uint64_t> mappedKeys;
    /** By physical address. The pages of the job's files are never freed. */
    std::unordered_map<Addr, uint64_t> frameKeys;
};

} // namespace gem5::faultfloor

#endif
