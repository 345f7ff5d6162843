#ifndef FAULTFLOOR_QEMU_FAULT_LOG_HH
#define FAULTFLOOR_QEMU_FAULT_LOG_HH

#include <fstream>
#include <unordered_map>

#include "qemu/guest/linux.hh"

namespace faultfloor::qemu
{

/**
 * Lists the region's page faults. QEMU reports no access that fails, so a fault's address is that
 * of its retry, and 0 if its instruction is not the next to run.
 */
class FaultLog
{
  public:
    FaultLog(const Linux &guest, Cycle now) : guest(guest), workSince(now)
    {}

    /** `frame` starts with the error code. */
    void
    taken(Cycle start, Address frame)
    {
        const unsigned word = guest.memory.bits / 8;
        pending[guest.task()].push_back({start - std::min(start, workSince), guest.userRoot(),
                                         guest.memory.word(guest.locate(frame + word)),
                                         guest.memory.word(guest.locate(frame))});
        workSince = ~Cycle(0);
    }

    /** The kernel has called a function that serves only such a page. */
    void
    saw(Backing backing)
    {
        if (std::vector<Fault> &faults = pending[guest.task()]; !faults.empty())
            faults.back().backing = std::max(faults.back().backing, backing);
    }

    /** The first instruction after a fault's return has made these accesses, and retired `now`. */
    void
    resumed(Cycle now, const Instruction &instruction, const Access *access, const Access *end)
    {
        constexpr uint64_t write = 2, fetch = 16;
        for (const Fault &fault : pending[guest.task()]) {
            const Access *failed = std::find_if(access, end, [&](const Access &each) {
                return each.store == bool(fault.code & write);
            });
            const Address address = fault.pc != instruction.pc ? 0
                                    : fault.code & fetch       ? instruction.next() - 1
                                    : failed != end            ? failed->address
                                                               : 0;
            out << fault.gap << ' ' << fault.space << ' ' << address << ' ' << fault.code << ' '
                << int(fault.backing) << '\n';
        }
        pending.erase(guest.task());
        workSince = now;
    }

    /** The last line has the work after the last fault, and the size of fault-around. */
    void
    close(Cycle now)
    {
        for (const auto &[task, faults] : pending)
            for (const Fault &fault : faults)
                out << fault.gap << ' ' << fault.space << " 0 " << fault.code << " 0\n";
        out << now - std::min(now, workSince) << ' ' << guest.aroundPages() << '\n';
        out.close();
        if (!out)
            throw std::runtime_error("cannot write the list of faults");
    }

  private:
    struct Fault
    {
        Cycle gap;
        Address space, pc;
        uint64_t code;
        Backing backing = Backing::Anonymous;
    };

    const Linux &guest;
    std::ofstream out{"faults.txt"};
    /** For each task. One instruction may fault several times. */
    std::unordered_map<uint64_t, std::vector<Fault>> pending;
    Cycle workSince;
};

} // namespace faultfloor::qemu

#endif
