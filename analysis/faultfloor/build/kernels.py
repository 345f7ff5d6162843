"""What each of our kernels is made of. The names are of files in workloads/kernel."""

from collections.abc import Collection
from typing import NamedTuple


class Code(NamedTuple):
    """Our own code, the places where Linux calls it, and its interface to programs."""

    folder: str
    hooks: str
    header: str


WALKER = Code("faultfloor", "hooks.toml", "../include/kernel_counters.h")
SWITCHES = Code("switches", "switches.toml", "../include/kernel_switches.h")


def variants(build: str, bits: int, large_pages: bool) -> list[str]:
    """The files of options that follow those for the word size."""
    names = {
        "usual": [],
        "switchable": ["switchable"],
        "distribution": ["switchable", "large-pages", "distribution"],
        "leanest": ["leanest", f"leanest-{bits}-bit"],
    }[build]
    return list(dict.fromkeys(names + ["large-pages"] * large_pages))


def our_code(options: Collection[str]) -> list[Code]:
    """For a kernel with these files of options."""
    if "64-bit" not in options or "leanest" in options:
        return []
    return [WALKER, SWITCHES] if "switchable" in options else [WALKER]
