/* mechanism
summary = """
The page walker maps a fresh anonymous page from a pool that the kernel fills, with no exception
"""
source = "After Tirumalasetty et al., arXiv 2112.14013. The loans and the registers are our own."
asks_of_os = """
Fill each core's ring of cleared pages, mark the empty entries that the walker may fill, and
book its pages before it looks at them. Our kernel code does so."""
checks = """
Only entries that the kernel marked, never for a fetch. The kernel supplies each whole new
entry, whose rights are then checked as usual."""
transient = """
Only the read of the mark. The access replays once it is the oldest, and only then takes a page.
"""
qemu = "executed"
guest_visible = true
kernel_symbols = ["ff_refill"]
kernel_arguments = "faultfloor.pool={entries} faultfloor.loan={loan_pages}"
conflicts = ["kernel.large_page_kib", "kernel.prefault_pages", "kernel.clearing"]
reports = ["pool_loans"]
# Five registers, and the page and kind of the access that may fill.
bits = 210

[kernel_work]
refill = ["ff_refill"]
bookkeeping = ["ff_lend", "ff_book", "ff_recall_table", "ff_recall_area", "ff_recall_all"]

[parameters.entries]
default = 64
min = 1
max = 512
unit = "pages"
meaning = "Each core's pool. It lies in memory, and keeps 4 KiB from other use for each."

[parameters.loan_pages]
default = 64
min = 1
max = 511
unit = "pages"
meaning = "The most entries that the kernel marks after one fault. It starts with 8, and doubles."
*/
#include "cost/page_pool.hh"
#include "cpu/base.hh"
#include "gem5/mechanism.hh"

namespace gem5::faultfloor
{

namespace
{

/** cost/page_pool.hh has the registers and the rules. */
class HwMinorFault : public Mechanism, public Filler
{
  public:
    explicit HwMinorFault(const Place &place) : Mechanism(place)
    {
        addCpuidBits(PagePool::first, 0, 1, PagePool::first);
    }

    bool
    enabled() const override
    {
        return pool.enabled();
    }

    Filler *
    filler() override
    {
        return this;
    }

    bool
    accepts(const Attempt &attempt, uint64_t entry) const override
    {
        return attempt.mode != BaseMMU::Execute &&
               pool.canFill(entry, attempt.mode == BaseMMU::Write);
    }

    void
    replaying() override
    {
        replayedAt = now();
    }

    std::optional<Addr>
    source(const Attempt &attempt) const override
    {
        if (attempt.mode != BaseMMU::Write)
            return std::nullopt;
        return pool.nextSlot();
    }

    uint64_t
    newEntry(const Attempt &attempt, uint64_t entry, uint64_t word) const override
    {
        return PagePool::filled(entry, attempt.mode == BaseMMU::Write ? word : pool.zeroPage,
                                attempt.noExecute);
    }

    void
    filled(const Attempt &attempt) override
    {
        const bool write = attempt.mode == BaseMMU::Write;
        pool.taken += write;
        ++(write ? pages : zeroPages);
        if (replayedAt)
            walkerCycles += now() - *std::exchange(replayedAt, std::nullopt);
    }

    void
    faulted(const Attempt &attempt, uint64_t entry) override
    {
        emptyPool += PagePool::isMarked(entry) && attempt.mode == BaseMMU::Write;
    }

  private:
    Cycles
    now() const
    {
        return thread().getCpuPtr()->curCycle();
    }

    PagePool pool{[this](uint32_t number) -> RegVal & { return addMsr(number); }};
    std::optional<Cycles> replayedAt;

    statistics::Scalar pages{this, "pages", "Pages that it took from the pool"};
    statistics::Scalar zeroPages{this, "zero_pages", "Reads that it gave the zero page"};
    statistics::Scalar emptyPool{this, "empty_pool", "Faults because the pool was empty"};
    statistics::Scalar walkerCycles{this, "walker_cycles", "From each replay to its new entry"};
};

const Registration<HwMinorFault> registration("hw-minor-fault");

} // namespace

} // namespace gem5::faultfloor
