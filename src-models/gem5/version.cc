#include "gem5/version.hh"

#include "arch/x86/generated/decoder.hh"

namespace gem5::faultfloor::stock
{

using namespace X86ISAInst::rom_labels;

const MicroPC entryWithoutErrorCode = romMicroPC(extern_label_longModeInterrupt);
const MicroPC entryWithErrorCode = romMicroPC(extern_label_longModeInterruptWithError);

} // namespace gem5::faultfloor::stock
