/** Pieces of the architecture that several programs need. Rules follow the Intel SDM. */
#ifndef FAULTFLOOR_GEM5_MICROCODE_X86_HH
#define FAULTFLOOR_GEM5_MICROCODE_X86_HH

#include "arch/x86/emulenv.hh"
#include "arch/x86/faults.hh"
#include "arch/x86/regs/misc.hh"
#include "gem5/microcode/program.hh"

namespace gem5::faultfloor
{

inline constexpr RegVal ioplMask = 3 << 12;
inline constexpr RegVal requestedPrivilegeMask = 3;

/** `others` and the renamed registers over which gem5 spreads the status flags. */
Registers withFlags(Registers others);
RegVal readFlags(const Operands &in);
void writeFlags(Operands &out, RegVal flags);

unsigned currentPrivilege(const Operands &in);

inline bool
isNullSelector(RegVal selector)
{
    return bits(selector, 15, 2) == 0;
}

/** The load of a selector's descriptor. A null or out-of-range selector yields zeros. */
Access descriptorAccess(const Operands &in, RegVal selector);
void loadSegment(Operands &out, int segment, RegVal selector, X86ISA::SegDescriptor descriptor);
/** The same, but for its base. */
void loadSegmentRights(Operands &out, int segment, RegVal selector,
                       X86ISA::SegDescriptor descriptor);

/** The descriptors that `syscall`, `sysret` and FRED load without reading the GDT. */
RegVal flatCode(uint64_t privilege, bool is_64_bit = true);
RegVal flatData(uint64_t privilege);
void loadFlatSegments(Operands &out, RegVal code, RegVal stack, uint64_t privilege);
void swapGsBases(Operands &io);

/** An exception whose error code names a selector. */
template <class Exception>
Fault
selectorFault(RegVal selector)
{
    return std::make_shared<Exception>(mbits(selector, 15, 2));
}

inline Fault
generalProtection()
{
    return std::make_shared<X86ISA::GeneralProtection>(0);
}

/** The register that the r/m field of an instruction's ModRM byte names. */
inline RegId
registerOperand(const X86ISA::ExtMachInst &inst)
{
    return X86ISA::intRegClass[inst.modRM.rm | inst.rex.b << 3];
}

/** The memory operand that an instruction's ModRM byte describes. */
class MemoryOperand
{
  public:
    explicit MemoryOperand(const X86ISA::ExtMachInst &inst);

    Registers registers() const;
    Addr address(const Operands &in) const;

  private:
    const X86ISA::ExtMachInst inst;
    X86ISA::EmulEnv env;
};

} // namespace gem5::faultfloor

#endif
