"""What each of our kernels is made of. The names are of files in workloads/kernel."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from faultfloor.paths import GUEST

# The values of `kernel.build` whose kernels have our switches.
SWITCHABLE = ("switchable", "distribution")


class Code(NamedTuple):
    """Our own code, the places where Linux calls it, and its interface to programs."""

    folder: str
    hooks: str
    headers: tuple[str, ...] = ()


WALKER = Code(
    "faultfloor", "hooks.toml", ("../include/kernel_counters.h", "../include/fault_grant.h")
)
SWITCHES = Code("switches", "switches.toml", ("../include/kernel_switches.h",))
DEVICE = Code("device", "device.toml")


def variants(build: str, bits: int, large_pages: bool) -> list[str]:
    """The files of options that follow those for the word size."""
    names = {
        "usual": [],
        "ordinary": ["ordinary"],
        "switchable": ["switchable"],
        "distribution": ["switchable", "large-pages", "distribution"],
        "leanest": ["leanest", f"leanest-{bits}-bit"],
    }[build]
    return list(dict.fromkeys(names + ["large-pages"] * large_pages))


def our_code(options: Collection[str]) -> list[Code]:
    """For a kernel with these files of options."""
    if "64-bit" not in options or "leanest" in options:
        return []
    more = {"switchable": SWITCHES, "ordinary": DEVICE}
    return [WALKER, *(code for name, code in more.items() if name in options)]


def options(build: str, bits: int, large_pages: bool) -> str:
    """Names one of our kernels by its own files of options, as in `64-bit+switchable`."""
    return "+".join([f"{bits}-bit", *variants(build, bits, large_pages)])


def recipe(kernel: str) -> list[Path]:
    """Our files, and then our folders, that go into the kernel which `options` named."""
    names = ["guest", *kernel.split("+")]
    code = our_code(names)
    files = ["SConscript", *(f"{name}.config" for name in names)]
    files += [name for each in code for name in (each.hooks, *each.headers)]
    return [GUEST / "kernel" / name for name in (*files, *(each.folder for each in code))]
