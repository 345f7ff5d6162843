#ifndef FAULTFLOOR_QEMU_INSTRUCTION_HH
#define FAULTFLOOR_QEMU_INSTRUCTION_HH

#include <array>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "cost/front_end.hh"
#include "cost/instructions.hh"
#include "cost/profile.hh"

namespace faultfloor::qemu
{

using Cycle = uint64_t;
using Address = uint64_t;

constexpr unsigned lineShift = 6, pageShift = 12, largePageShift = 21;
constexpr Address lineBytes = 1 << lineShift, pageBytes = 1 << pageShift;

/** The later of two times. GCC would make many a `std::max` a branch, which the host mispredicts.
 */
inline uint64_t
later(uint64_t a, uint64_t b)
{
    asm("cmp %1, %0; cmovb %1, %0" : "+&r"(a) : "rm"(b) : "cc");
    return a;
}

template <class... More>
uint64_t
later(uint64_t a, uint64_t b, More... more)
{
    return later(later(a, b), more...);
}

namespace reg
{
enum Index : uint8_t
{
    /** Always ready, and never read. */
    None,
    Sink,
    Flags,
    /** The flags of `inc` and `dec`, which leave the carry where it was. */
    CountFlags,
    X87,
    /** Carries a value from one micro-op of an instruction to the next. */
    Temporary,
    General = Temporary + 4,
    StackPointer = General + 4,
    FramePointer,
    Vector = General + 16,
    Count = Vector + 16
};
} // namespace reg

/** Where a micro-op runs. The values below `None` are the classes of instruction. */
enum class Unit : uint8_t
{
    Alu = instructions::Alu,
    /** It takes room in the pipeline, and no port. */
    None = instructions::Count,
    Load,
    Store,
    Count
};

struct [[gnu::packed]] Uop
{
    enum Order : uint16_t
    {
        /** Starts only when all before it has retired and every store has reached the cache. */
        AtHead = 1,
        /** Later accesses wait for it. */
        Barrier = 2,
        SerializeBefore = 4,
        SerializeAfter = 8,
        Serializing = AtHead | SerializeAfter,
        /** A store that later ones need not wait for. */
        Weak = 16,
        NonTemporal = 32,
        /** Starts when all before it is done, and all after it waits for its result. */
        Alone = 64,
        /** Keeps the next of its class waiting for the class's interval. */
        Unpipelined = 128,
        /** A load that shares the next micro-op's place in the pipeline. */
        Fused = 256,
        /** An access to a vector, which QEMU reports eight bytes at a time. */
        Wide = 512,
        /** It writes the flags that only the system uses, such as the interrupt flag. */
        SystemFlags = 1024,
        /** A store that is done once a buffer has it. Later stores wait for the buffer. */
        Buffered = 2048,
    };

    /** The decoder marks the usual ones, which the core has quicker code for. */
    enum Path : uint8_t
    {
        Unusual,
        Computes,
        Loads,
        Stores
    };

    static constexpr uint32_t renamable = 0x100, delayShift = 16;

    Unit unit = Unit::Alu;
    uint16_t order = 0;
    std::array<uint8_t, 4> reads = {};
    std::array<uint8_t, 2> writes = {reg::Sink, reg::Sink};
    /**
     * A load or a store has its bytes here instead, and `renamable` if it is a plain move. From
     * `delayShift` up, a load has the cycles that it takes beyond a simple one.
     */
    uint32_t latency = 1;
    /** As for an `Access`. */
    uint16_t key = 0;
    Path path = Unusual;
};

struct Instruction
{
    enum Kind : uint8_t
    {
        Plain,
        Halt,
        Branch,
        Jump,
        IndirectJump,
        Call,
        IndirectCall,
        Return,
        /** QEMU runs a repeated string instruction once for each element. */
        Repeated,
        /** `rep stos` and `rep movs`, where they work a line at a time. */
        FastString,
        SoftwareInterrupt,
        Iret,
        FarJump,
        FarCall,
        FarReturn,
        Priced,
    };

    Address pc;
    /** Of a conditional jump. */
    Address target;
    uint16_t firstUop, uops, slots;
    uint8_t length;
    Kind kind;
    priced::Index priced : 8;
    /** Whether it reads and then writes one place in memory. */
    bool modifies;
    /** It has an SS prefix, by which our kernel marks the steps of a fault's return. */
    bool marked;
    /** For a repeated `stos` or `movs` with addresses of full width: the bytes of one element. */
    uint8_t element;
    /** For a far jump, call or return: the bytes of the offset, and of each word on the stack. */
    uint8_t farBytes;
    bool copies;
    /** Whether it reads the TSC, or uses an I/O port. */
    bool readsTsc : 1, usesPort : 1;
    /** QEMU ends a block with either of these. */
    bool pauses : 1, writesCr0 : 1;
    /** `invd` or `wbinvd`, which later QEMUs let user mode run. */
    bool emptiesCaches : 1;

    Address
    next() const
    {
        return pc + length;
    }

    FrontEnd::Code
    code() const
    {
        return {slots, length, slots > 0, slots > 1};
    }

    /** Whether the guest's clock must be right before it runs. */
    bool
    meetsTime() const
    {
        return readsTsc || usesPort || kind == Halt;
    }
};

/** As in analysis/faultfloor/traces/format.py. A later one says more than an earlier one. */
enum class Backing : uint8_t
{
    Anonymous,
    File,
    Shared,
    /** Linux refuses the access. */
    None,
    /** It is in no trace. Swap, a device or a program's own thread has the page. */
    Elsewhere
};

/** One of QEMU's translated blocks. */
struct alignas(64) Block
{
    /** The instructions that end in one cache line. */
    struct Line
    {
        uint16_t offset, uops;
        FrontEnd::Code code;
    };

    /**
     * QEMU does not tell the address of a prefetch instruction. It is worked out after the block,
     * so only one whose registers the rest of the block leaves alone is kept.
     */
    struct Prefetch
    {
        uint8_t base, index, scale;
        Address displacement;
    };

    explicit Block(std::pmr::memory_resource *memory = std::pmr::get_default_resource())
        : lines(memory), uops(memory), instructions(memory), prefetches(memory)
    {}

    /** Asks the host for the part that a plain block runs with. Its lists follow it. */
    void
    prefetch() const
    {
        for (const size_t offset : {0UL, 64UL, sizeof *this, sizeof *this + 64})
            __builtin_prefetch(reinterpret_cast<const char *>(this) + offset);
    }

    Address pc = 0;
    /** How many instructions it has. */
    uint16_t size = 0;
    /** Whether all it needs is its micro-ops, and the prediction of its last instruction. */
    bool plain = true;
    /** Whether it starts a handler, or is watched. */
    bool special = false;
    bool user = false;
    /** What it tells of a fault's page that a function starts here. */
    Backing backing = Backing::Anonymous;
    /** The function that it starts in. */
    Functions::Piece piece = {};
    Instruction last = {};
    std::pmr::vector<Line> lines;
    std::pmr::vector<Uop> uops;

    // A plain block runs without the rest.
    /** While it is decoded: whether a conditional jump could fuse with its last micro-op. */
    bool fusible = false;
    /** While it is decoded: whether the stack engine has moved the stack pointer on its own. */
    bool stackMoved = false;
    /** While it is decoded: where the latest flags are, but for the carry. */
    uint8_t flags = reg::Flags;
    /** While it is decoded: whether the carry is one that QEMU gets wrong. */
    bool hasWrongCarry = false;
    /** Whether it has an instruction that `Traps` must see alone, and whether it has `popf`. */
    bool isChecked = false, popsFlags = false;
    /** Whether QEMU reports its accesses. */
    bool timed = false;
    /** The place of its first instruction that a mechanism must see before it runs, or -1. */
    int16_t watched = -1;
    /** The event whose handler starts here, or -1. */
    int16_t vector = -1;
    std::pmr::vector<Instruction> instructions;
    std::pmr::vector<Prefetch> prefetches;
};

/** A list of them ends with `endKey`. */
struct Access
{
    static constexpr uint32_t endKey = 0xFFFF;

    Address address;
    /** Twice its instruction's offset in the block, and 1 more for a store. */
    uint32_t key;

    unsigned
    offset() const
    {
        return key / 2;
    }

    bool
    stores() const
    {
        return key % 2;
    }
};

} // namespace faultfloor::qemu

#endif
