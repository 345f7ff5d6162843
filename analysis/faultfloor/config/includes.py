"""The files that a source in C or C++ takes in."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from faultfloor.storage import hash_file

NAMING_LINE = re.compile(r"^.*(?:#\s*(?:include|define|embed)|\.incbin|\.include).*$", re.MULTILINE)
QUOTED_NAME = re.compile(r'["<]([^"<>\\/][^"<>\\]{0,200})\\?[">]')


@functools.cache
def _named(path: Path, _version: str) -> list[str]:
    return QUOTED_NAME.findall("\n".join(NAMING_LINE.findall(path.read_text("latin-1"))))


def with_includes(files: Iterable[Path], *searched: Path) -> set[Path]:
    """`files`, and all that they include from their own folders or from the `searched` ones."""
    found, waiting = set(), list(files)
    while waiting:
        if (path := Path(os.path.normpath(waiting.pop()))) not in found:
            found.add(path)
            names = _named(path, hash_file(path))
            places = (folder / name for folder in (path.parent, *searched) for name in names)
            waiting += filter(os.path.isfile, places)
    return found
