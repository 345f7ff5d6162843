#include "qemu/decoder.hh"

#include "qemu/cracker.hh"

namespace faultfloor::qemu
{

namespace
{

constexpr uint8_t stackSegmentPrefix = 0x36;

bool
writesControl(const ZydisDecodedInstruction &info, const ZydisDecodedOperand *operands,
              ZydisRegister which)
{
    return info.mnemonic == ZYDIS_MNEMONIC_MOV && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == which;
}

std::optional<priced::Index>
pricedAs(const ZydisDecodedInstruction &info, const ZydisDecodedOperand *operands)
{
    switch (info.mnemonic) {
        case ZYDIS_MNEMONIC_SYSCALL:
        case ZYDIS_MNEMONIC_SYSENTER:
            return priced::Syscall;
        case ZYDIS_MNEMONIC_SYSRET:
        case ZYDIS_MNEMONIC_SYSEXIT:
            return priced::Sysret;
        case ZYDIS_MNEMONIC_SWAPGS:
            return priced::Swapgs;
        case ZYDIS_MNEMONIC_INVLPG:
            return priced::Invlpg;
        case ZYDIS_MNEMONIC_VERW:
            return priced::Verw;
        default:
            if (writesControl(info, operands, ZYDIS_REGISTER_CR3))
                return priced::Cr3Write;
            return std::nullopt;
    }
}

void
notePrefetches(Block &block, const ZydisDecodedInstruction &info,
               const ZydisDecodedOperand *operands)
{
    auto &all = block.prefetches;
    for (unsigned i = 0; i < info.operand_count && !all.empty(); i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        const uint8_t written = registerIndex(operands[i].reg.value);
        const auto uses = [written](auto &each) {
            return written && (each.base == written || each.index == written);
        };
        all.erase(std::remove_if(all.begin(), all.end(), uses), all.end());
    }
    const auto &place = operands[0].mem;
    if (info.meta.category == ZYDIS_CATEGORY_PREFETCH && registerIndex(place.base) &&
        !(info.attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
        all.push_back({registerIndex(place.base), registerIndex(place.index), place.scale,
                       Address(place.disp.value)});
}

bool
isNonTemporal(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_MOVNTI || mnemonic == ZYDIS_MNEMONIC_MOVNTDQ ||
           mnemonic == ZYDIS_MNEMONIC_MOVNTPS || mnemonic == ZYDIS_MNEMONIC_MOVNTPD ||
           mnemonic == ZYDIS_MNEMONIC_VMOVNTDQ || mnemonic == ZYDIS_MNEMONIC_VMOVNTPS ||
           mnemonic == ZYDIS_MNEMONIC_VMOVNTPD;
}

} // namespace

Decoder::Decoder(const Settings &settings)
    : recipes(settings), fastStrings(settings["strings.fast"]),
      nonTemporal(settings["strings.non_temporal"]), invertsBlsi(settings["inverts_blsi"])
{
    if (settings["guest.bits"] == 64)
        ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
}

bool
Decoder::append(Block &block, Address pc, const void *bytes, size_t length) const
{
    if (block.instructions.empty())
        block.pc = pc;
    Instruction &result = block.instructions.emplace_back();
    result.pc = pc;
    result.length = length;
    result.firstUop = block.uops.size();
    crack(block, result, bytes);
    result.uops = block.uops.size() - result.firstUop;

    const uint16_t offset = pc - block.pc, last = offset + length - 1;
    bool accesses = result.kind > Instruction::Return;
    for (Uop *uop = block.uops.data() + result.firstUop, *end = uop + result.uops; uop != end;
         uop++) {
        uop->key = 2 * offset + (uop->unit == Unit::Store);
        uop->path = uop->order & ~Uop::Fused   ? Uop::Unusual
                    : uop->unit == Unit::Load  ? Uop::Loads
                    : uop->unit == Unit::Store ? Uop::Stores
                                               : Uop::Computes;
        result.slots += !(uop->order & Uop::Fused);
        accesses |= uop->unit >= Unit::Load;
    }
    if (block.lines.empty())
        block.lines.push_back({0, 0, {}});
    if (((block.pc + block.lines.back().offset) ^ (block.pc + last)) >> lineShift)
        block.lines.push_back({last, 0, {}});
    block.lines.back().uops += result.uops;
    FrontEnd::Code &code = block.lines.back().code;
    code.slots += result.slots;
    code.bytes += length;
    code.instructions += result.code().instructions;
    code.complex += result.code().complex;
    // Only a block's last instruction may be a branch.
    block.plain &= result.kind <= Instruction::Return && result.kind != Instruction::Halt &&
                   (&result == &block.instructions[0] || (&result)[-1].kind == Instruction::Plain);
    block.plain &= block.prefetches.empty() && !result.writesCr0;
    block.last = result;
    block.size++;
    return accesses;
}

void
Decoder::checkCarry(Block &block, const ZydisDecodedInstruction &info) const
{
    const ZydisAccessedFlags *flags = info.cpu_flags;
    if (block.hasWrongCarry && flags && flags->tested & ZYDIS_CPUFLAG_CF)
        throw std::runtime_error("the guest uses the carry of `blsi`, which QEMU inverts before "
                                 "version 9.1. Use a later QEMU.");
    if (flags && (flags->modified | flags->set_0 | flags->set_1) & ZYDIS_CPUFLAG_CF)
        block.hasWrongCarry = invertsBlsi && info.mnemonic == ZYDIS_MNEMONIC_BLSI;
}

void
Decoder::crack(Block &block, Instruction &result, const void *bytes) const
{
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    // What cannot be decoded raises #UD, and never retires.
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&zydis, bytes, result.length, &info, operands)))
        return;

    // QEMU 7.2 forgets the count's byte when it works out where the instruction ends.
    if ((info.mnemonic == ZYDIS_MNEMONIC_SHLD || info.mnemonic == ZYDIS_MNEMONIC_SHRD) &&
        info.attributes & ZYDIS_ATTRIB_IS_RELATIVE && info.raw.imm[0].size)
        throw std::runtime_error("the guest has a `shld` or `shrd` by a constant of a variable at "
                                 "a fixed address, which QEMU runs wrongly. Use --engine gem5.");

    checkCarry(block, info);
    notePrefetches(block, info, operands);
    if (info.meta.category == ZYDIS_CATEGORY_COND_BR)
        result.target = result.next() + operands[0].imm.value.s;
    Cracker cracker(info, operands, recipes, block);
    const auto is = [&](auto... any) { return (cracker.is(any) || ...); };
    if (const auto index = pricedAs(info, operands)) {
        result.kind = Instruction::Priced;
        result.priced = *index;
    } else if (is(ZYDIS_MNEMONIC_IRET, ZYDIS_MNEMONIC_IRETD, ZYDIS_MNEMONIC_IRETQ)) {
        result.kind = Instruction::Iret;
    } else if (is(ZYDIS_MNEMONIC_INT, ZYDIS_MNEMONIC_INT3)) {
        result.kind = Instruction::SoftwareInterrupt;
    } else if (info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR &&
               is(ZYDIS_MNEMONIC_JMP, ZYDIS_MNEMONIC_CALL, ZYDIS_MNEMONIC_RET)) {
        result.kind = is(ZYDIS_MNEMONIC_JMP)    ? Instruction::FarJump
                      : is(ZYDIS_MNEMONIC_CALL) ? Instruction::FarCall
                                                : Instruction::FarReturn;
        result.farBytes = info.operand_width / 8;
    } else if (is(ZYDIS_CATEGORY_COND_BR, ZYDIS_CATEGORY_UNCOND_BR, ZYDIS_CATEGORY_CALL)) {
        result.kind = cracker.transfer();
    } else if (is(ZYDIS_CATEGORY_RET)) {
        result.kind = Instruction::Return;
        cracker.ret();
    } else if (is(ZYDIS_CATEGORY_PUSH)) {
        cracker.push();
    } else if (is(ZYDIS_CATEGORY_POP)) {
        cracker.pop();
    } else if (is(ZYDIS_MNEMONIC_LEAVE)) {
        cracker.leave();
    } else if (is(ZYDIS_CATEGORY_STRINGOP)) {
        const bool repeats = info.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                ZYDIS_ATTRIB_HAS_REPNE);
        const bool fast = repeats && fastStrings && cracker.writesMemory();
        if (repeats)
            result.kind = fast ? Instruction::FastString : Instruction::Repeated;
        if (repeats && cracker.writesMemory() && info.address_width == info.stack_width)
            result.element = info.operand_width / 8;
        result.copies = cracker.readsMemory();
        cracker.step(repeats, fast);
    } else {
        if (is(ZYDIS_MNEMONIC_HLT))
            result.kind = Instruction::Halt;
        const bool streams = nonTemporal && isNonTemporal(info.mnemonic);
        cracker.general(streams ? Uop::Weak | Uop::NonTemporal : 0);
    }

    block.isChecked |= is(ZYDIS_MNEMONIC_LDMXCSR, ZYDIS_MNEMONIC_VLDMXCSR, ZYDIS_MNEMONIC_CLFLUSH);
    block.isChecked |= result.emptiesCaches = is(ZYDIS_MNEMONIC_INVD, ZYDIS_MNEMONIC_WBINVD);
    block.popsFlags |= is(ZYDIS_MNEMONIC_POPFQ);
    result.readsTsc = is(ZYDIS_MNEMONIC_RDTSC, ZYDIS_MNEMONIC_RDTSCP);
    result.usesPort = is(ZYDIS_CATEGORY_IO, ZYDIS_CATEGORY_IOSTRINGOP);
    result.pauses = is(ZYDIS_MNEMONIC_PAUSE);
    result.writesCr0 = writesControl(info, operands, ZYDIS_REGISTER_CR0);
    result.modifies = cracker.modifies;
    result.marked = *static_cast<const uint8_t *>(bytes) == stackSegmentPrefix;
}

} // namespace faultfloor::qemu
