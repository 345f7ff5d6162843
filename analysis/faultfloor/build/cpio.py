"""Archives in cpio's "newc" format. The cpio tool would need root for a device node."""

import os


def member(
    name: str, mode: int, data: bytes = b"", modified: int = 0, device: tuple[int, int] = (0, 0)
) -> bytes:
    path = os.fsencode(name) + b"\0"
    fields = (0, mode, 0, 0, 1, modified, len(data), 0, 0, *device, len(path), 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields)).encode() + path
    return b"".join(part + bytes(-len(part) % 4) for part in (header, data))


TRAILER = member("TRAILER!!!", 0)
