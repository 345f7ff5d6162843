"""Which kernel honours the `kernel.*` switches, how it is told of them, and proof that it did."""

from collections.abc import Mapping
from pathlib import Path

from faultfloor.build.images import kernel_symbols
from faultfloor.config.checks import LARGE_PAGE_MEMORY_MIB
from faultfloor.config.kernels import SWITCHABLE
from faultfloor.config.parameter import show
from faultfloor.config.parameters import MITIGATIONS, SWITCHES
from faultfloor.config.resolve import SET_FOR_THIS_RUN, Config
from faultfloor.errors import BadInputError, RunFailedError

KEYS = MITIGATIONS | SWITCHES
SYMBOL = "ff_write_switches"
# The boot options for off and on, and a symbol of a kernel that may have it on.
BOOT = {
    # As in a default boot. With `pti=on`, a CPU without PCID would lose its global kernel text.
    "kernel.pti": ("pti=off", "pti=auto", "pti_init"),
    "kernel.verw": ("mds=off", "mds=full", "cpu_mitigations_off"),
    "kernel.return_thunks": (
        "spec_rstack_overflow=off",
        "spec_rstack_overflow=safe-ret",
        "cpu_mitigations_off",
    ),
    "kernel.memcg": ("cgroup_disable=memory", "", "__mem_cgroup_charge"),
}
BEYOND_QEMU = {
    "kernel.clearing": "it cannot flush a line from its caches",
    "kernel.uncached_idle": "it has no uncached mode",
}


def has_switches(config: Config) -> bool:
    return config["kernel.build"] in SWITCHABLE


def _has_debians_huge_pages(config: Config) -> bool:
    return config["kernel.build"] == "distribution" and not config["kernel.large_page_kib"]


def turned_on(config: Config) -> list[str]:
    return [key for key, each in KEYS.items() if config[key] and config[key] != each.default]


def _named(config: Config, key: str) -> str:
    return f"{key} = {show(config[key])}"


def _check_own_kernel(config: Config, kernel: Path) -> bool:
    """Whether it has our switches."""
    symbols, build = kernel_symbols(kernel), config["kernel.build"]
    if build and not (build == "switchable" and SYMBOL in symbols):
        raise BadInputError(f"{_named(config, 'kernel.build')} has no effect with --kernel")
    # A kernel that lacks a mitigation has it off.
    off = [key for key, (*_, name) in BOOT.items() if config[key] is False and name in symbols]
    if SYMBOL not in symbols and (keys := turned_on(config) + off):
        raise BadInputError(
            f"--kernel {kernel} cannot set and confirm {_named(config, keys[0])}: it lacks the "
            f"symbol {SYMBOL}. Its own options go in kernel.arguments."
        )
    return SYMBOL in symbols


def with_kernel(config: Config, kernel: Path | None) -> Config:
    """`config`, with the `kernel.build` that its switches need. `kernel` is the user's own."""
    on, build = turned_on(config), config["kernel.build"]
    named = on or [key for key in MITIGATIONS if config[key] is not None]
    wide = config["guest.bits"] == 64
    if not wide and (on or has_switches(config)):
        what = _named(config, (*on, "kernel.build")[0])
        raise BadInputError(f"{what} needs a 64-bit guest. Add --set guest.bits=64.")
    able = _check_own_kernel(config, kernel) if kernel and (named or build) else wide
    if named and able and not build:
        return config.with_values({"kernel.build": "switchable"}, note=f"{named[0]} needs it")
    if on and not has_switches(config):
        raise BadInputError(
            f"the {build} kernel has no {_named(config, on[0])}. Leave kernel.build unset."
        )
    is_small = config["memory.size_mib"] < LARGE_PAGE_MEMORY_MIB
    is_chosen = config.settings["memory.size_mib"].note == SET_FOR_THIS_RUN
    if _has_debians_huge_pages(config) and is_small and not is_chosen:
        more = {"memory.size_mib": LARGE_PAGE_MEMORY_MIB}
        return config.with_values(more, note="with less, Linux turns its huge pages off")
    return config


def beyond_qemu(config: Config) -> str | None:
    keys = [key for key in turned_on(config) if key in BEYOND_QEMU]
    return f"{_named(config, keys[0])}: {BEYOND_QEMU[keys[0]]}" if keys else None


def boot_arguments(config: Config) -> list[str]:
    if not has_switches(config):
        return []
    arguments = ["faultfloor.vulnerable", *(BOOT[key][bool(config[key])] for key in MITIGATIONS)]
    return arguments + ["transparent_hugepage=always"] * _has_debians_huge_pages(config)


def _number(config: Config, key: str) -> int:
    choices = KEYS[key].choices
    return choices.index(config[key]) if choices else int(config[key] or 0)


def switcher_arguments(config: Config) -> list[str]:
    return [f"{key.removeprefix('kernel.')}={_number(config, key)}" for key in SWITCHES]


def confirm_switches(config: Config, reports: Mapping[str, int]) -> None:
    """Fails a run in which the guest had another setting than `config`, on or off."""
    if not has_switches(config):
        return
    for key in KEYS:
        if reports.get(key) != _number(config, key):
            raise RunFailedError(
                f"the guest did not honour {_named(config, key)}: it has {reports.get(key)}"
            )
    if config["kernel.pti"] and reports["pcid"] != config["mmu.pcid"]:
        raise RunFailedError(f"the guest did not honour {_named(config, 'mmu.pcid')}")
    if lost := reports["page_entries_lost"]:
        raise RunFailedError(
            f"kernel.page_entries found no memory for {lost} entries. Raise memory.size_mib."
        )


def switch_caveats(config: Config) -> list[str]:
    notes = {
        "kernel.clearing": "The idle task's work counts as kernel cycles. Compare total times.",
        "kernel.uncached_idle": "Each access of the uncached idle task drops its line from the "
        "caches. A real x86 would keep a line that it already had.",
        "kernel.page_entries": "kernel.page_entries is an imitation of DragonFly BSD's entries, "
        "kept beside Linux's own tracking.",
    }
    caveats = [notes[key] for key in turned_on(config) if key in notes]
    if _has_debians_huge_pages(config) and config["memory.size_mib"] < LARGE_PAGE_MEMORY_MIB:
        caveats.append(
            "Debian's kernel uses huge pages, but Linux turns them off in a small machine. For "
            f"them, memory.size_mib must be at least {LARGE_PAGE_MEMORY_MIB}."
        )
    return caveats
