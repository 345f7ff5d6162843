#ifndef FAULTFLOOR_QEMU_CORE_STORES_HH
#define FAULTFLOOR_QEMU_CORE_STORES_HH

#include <utility>

#include "qemu/core/caches.hh"

namespace faultfloor::qemu
{

/**
 * The store queue. A store asks for its line when it retires, so misses overlap. Stores are written
 * in order, one for each port in a cycle.
 */
class Stores
{
  public:
    Stores(const Settings &settings, const instructions::Table &table, Caches &caches)
        : caches(caches), queue(settings["core.store_queue"]), ports(settings["units.store"]),
          lineCycles(settings["strings.line_cycles"]), storeCycles(settings["qemu.store_cycles"]),
          forwardCycles(table.forwardCycles),
          leastForward(std::min(caches.l1Latency, forwardCycles))
    {}

    /** When the oldest store of a full queue is written. */
    Cycle
    freeAt() const
    {
        return queue.freeAt();
    }

    /** When all so far are in the cache. */
    Cycle
    doneAt() const
    {
        return later(writtenAt, weakDoneAt);
    }

    /** When a load that issues `at` has its data, from a waiting store or from the caches. */
    [[gnu::always_inline]] Cycle
    load(Address physical, Cycle at, Address pc)
    {
        const Recent &store = recent[physical / 4 % recent.size()];
        if ((store.word == physical / 4) & (store.writtenAt > at))
            return later(at + leastForward, store.dataAt + forwardCycles);
        return caches.access(physical, at, false, pc);
    }

    [[gnu::always_inline]] void
    write(Address physical, Cycle data_at, Cycle retired_at, Address pc)
    {
        const Cycle owned = caches.access(physical, retired_at + 1, true, pc) - caches.l1Latency;
        const Cycle at =
            later(later(writtenAt + (inCycle >= ports) + storeCycles, owned + 1), drainedAt);
        inCycle = (inCycle & -uint64_t(at == writtenAt)) + 1;
        leave(physical, data_at, at);
    }

    /** One that later stores need not wait for. */
    void
    writeWeakly(Address physical, Cycle data_at, Cycle retired_at, bool non_temporal)
    {
        Cycle at = later(writtenAt, retired_at + 1);
        const Address line = physical >> lineShift;
        if (non_temporal && std::exchange(streamedLine, line) != line) {
            at = caches.fillBufferFreeAt(at);
            caches.stream(physical, at);
        } else if (!non_temporal) {
            at = caches.fillBufferFreeAt(at);
            const bool whole = physical == line << lineShift;
            weakDoneAt = later(weakDoneAt, whole ? caches.overwrite(physical, at)
                                                 : caches.access(physical, at, true, 0));
            drainedAt = later(drainedAt, weakDoneAt);
        }
        leave(physical, data_at, at + (non_temporal ? 1 : lineCycles) + storeCycles);
    }

    void
    buffer(Address physical, Cycle data_at, Cycle retired_at)
    {
        const Cycle at = later(writtenAt, retired_at + 1);
        drainedAt = later(drainedAt, caches.access(physical, at, true, 0));
        leave(physical, data_at, at + lineCycles + storeCycles);
    }

    /** One whose address is not known. */
    void
    writeNowhere(Cycle retired_at)
    {
        leave(0, 0, later(writtenAt, retired_at + 1));
    }

  private:
    struct Recent
    {
        /** Its address, in units of four bytes. */
        Address word;
        Cycle dataAt, writtenAt;
    };

    void
    leave(Address physical, Cycle data_at, Cycle at)
    {
        queue.holdUntil(writtenAt = at);
        recent[physical / 4 % recent.size()] = {physical / 4, data_at, at};
    }

    Caches &caches;
    Queue queue;
    const uint64_t ports;
    const Cycle lineCycles, storeCycles, forwardCycles, leastForward;
    /** An ordinary store waits until `drainedAt`, for the weak and the buffered ones. */
    Cycle writtenAt = 0, weakDoneAt = 0, drainedAt = 0;
    uint64_t inCycle = 0;
    Address streamedLine = 0;
    std::array<Recent, 256> recent = {};
};

} // namespace faultfloor::qemu

#endif
