"""Archives in cpio's "newc" format. The cpio tool would need root for a device node."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import BinaryIO

from faultfloor.errors import BadInputError

HEADER_BYTES = 110
ELF_MAGIC = b"\x7fELF"


def _header(
    name: str, mode: int, size: int, modified: int, device: tuple[int, int] = (0, 0)
) -> bytes:
    path = os.fsencode(name) + b"\0"
    fields = (0, mode, 0, 0, 1, modified, size, 0, 0, *device, len(path), 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields)).encode() + path
    return header + bytes(-len(header) % 4)


def member(
    name: str, mode: int, data: bytes = b"", modified: int = 0, device: tuple[int, int] = (0, 0)
) -> bytes:
    return _header(name, mode, len(data), modified, device) + data + bytes(-len(data) % 4)


def check_sizes(paths: Iterable[Path]) -> None:
    if large := [path for path in paths if path.stat().st_size >= 1 << 32]:
        raise BadInputError(f"{large[0]} is too large: a file in the guest has less than 4 GiB")


def write_file(out: BinaryIO, name: str, mode: int, path: Path, modified: int) -> None:
    """As `member`, for a file that need not fit in memory."""
    size = path.stat().st_size
    out.write(_header(name, mode, size, modified))
    start = out.tell()
    with path.open("rb") as data:
        shutil.copyfileobj(data, out)
    if out.tell() - start != size:
        raise BadInputError(f"{path} changed its size while it was read")
    out.write(bytes(-size % 4))


def parents_of(paths: Iterable[PurePath]) -> Iterator[bytes]:
    """The folders that must precede `paths`."""
    for name in sorted({str(parent) for path in paths for parent in path.parents}):
        yield member(name, stat.S_IFDIR | 0o755)


def _members(stream: BinaryIO) -> Iterator[tuple[str, int, int, int]]:
    """Each one's name, mode, time and size. Meanwhile `stream` stands at its contents."""
    while header := stream.read(HEADER_BYTES):
        mode, modified, size, name_size = (int(header[6 + 8 * i :][:8], 16) for i in (1, 5, 6, 11))
        name = os.fsdecode(stream.read(name_size)[:-1])
        start = stream.seek(-stream.tell() % 4, os.SEEK_CUR)
        yield name, mode, modified, size
        stream.seek(start + size + -size % 4)


def executables(archive: Path) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each ELF file that may be executed, or is a library."""
    with archive.open("rb") as stream:
        for name, mode, _, size in _members(stream):
            is_library = ".so" in PurePath(name).suffixes or name.endswith(".node")
            is_candidate = stat.S_ISREG(mode) and (mode & stat.S_IXUSR or is_library)
            if is_candidate and stream.read(min(size, 4)) == ELF_MAGIC:
                yield name, ELF_MAGIC + stream.read(size - 4)


def unpack(archive: Path, folder: Path) -> None:
    """For one of our own archives of a tree."""
    with archive.open("rb") as stream:
        for name, mode, modified, size in _members(stream):
            path = folder / name.lstrip("/")
            if stat.S_ISDIR(mode):
                path.mkdir(exist_ok=True)
            elif stat.S_ISLNK(mode):
                path.symlink_to(os.fsdecode(stream.read(size)))
            else:
                path.write_bytes(stream.read(size))
                path.chmod(stat.S_IMODE(mode))
                os.utime(path, (modified, modified))


TRAILER = member("TRAILER!!!", 0)
