"""The symbols of an ELF file."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile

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


@dataclass(frozen=True)
class Symbols:
    addresses: dict[str, int]


def symbols_of(path: Path) -> Symbols:
    return _read(path, hash_file(path))


@functools.cache
def _read(path: Path, _version: str) -> Symbols:
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        table = elf.get_section_by_name(".symtab")
        if table is None:
            return Symbols({})
        entries = np.frombuffer(table.data(), ENTRIES[elf.elfclass])
        text = elf.get_section(table["sh_link"]).data().decode("latin-1")
    names = [text[start : text.index("\0", start)] for start in entries["name"].tolist()]
    return Symbols(dict(zip(names, entries["value"].tolist(), strict=True)))
