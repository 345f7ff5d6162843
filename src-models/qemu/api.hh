/** The part of QEMU's plug-in interface, version 1, that we call. Debian 12 ships no header. */
#ifndef FAULTFLOOR_QEMU_API_HH
#define FAULTFLOOR_QEMU_API_HH

#include <cstddef>
#include <cstdint>

namespace faultfloor::qemu::api
{

constexpr int version = 1;
constexpr int noRegisters = 0, loadsAndStores = 3, inlineAdd = 0;

using Id = uint64_t;
struct Tb;
struct Insn;

/** The start of what QEMU passes to `qemu_plugin_install`. */
struct Info
{
    const char *target;
    int oldestVersion, currentVersion;
};

extern "C" {
void qemu_plugin_reset(Id, void (*done)(Id));
void qemu_plugin_register_flush_cb(Id, void (*)(Id));
void qemu_plugin_register_vcpu_tb_trans_cb(Id, void (*)(Id, Tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(Tb *, void (*)(unsigned, void *), int registers,
                                          void *data);
void qemu_plugin_register_vcpu_insn_exec_inline(Insn *, int operation, void *counter,
                                                uint64_t amount);
void qemu_plugin_register_vcpu_mem_cb(Insn *, void (*)(unsigned, uint32_t, uint64_t, void *),
                                      int registers, int directions, void *data);
size_t qemu_plugin_tb_n_insns(const Tb *);
Insn *qemu_plugin_tb_get_insn(const Tb *, size_t index);
const void *qemu_plugin_insn_data(const Insn *);
size_t qemu_plugin_insn_size(const Insn *);
uint64_t qemu_plugin_insn_vaddr(const Insn *);
void *qemu_plugin_insn_haddr(const Insn *);
bool qemu_plugin_mem_is_store(uint32_t access);
}

} // namespace faultfloor::qemu::api

#endif
