#ifndef FAULTFLOOR_QEMU_RECIPES_HH
#define FAULTFLOOR_QEMU_RECIPES_HH

#include <Zydis/Zydis.h>

#include <map>

#include "qemu/instruction.hh"

namespace faultfloor::qemu
{

/** The work of an instruction, apart from its loads, stores and immediates. */
struct Recipe
{
    unsigned uops = 1, latency = 1;
    Unit unit = Unit::Alu;
    uint8_t order = 0;
};

using Recipes = std::map<ZydisMnemonic, Recipe>;

/** The exceptions to one micro-op of one cycle. Counts are those of gem5 25.1's microcode. */
inline Recipes
makeRecipes(const Settings &settings)
{
    Recipes recipes;
    const auto set = [&](Recipe recipe, std::initializer_list<ZydisMnemonic> mnemonics) {
        for (const ZydisMnemonic mnemonic : mnemonics)
            recipes[mnemonic] = recipe;
    };
    const auto cycles = [&](const char *key) { return unsigned(settings[key]); };

    set({2, 1}, {ZYDIS_MNEMONIC_NOT, ZYDIS_MNEMONIC_XADD});
    set({2, 2}, {ZYDIS_MNEMONIC_SHLD, ZYDIS_MNEMONIC_SHRD, ZYDIS_MNEMONIC_CDQ, ZYDIS_MNEMONIC_CQO});
    set({3, 2}, {ZYDIS_MNEMONIC_CMPXCHG, ZYDIS_MNEMONIC_XCHG});
    set({4, 2}, {ZYDIS_MNEMONIC_BTS, ZYDIS_MNEMONIC_BTR, ZYDIS_MNEMONIC_BTC});
    set({4, 3}, {ZYDIS_MNEMONIC_CLD, ZYDIS_MNEMONIC_STD});
    set({9, 5}, {ZYDIS_MNEMONIC_BSWAP});
    set({29, 15},
        {ZYDIS_MNEMONIC_BSF, ZYDIS_MNEMONIC_BSR, ZYDIS_MNEMONIC_TZCNT, ZYDIS_MNEMONIC_LZCNT});
    // One more micro-op fetches the product from the multiplier.
    set({3, cycles("units.int_multiply_cycles") + 1, Unit::Multiply},
        {ZYDIS_MNEMONIC_MUL, ZYDIS_MNEMONIC_IMUL});
    set({cycles("qemu.divide_cycles") / 2, cycles("qemu.divide_cycles")},
        {ZYDIS_MNEMONIC_DIV, ZYDIS_MNEMONIC_IDIV});

    set({1, cycles("units.fp_add_cycles"), Unit::Fp},
        {ZYDIS_MNEMONIC_ADDSD, ZYDIS_MNEMONIC_ADDSS, ZYDIS_MNEMONIC_ADDPD, ZYDIS_MNEMONIC_ADDPS,
         ZYDIS_MNEMONIC_SUBSD, ZYDIS_MNEMONIC_SUBSS, ZYDIS_MNEMONIC_SUBPD, ZYDIS_MNEMONIC_SUBPS,
         ZYDIS_MNEMONIC_FADD, ZYDIS_MNEMONIC_FADDP, ZYDIS_MNEMONIC_FSUB, ZYDIS_MNEMONIC_FSUBP});
    set({1, cycles("units.fp_multiply_cycles"), Unit::Fp},
        {ZYDIS_MNEMONIC_MULSD, ZYDIS_MNEMONIC_MULSS, ZYDIS_MNEMONIC_MULPD, ZYDIS_MNEMONIC_MULPS,
         ZYDIS_MNEMONIC_FMUL, ZYDIS_MNEMONIC_FMULP});
    set({1, cycles("units.fp_divide_cycles"), Unit::Fp},
        {ZYDIS_MNEMONIC_DIVSD, ZYDIS_MNEMONIC_DIVSS, ZYDIS_MNEMONIC_DIVPD, ZYDIS_MNEMONIC_DIVPS,
         ZYDIS_MNEMONIC_SQRTSD, ZYDIS_MNEMONIC_SQRTSS, ZYDIS_MNEMONIC_FDIV, ZYDIS_MNEMONIC_FDIVP});

    set({11, 1, Unit::Alu, Uop::Serializing}, {ZYDIS_MNEMONIC_CLI, ZYDIS_MNEMONIC_STI});
    set({4, 1, Unit::Alu, Uop::Serializing},
        {ZYDIS_MNEMONIC_CPUID, ZYDIS_MNEMONIC_WRMSR, ZYDIS_MNEMONIC_HLT, ZYDIS_MNEMONIC_FXRSTOR,
         ZYDIS_MNEMONIC_FXRSTOR64, ZYDIS_MNEMONIC_LDMXCSR, ZYDIS_MNEMONIC_FLDCW});
    set({4, 1, Unit::Alu, Uop::AtHead},
        {ZYDIS_MNEMONIC_RDMSR, ZYDIS_MNEMONIC_IN, ZYDIS_MNEMONIC_OUT});
    set({3, 2, Unit::Alu, Uop::SerializeBefore}, {ZYDIS_MNEMONIC_RDTSC, ZYDIS_MNEMONIC_RDTSCP});
    set({1, 1, Unit::Alu, Uop::Serializing}, {ZYDIS_MNEMONIC_LFENCE});
    set({1, 1, Unit::Alu, Uop::AtHead | Uop::Barrier},
        {ZYDIS_MNEMONIC_MFENCE, ZYDIS_MNEMONIC_SFENCE});
    return recipes;
}

} // namespace faultfloor::qemu

#endif
