"""What the plug-in needs to know of a kernel."""

from pathlib import Path

from elftools.elf.elffile import ELFFile

from faultfloor.build.symbols import symbols_of
from faultfloor.errors import BadInputError

# The plug-in's name for each, and the kernel's, which vary with its version and word size.
NEEDED = {
    "text": ("_text",),
    "text_end": ("_etext",),
    "root": ("init_top_pgt", "swapper_pg_dir"),
    "init_mm": ("init_mm",),
    "idt": ("idt_table",),
    "gdt": ("gdt_page",),
    "tss": ("cpu_tss_rw",),
    "tlb_state": ("cpu_tlbstate",),
    "current_task": ("pcpu_hot", "current_task"),
}
OPTIONAL = {
    # A kernel for one core has none.
    "per_cpu_offset": "__per_cpu_offset",
    **{f"file.{name}": name for name in ("filemap_map_pages", "filemap_fault", "shmem_fault")},
    "shared_write": "fault_dirty_shared_page",
    "around": "fault_around_pages",
}
ISOLATION_OFF = {"nopti", "pti=off", "mitigations=off"}


def check_kernel(vmlinux: Path, arguments: str) -> None:
    symbols = symbols_of(vmlinux).addresses
    if missing := [names[0] for names in NEEDED.values() if symbols.keys().isdisjoint(names)]:
        raise BadInputError(
            f"--kernel {vmlinux} lacks the symbol {missing[0]}. The QEMU engine finds handlers "
            "and page tables by symbol: give the vmlinux as it was linked, not a stripped one."
        )
    if "pvh_start_xen" not in symbols:
        raise BadInputError(f"QEMU cannot start --kernel {vmlinux}: build it with CONFIG_PVH")
    if "pti_init" in symbols and ISOLATION_OFF.isdisjoint(arguments.split()):
        raise BadInputError(
            f"--kernel {vmlinux} has page-table isolation, which the QEMU engine does not model. "
            "Add --set kernel.arguments=pti=off, or use gem5."
        )


def kernel_settings(vmlinux: Path) -> dict[str, int]:
    symbols = symbols_of(vmlinux).addresses
    settings = {
        f"linux.{key}": next(symbols[name] for name in names if name in symbols)
        for key, names in NEEDED.items()
    }
    settings |= {f"linux.{key}": symbols[name] for key, name in OPTIONAL.items() if name in symbols}
    with vmlinux.open("rb") as stream:
        text = next(ELFFile(stream).iter_segments("PT_LOAD"))
    return settings | {"linux.offset": text["p_vaddr"] - text["p_paddr"]}
