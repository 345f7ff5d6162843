#include "qemu/guest/linux.hh"

namespace faultfloor::qemu
{

namespace
{

/** Linux's LOADED_MM_SWITCHING. */
constexpr uint64_t switching = 1;
constexpr unsigned largestMmStruct = 2048;

} // namespace

Linux::Linux(const Settings &settings, uint8_t *ram)
    : memory(ram, settings["memory.size_mib"] << 20, settings["guest.bits"]),
      kernelStart(memory.bits == 64 ? Address(1) << 63 : settings["linux.offset"]),
      kernelRoot(settings["linux.root"] - settings["linux.offset"]), idt(settings["linux.idt"]),
      fileHandlers(settings.under("linux.file.")), sharedWrite(settings.find("linux.shared_write")),
      aroundSetting(settings.find("linux.around"))
{
    const unsigned word = memory.bits / 8;
    const auto offsets = settings.find("linux.per_cpu_offset");
    const Address per_cpu = offsets ? memory.word(locate(*offsets)) : 0;
    const auto of_this_cpu = [&](const char *key) {
        return (settings[key] + per_cpu) & (~Address(0) >> (64 - memory.bits));
    };
    gdt = of_this_cpu("linux.gdt");
    tss = of_this_cpu("linux.tss");
    // Each is the first member of its structure.
    loadedMm = locate(of_this_cpu("linux.tlb_state"));
    currentTask = locate(of_this_cpu("linux.current_task"));

    // The layout of mm_struct varies, but init_mm's pgd is known.
    while (memory.word(locate(settings["linux.init_mm"] + pgdOffset)) != settings["linux.root"])
        if ((pgdOffset += word) > largestMmStruct)
            throw std::runtime_error("this kernel's init_mm does not point to its page tables");

    for (unsigned vector = 0; vector < 256; vector++) {
        uint64_t gate[2] = {};
        std::memcpy(gate, locate(idt + 2 * word * vector), 2 * word);
        handlers[gate[1] << 32 | gate[0] >> 48 << 16 | (gate[0] & 0xFFFF)] = vector;
    }
}

uint8_t *
Linux::locate(Address address) const
{
    if (uint8_t *found = memory.locate(isUser(address) ? userRoot() : kernelRoot, address))
        return found;
    throw std::runtime_error("the guest's page tables do not map an address that it uses");
}

bool
Linux::isSwitching() const
{
    return memory.word(loadedMm) == switching;
}

Address
Linux::userRoot() const
{
    if (isSwitching())
        return kernelRoot;
    const Address pgd = memory.word(locate(memory.word(loadedMm) + pgdOffset));
    return locate(pgd) - reinterpret_cast<const uint8_t *>(memory.entryAt(0));
}

uint64_t
Linux::task() const
{
    return memory.word(currentTask);
}

int
Linux::vectorAt(Address pc) const
{
    const auto found = handlers.find(pc);
    return found == handlers.end() || isUser(pc) ? -1 : found->second;
}

Backing
Linux::backingAt(Address pc) const
{
    if (pc == sharedWrite)
        return Backing::Shared;
    const auto here = [pc](const auto &handler) { return handler.second == pc; };
    return std::any_of(fileHandlers.begin(), fileHandlers.end(), here) ? Backing::File
                                                                       : Backing::Anonymous;
}

uint64_t
Linux::aroundPages() const
{
    return aroundSetting ? memory.word(locate(*aroundSetting)) : 0;
}

bool
Linux::hasInterruptStack(unsigned vector) const
{
    return memory.bits == 64 && locate(idt + 16 * vector)[4] & 7;
}

} // namespace faultfloor::qemu
