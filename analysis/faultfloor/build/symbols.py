"""The symbols of an ELF file, and where its functions start."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from faultfloor.storage import hash_file

# pyelftools takes seconds over a kernel's symbols, so it only finds the table.
ENTRIES = {
    32: np.dtype(
        [("name", "<u4"), ("value", "<u4"), ("size", "<u4"), ("info", "<u2"), ("section", "<u2")]
    ),
    64: np.dtype(
        [("name", "<u4"), ("info", "<u2"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
    ),
}
# Version 1, and the encodings that GNU linkers use: a 4-byte pointer, count and offsets.
UNWIND_HEADER = b"\x01\x1b\x03\x3b"


@dataclass(frozen=True)
class Symbols:
    addresses: dict[str, int]


def symbols_of(path: Path) -> Symbols:
    return _read(path, hash_file(path))


def _table(elf: ELFFile, *sections: str) -> tuple[list[str], NDArray[Any]]:
    """The names and entries of the first of `sections` that there is."""
    table = next(filter(None, map(elf.get_section_by_name, sections)), None)
    if table is None:
        return [], np.empty(0, ENTRIES[elf.elfclass])
    entries = np.frombuffer(table.data(), ENTRIES[elf.elfclass])
    text = elf.get_section(table["sh_link"]).data()
    names = (text[start : text.index(0, start)] for start in entries["name"].tolist())
    return [name.decode(errors="replace") for name in names], entries


@functools.cache
def _read(path: Path, _version: str) -> Symbols:
    with path.open("rb") as stream:
        names, entries = _table(ELFFile(stream), ".symtab")
    return Symbols(dict(zip(names, entries["value"].tolist(), strict=True)))


def _unwound_starts(elf: ELFFile) -> list[int]:
    """Even a stripped program lists its functions for the unwinder."""
    for index in elf.iter_segments("PT_GNU_EH_FRAME"):
        if (data := index.data()).startswith(UNWIND_HEADER):
            count = int.from_bytes(data[8:12], "little")
            offsets = np.frombuffer(data[12 : 12 + 8 * count], "<i4")[::2]
            return [index["p_vaddr"] + offset for offset in offsets.tolist()]
    return []


def function_starts(elf: ELFFile) -> dict[int, str]:
    """Names by address, in order. A function with no symbol has an empty one."""
    code = {
        number: section
        for number, section in enumerate(elf.iter_sections())
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
    }
    found = [(address, 0, "") for address in _unwound_starts(elf)]
    found += [(each["sh_addr"], 0, each.name * ("plt" in each.name)) for each in code.values()]
    names, entries = _table(elf, ".symtab", ".dynsym")
    columns = (entries[field].tolist() for field in ("value", "size", "section"))
    found += [
        (address, size, name)
        for name, address, size, section in zip(names, *columns, strict=True)
        if name and section in code
    ]

    # Of several names for one address, the one that a programmer would call comes first.
    found.sort(key=lambda f: (f[0], not f[1], not f[2], f[2].startswith("_"), len(f[2]), f[2]))
    starts: dict[int, str] = {}
    covered = 0
    for address, size, name in found:
        if address not in starts and (size or address >= covered):
            starts[address], covered = name, max(covered, address + size)
    return starts
