#ifndef FAULTFLOOR_QEMU_DECODER_HH
#define FAULTFLOOR_QEMU_DECODER_HH

#include "qemu/recipes.hh"

namespace faultfloor::qemu
{

/**
 * Cracks instructions into micro-ops, about as many as gem5 does, since gem5 is the reference:
 * an immediate takes one of its own, and a 128-bit operation two.
 */
class Decoder
{
  public:
    explicit Decoder(const Settings &settings);

    void append(Block &block, Address pc, const void *bytes, size_t length) const;

  private:
    ZydisDecoder zydis;
    const Recipes recipes;
    const bool fastStrings, nonTemporal;
};

} // namespace faultfloor::qemu

#endif
