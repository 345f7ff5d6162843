"""Archives in cpio's "newc" format. The cpio tool would need root for a device node."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

HEADER_BYTES = 110


def member(
    name: str, mode: int, data: bytes = b"", modified: int = 0, device: tuple[int, int] = (0, 0)
) -> bytes:
    path = os.fsencode(name) + b"\0"
    fields = (0, mode, 0, 0, 1, modified, len(data), 0, 0, *device, len(path), 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields)).encode() + path
    return b"".join(part + bytes(-len(part) % 4) for part in (header, data))


def parents_of(paths: Iterable[PurePath]) -> Iterator[bytes]:
    """The folders that must precede `paths`."""
    for name in sorted({str(parent) for path in paths for parent in path.parents}):
        yield member(name, stat.S_IFDIR | 0o755)


def executables(archive: Path) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each file that may be executed."""
    with archive.open("rb") as stream:
        while header := stream.read(HEADER_BYTES):
            mode, size, name_size = (int(header[6 + 8 * i :][:8], 16) for i in (1, 6, 11))
            name = os.fsdecode(stream.read(name_size)[:-1])
            start = stream.seek(-stream.tell() % 4, os.SEEK_CUR)
            if stat.S_ISREG(mode) and mode & stat.S_IXUSR:
                yield name, stream.read(size)
            stream.seek(start + size + -size % 4)


TRAILER = member("TRAILER!!!", 0)
