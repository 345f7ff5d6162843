#ifndef FAULTFLOOR_QEMU_CRACKER_HH
#define FAULTFLOOR_QEMU_CRACKER_HH

#include <algorithm>

#include "qemu/recipes.hh"

namespace faultfloor::qemu
{

/** One instruction's operands, and the micro-ops that are made from them. */
class Cracker
{
    using Registers = std::vector<uint8_t>;

  public:
    Cracker(const ZydisDecodedInstruction &info, const ZydisDecodedOperand *operands,
            std::vector<Uop> &out)
        : info(info), operands(operands), out(out)
    {
        if (info.meta.category == ZYDIS_CATEGORY_WIDENOP)
            return;
        for (unsigned i = 0; i < info.operand_count; i++)
            collect(operands[i]);
        const bool shifts = is(ZYDIS_CATEGORY_SHIFT) || is(ZYDIS_CATEGORY_ROTATE);
        const bool merges_flags = shifts || is(ZYDIS_MNEMONIC_INC) || is(ZYDIS_MNEMONIC_DEC);
        if (const ZydisAccessedFlags *flags = info.cpu_flags) {
            if (flags->tested || merges_flags)
                add(reads, reg::Flags);
            writesFlags = flags->modified | flags->set_0 | flags->set_1;
        }
        immediate &= !shifts && !is(ZYDIS_CATEGORY_BITBYTE);
    }

    bool
    is(ZydisMnemonic mnemonic) const
    {
        return info.mnemonic == mnemonic;
    }

    bool
    is(ZydisInstructionCategory category) const
    {
        return info.meta.category == category;
    }

    bool
    hasRegister(unsigned operand, ZydisRegisterClass kind) const
    {
        return operand < info.operand_count_visible &&
               operands[operand].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               ZydisRegisterGetClass(operands[operand].reg.value) == kind;
    }

    void
    general(Recipe recipe, uint8_t store_order)
    {
        const bool moves = is(ZYDIS_CATEGORY_DATAXFER) && !is(ZYDIS_MNEMONIC_XCHG) &&
                           !is(ZYDIS_MNEMONIC_MOVZX) && !is(ZYDIS_MNEMONIC_MOVSX) &&
                           !is(ZYDIS_MNEMONIC_MOVSXD) && !recipe.order;
        const bool locked =
            info.attributes & ZYDIS_ATTRIB_HAS_LOCK || (is(ZYDIS_MNEMONIC_XCHG) && stores);
        fill(relative + (immediate && (!moves || stores)));
        if (locked)
            fence();
        const bool only_moves = moves && (loads || stores);
        for (unsigned i = 0; i < loads; i++)
            emit(Unit::Load, address, {only_moves && !writes.empty() ? writes[0] : loaded});
        if (!only_moves)
            compute(recipe);
        Registers stored = address;
        stored.push_back(!only_moves ? computed : reads.empty() ? uint8_t(reg::None) : reads[0]);
        for (unsigned i = 0; i < stores; i++)
            emit(Unit::Store, stored, {}).order = store_order;
        if (locked)
            fence();
    }

    bool
    writesMemory() const
    {
        return stores;
    }

    void
    push()
    {
        fill(relative + immediate);
        emit(Unit::Store, {reg::StackPointer, value()}, {});
        moveStack();
    }

    void
    pop(uint8_t order)
    {
        emit(Unit::Load, {reg::StackPointer}, {loaded});
        moveStack();
        if (stores)
            emit(Unit::Store, {loaded}, {});
        else
            emit(Unit::Alu, {loaded}, {explicitRegister()}).order = order;
    }

    void
    ret()
    {
        emit(Unit::Load, {reg::StackPointer}, {loaded});
        moveStack();
        emit(Unit::Alu, {loaded}, {});
    }

    void
    leave()
    {
        emit(Unit::Alu, {reg::FramePointer}, {computed});
        emit(Unit::Load, {computed}, {reg::FramePointer});
        emit(Unit::Alu, {computed}, {reg::StackPointer});
        moveStack();
    }

    /** The last micro-op is the one that finds the target. */
    Instruction::Kind
    transfer()
    {
        const bool calls = is(ZYDIS_CATEGORY_CALL), direct = immediate;
        fill(direct ? 2 : calls + relative);
        const uint8_t target = value();
        if (calls) {
            emit(Unit::Store, {reg::StackPointer}, {});
            moveStack();
        }
        emit(Unit::Alu, is(ZYDIS_CATEGORY_COND_BR) ? reads : Registers{target}, {});
        if (is(ZYDIS_CATEGORY_COND_BR))
            return Instruction::Branch;
        if (calls)
            return direct ? Instruction::Call : Instruction::IndirectCall;
        return direct ? Instruction::Jump : Instruction::IndirectJump;
    }

    /** One step of a string instruction. */
    void
    step(bool fast)
    {
        const uint8_t cursor = reg::General + 7;
        for (unsigned i = 0; i < loads; i++)
            emit(Unit::Load, {cursor}, {loaded});
        if (stores)
            emit(Unit::Store, {cursor, loads ? loaded : uint8_t(reg::General)}, {}).order =
                fast ? Uop::Weak : 0;
        fill(fast ? 0 : 1 + loads);
        emit(Unit::Alu, {cursor}, {cursor});
    }

  private:
    static constexpr uint8_t loaded = reg::Temporary, computed = reg::Temporary + 1;

    static uint8_t
    indexOf(ZydisRegister name)
    {
        switch (ZydisRegisterGetClass(name)) {
            case ZYDIS_REGCLASS_GPR8:
            case ZYDIS_REGCLASS_GPR16:
            case ZYDIS_REGCLASS_GPR32:
            case ZYDIS_REGCLASS_GPR64:
                return reg::General + ZydisRegisterGetId(ZydisRegisterGetLargestEnclosing(
                                          ZYDIS_MACHINE_MODE_LONG_64, name));
            case ZYDIS_REGCLASS_XMM:
            case ZYDIS_REGCLASS_YMM:
                return reg::Vector + ZydisRegisterGetId(name) % 16;
            case ZYDIS_REGCLASS_X87:
            case ZYDIS_REGCLASS_MMX:
                return reg::X87;
            default:
                return reg::None;
        }
    }

    static void
    add(Registers &set, uint8_t index)
    {
        if (index != reg::None && std::find(set.begin(), set.end(), index) == set.end())
            set.push_back(index);
    }

    void
    collect(const ZydisDecodedOperand &operand)
    {
        const bool read = operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        const bool written = operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            immediate = true;
        } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            const uint8_t index = indexOf(operand.reg.value);
            if (read || operand.size < 32 || operand.actions & ZYDIS_OPERAND_ACTION_CONDWRITE)
                add(reads, index);
            if (written)
                add(writes, index);
            vector |= index >= reg::Vector;
            x87 |= index == reg::X87;
            halves = std::max(halves, index >= reg::Vector ? operand.size / 64u : 1);
        } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            // The stack accesses of push, pop, call and ret are made by their own functions.
            if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                indexOf(operand.mem.base) == reg::StackPointer)
                return;
            Registers &users = operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN ? reads : address;
            add(users, indexOf(operand.mem.base));
            add(users, indexOf(operand.mem.index));
            relative = operand.mem.base == ZYDIS_REGISTER_RIP;
            const unsigned parts = operand.size == 128 ? 2 : 1;
            loads += read ? parts : 0;
            stores += written ? parts : 0;
        }
    }

    Uop &
    emit(Unit unit, const Registers &from, const Registers &to)
    {
        Uop &uop = out.emplace_back();
        uop.unit = unit;
        std::copy_n(from.begin(), std::min(from.size(), uop.reads.size()), uop.reads.begin());
        std::copy_n(to.begin(), std::min(to.size(), uop.writes.size()), uop.writes.begin());
        return uop;
    }

    /** Micro-ops that take room and wait for nothing. */
    void
    fill(unsigned count, Unit unit = Unit::Alu)
    {
        while (count--)
            emit(unit, {}, {});
    }

    void
    fence()
    {
        emit(Unit::Alu, {}, {}).order = Uop::AtHead | Uop::Barrier;
    }

    void
    moveStack()
    {
        emit(Unit::Alu, {reg::StackPointer}, {reg::StackPointer});
    }

    uint8_t
    explicitRegister() const
    {
        const bool named = info.operand_count_visible > 0 &&
                           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                           indexOf(operands[0].reg.value) != reg::None;
        return named ? indexOf(operands[0].reg.value) : uint8_t(reg::Flags);
    }

    /** Where the one explicit operand is, after loading it if need be. */
    uint8_t
    value()
    {
        if (!loads)
            return immediate ? uint8_t(reg::None) : explicitRegister();
        emit(Unit::Load, address, {loaded});
        return loaded;
    }

    void
    compute(Recipe recipe)
    {
        if (recipe.unit == Unit::Alu && (vector || x87))
            recipe.unit = vector ? Unit::Simd : Unit::Fp;
        Registers from = loads ? Registers{loaded} : Registers{};
        from.insert(from.end(), reads.begin(), reads.end());
        Registers results = stores ? Registers{computed} : Registers{};
        results.insert(results.end(), writes.begin(), writes.end());
        if (results.empty())
            results.push_back(reg::Sink);

        // Each further result takes a micro-op of its own.
        const unsigned uops = std::max<unsigned>(recipe.uops * halves, results.size());
        fill(uops - results.size(), recipe.unit == Unit::Multiply ? Unit::Alu : recipe.unit);
        Uop &main = emit(recipe.unit, from, {results[0], writesFlags ? reg::Flags : reg::Sink});
        main.latency = recipe.latency;
        main.order = recipe.order;
        for (size_t i = 1; i < results.size(); i++)
            emit(Unit::Alu, {results[0]}, {results[i]});
    }

    const ZydisDecodedInstruction &info;
    const ZydisDecodedOperand *const operands;
    std::vector<Uop> &out;

    Registers reads, writes, address;
    unsigned loads = 0, stores = 0, halves = 1;
    bool immediate = false, relative = false, writesFlags = false, vector = false, x87 = false;
};

} // namespace faultfloor::qemu

#endif
