#ifndef FAULTFLOOR_QEMU_MICROCODE_HH
#define FAULTFLOOR_QEMU_MICROCODE_HH

#include "hardware/routines.hh"
#include "qemu/core/core.hh"

namespace faultfloor::qemu
{

/** The programs of the gem5 extension, as the micro-ops that they send through the core. */
class Microcode
{
  public:
    /** The register that carries what a program has loaded. */
    static constexpr uint8_t value = reg::Temporary + 2;

    Microcode(const Settings &settings, const Linux &guest, Core &core);

    /** The first micro-op of an instruction. */
    void begin();
    void compute(uint8_t from = reg::None, uint8_t to = reg::Sink, uint16_t order = 0);
    void access(Unit unit, Address address, uint8_t from, uint8_t to, uint16_t order = 0);
    /** Emits what `cost` adds, less `hidden` cycles of its stall. */
    void charge(const Cost &cost, CrossingKind kind = {}, Cycle hidden = 0);
    /** These two hold up all later micro-ops. */
    void stall(Cycle cycles);
    void await(Address address, uint8_t from = reg::None);
    /** A test of `from`, and `usual` or `instead` behind it. Fetch expects it to succeed. */
    void shortcut(bool succeeds, uint8_t from, const hardware::Tally *tally,
                  const std::function<void()> &usual,
                  const std::function<void()> &instead = nullptr, uint16_t order = 0);
    void redirect(uint16_t order = Uop::AtHead);

    /** A far jump, call or return, which made the accesses from `first` to before `end`. */
    void far(const Instruction &instruction, const Access *first, const Access *end, bool from_user,
             bool to_user);
    /** `starts` is told of each stage. */
    void farReturn(
        Address frame, unsigned bytes, bool same_privilege,
        const std::function<void(unsigned)> &starts = [](unsigned) {});
    void priced(priced::Index which);
    void startString();

    const Linux &guest;
    Core &core;
    /** In bytes. */
    const unsigned word;
    std::vector<Cost> entryCosts, returnCosts, pricedCosts;

  private:
    /** A program's word may be shorter than `word`, which decides whether a store forwards it. */
    void accessBytes(Unit unit, Address address, unsigned bytes, uint8_t from, uint8_t to,
                     uint16_t order = 0);
    void passGate(CrossingKind kind);

    const Cost stringCost;
};

} // namespace faultfloor::qemu

#endif
