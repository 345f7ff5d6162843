#ifndef FAULTFLOOR_GEM5_MEMORY_PAGE_WALK_HH
#define FAULTFLOOR_GEM5_MEMORY_PAGE_WALK_HH

#include <array>
#include <optional>

#include "arch/generic/mmu.hh"
#include "gem5/memory/translation_cache.hh"
#include "mem/packet.hh"

namespace gem5::faultfloor
{

/** An access, and the control state that decides whether it is allowed. */
struct Attempt
{
    Addr address;
    BaseMMU::Mode mode;
    bool user;
    Addr rootTable;
    unsigned pcid;
    bool writeProtect, noExecute, globalPages, smep;

    bool allowedBy(const Mapping &mapping) const;
    /** The error code of a page fault. */
    uint32_t errorCode(bool present, bool reserved_bit) const;
};

/** The caches of PML4, PDPT and page-directory entries, from the root down. */
using StructureCaches = std::array<TranslationCache *, 3>;

/** One four-level walk, as a series of memory accesses. It knows nothing of time. */
class PageWalk
{
  public:
    enum class Outcome
    {
        Mapped,
        Faulted,
        /** The write is allowed, but the page is clean and the walk may not change that. */
        NeedsDirtyBit
    };

    struct Rules
    {
        bool setsAccessedAndDirty;
        bool mayDirty;
    };

    /** Starts below the deepest level that `caches` know. */
    PageWalk(const Attempt &attempt, const StructureCaches &caches, Rules rules);

    /** The next access: a read of an entry, or a locked update of its flags. */
    PacketPtr makePacket(RequestorID requestor) const;
    /** Takes the entry as that access found it. */
    void receive(uint64_t entry);

    /** Empty until the walk has ended. */
    std::optional<Outcome> outcome;
    Mapping mapping;
    uint32_t errorCode = 0;

  private:
    void fail(bool present, bool reserved_bit);

    const Attempt attempt;
    const StructureCaches caches;
    const Rules rules;
    /** 0 is the root. `mapping` leads to this level's table. */
    unsigned level = 0;
    uint64_t seen = 0, flagsToSet = 0;
};

} // namespace gem5::faultfloor

#endif
