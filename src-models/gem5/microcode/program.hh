#ifndef FAULTFLOOR_GEM5_MICROCODE_PROGRAM_HH
#define FAULTFLOOR_GEM5_MICROCODE_PROGRAM_HH

#include "arch/x86/regs/int.hh"
#include "gem5/microcode/microop.hh"

namespace gem5::faultfloor
{

/** Assembles micro-ops into an instruction, or into a routine of the microcode ROM. */
class Program
{
  public:
    using Classify = std::function<CrossingKind(const Operands &)>;

    /** Programs may use every microcode register but this one and t0, which reads as zero. */
    static constexpr RegId token = X86ISA::intRegMicro(14);

    Program(const char *name, const X86ISA::ExtMachInst &encoding, const Settings &settings)
        : encoding(encoding), settings(settings), name(name)
    {}

    Microop &compute(const char *op, Registers reads, Registers writes, ComputeOp::Work work);
    Microop &load(const char *op, Registers reads, Registers writes, Locate locate);
    Microop &store(const char *op, Registers reads, Locate locate, StoreOp::Produce produce);

    /** A micro-op that changes control state, and so waits until it is the oldest. */
    Microop &commit(const char *op, Registers reads, Registers writes, ComputeOp::Work work);

    /** A micro-op without an effect. The first of a program marks its start for the meter. */
    Microop &mark(const char *op);

    /** Assigns the following micro-ops to a stage. */
    void enterStage(unsigned index, const char *stage_name);

    /**
     * Emits what `cost` adds: a barrier, a chain of micro-ops and a stall.
     * All later micro-ops wait for these, so they lie on the critical path.
     */
    void charge(const Cost &cost, Registers reads = {}, Classify classify = nullptr);

    void
    charge(const char *key)
    {
        charge(Cost(settings, key));
    }

    /**
     * Ends a path through the program by fetching anew from where `target` says. Privilege is
     * checked at decode, so nothing that was decoded before a mode change may survive it.
     */
    Microop &redirect(Registers reads, std::function<Addr(const Operands &)> target);

    /** The address that the next micro-op will get. */
    MicroPC
    here() const
    {
        return ops.size();
    }

    /** The last micro-op ends the program, as does any other that is flagged so. */
    std::vector<StaticInstPtr> finish();
    StaticInstPtr finishInstruction();

    const X86ISA::ExtMachInst encoding;
    const Settings &settings;

  private:
    Microop::Declaration declare(const char *op, Registers reads, Registers writes) const;
    Microop &append(Microop *op);

    const char *const name;
    std::vector<StaticInstPtr> ops;
    unsigned stage = 0;
    std::string prefix;
    bool charged = false;
};

} // namespace gem5::faultfloor

#endif
