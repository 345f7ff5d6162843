"""Imports a file of any kind that lists faults."""

import gzip
import io
import shutil
import tempfile
import zlib
from pathlib import Path

from faultfloor.errors import BadInputError
from faultfloor.traces.format import Header, write_batches
from faultfloor.traces.perf_data import import_perf_data
from faultfloor.traces.reader import TextReader

PERF_MAGIC, GZIP_MAGIC = b"PERFILE2", b"\x1f\x8b"


def _is_packed_perf_data(start: bytes) -> bool:
    try:
        unpacked = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(start, len(PERF_MAGIC))
    except zlib.error:
        return False
    return unpacked == PERF_MAGIC


def _import_copy(stream: io.BufferedIOBase, name: str, out: Path) -> Header:
    """perf reads its file out of order, so it cannot take it packed or from a pipe."""
    with tempfile.NamedTemporaryFile(dir=out.parent, prefix=".perf.data.") as copy:
        try:
            shutil.copyfileobj(stream, copy)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadInputError(f"{name} is a damaged gzip file: {error}") from None
        copy.flush()
        return import_perf_data(Path(copy.name), out, name)


def import_text(path: Path, out: Path, radix: int | None = None) -> Header:
    """`path` may also be perf.data. `radix` is that of a table's addresses that have no 0x."""
    # `perf record --threads` writes a folder.
    if (path / "data").is_file():
        return import_perf_data(path, out)
    try:
        stream = path.open("rb")
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    with stream:
        start = stream.peek(len(PERF_MAGIC))
        if start.startswith(PERF_MAGIC):
            if path.is_file():
                return import_perf_data(path.resolve(), out, str(path))
            return _import_copy(stream, str(path), out)
        if start.startswith(GZIP_MAGIC) and _is_packed_perf_data(start):
            return _import_copy(gzip.GzipFile(fileobj=stream), str(path), out)
        reader = TextReader(str(path), stream, radix)
        return write_batches(out, reader.batches(), lambda: reader.found)
