"""The trace file: gzipped text, with a line of JSON and then a table of faults."""

import functools
import gzip
import itertools
import json
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from faultfloor import __version__
from faultfloor.errors import BadInputError, invalid
from faultfloor.storage import written_atomically

FORMAT = 1
MAGIC = "# faultfloor trace "
MAX_HEADER_BYTES = 1 << 16
UNKNOWN = "?"
PRESENT, WRITE, USER, FETCH = 1, 2, 4, 16
# Gaps are counted in steps of this many nanoseconds, up to the limit.
GAP_STEP, GAP_LIMIT = 10, 100_000
SHORTEST_GAPS = 0.05
ROW, BATCH = "%d\t%#x\t%s\t%s\t%s\t%s\t%d\n", 512


class Fault(NamedTuple):
    process: int
    address: int
    access: str
    """r, w or x."""
    page: str
    """absent or present."""
    mode: str
    """user or kernel."""
    backing: str
    """anon, file, or shared for a write that goes to the file itself."""
    gap: int
    """Since the fault before it, in the header's unit."""


VALUES = {
    "access": ("r", "w", "x", UNKNOWN),
    "page": ("absent", "present", UNKNOWN),
    "mode": ("user", "kernel", UNKNOWN),
    "backing": ("anon", "file", "shared", UNKNOWN),
}


@functools.cache
def kind_of(error_code: int) -> tuple[str, str, str]:
    """The access, page and mode that x86's error code gives."""
    access = "x" if error_code & FETCH else "w" if error_code & WRITE else "r"
    page = "present" if error_code & PRESENT else "absent"
    return access, page, "user" if error_code & USER else "kernel"


class Source(BaseModel):
    """What a reader knows once it has given its last fault."""

    source: str
    unit: Literal["ns", "cycles"]
    """Nanoseconds run from fault to fault. Cycles leave out the faults themselves."""
    lost: int = 0
    major: int = 0
    last_gap: int = 0
    around_pages: int | None = Field(default=None, ge=1, le=512)
    """The size of fault-around, if it was recorded."""
    warnings: list[str] = []
    provenance: dict[str, str] = {}


class Header(Source):
    format: int = FORMAT
    faults: int
    kernel_mode: int
    processes: int
    not_recorded: list[str]
    """The columns in which any fault has `?`."""
    bare_gap: int
    """In nanoseconds: the shortest gaps, which hold a fault and next to no work."""


def _shortest(gaps: Counter[int]) -> int:
    left = SHORTEST_GAPS * gaps.total()
    for gap in sorted(gaps):
        if (left := left - gaps[gap]) <= 0:
            return gap * GAP_STEP
    return 0


def write_trace(path: Path, faults: Iterable[Fault], describe: Callable[[], Source]) -> Header:
    """Takes `faults` as a stream. Nothing is written if it raises."""
    kinds: Counter[tuple[str, ...]] = Counter()
    gaps: Counter[int] = Counter()
    processes: set[int] = set()
    stream = iter(faults)
    with tempfile.TemporaryFile(dir=path.parent) as body:
        with gzip.GzipFile("", "wb", 1, body, mtime=0) as packed:
            # By columns, the loops run inside the library, at twice the speed.
            while batch := list(itertools.islice(stream, BATCH)):
                packed.write("".join(map(ROW.__mod__, batch)).encode())
                owners, _, *kind, lengths = zip(*batch, strict=True)
                processes.update(owners)
                kinds.update(zip(*kind, strict=True))
                steps = [
                    (gap if gap < GAP_LIMIT else GAP_LIMIT) // GAP_STEP for gap in lengths if gap
                ]
                gaps.update(steps)

        source = describe()
        source.provenance["faultfloor"] = __version__
        header = Header(
            **source.model_dump(),
            faults=kinds.total(),
            kernel_mode=sum(count for kind, count in kinds.items() if "kernel" in kind),
            processes=len(processes),
            not_recorded=[
                name for i, name in enumerate(VALUES) if any(kind[i] == UNKNOWN for kind in kinds)
            ],
            bare_gap=_shortest(gaps) if source.unit == "ns" else 0,
        )
        top = MAGIC + header.model_dump_json() + "\n" + "\t".join(Fault._fields) + "\n"
        body.seek(0)
        # Gzip members that follow each other read as one.
        with written_atomically(path) as partial, partial.open("wb") as out:
            out.write(gzip.compress(top.encode(), mtime=0))
            shutil.copyfileobj(body, out)
    return header


def _lines(path: Path) -> Iterator[str]:
    try:
        with gzip.open(path, "rt", encoding="utf-8") as text:
            while line := text.readline(MAX_HEADER_BYTES):
                yield line
    except (gzip.BadGzipFile, UnicodeError):
        raise BadInputError(f"{path} is no whole trace. `trace import` makes one.") from None
    except (EOFError, zlib.error):
        raise BadInputError(f"{path} is damaged or cut short") from None
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


def read_header(path: Path) -> Header:
    first = next(_lines(path), "")
    try:
        version = json.loads(first.removeprefix(MAGIC))["format"]
    except (ValueError, KeyError, TypeError):
        raise BadInputError(f"{path} is no trace. `trace import` makes one.") from None
    if version != FORMAT:
        raise BadInputError(f"{path} has format {version!r}; this release reads format {FORMAT}")
    try:
        return Header.model_validate_json(first.removeprefix(MAGIC))
    except ValidationError as error:
        raise invalid(path, error) from None


def read_faults(path: Path) -> Iterator[Fault]:
    expected, count = read_header(path).faults, 0
    for number, line in enumerate(_lines(path), 1):
        if number <= 2:
            continue
        try:
            process, address, *kind, gap = line.split()
            if not all(each in known for each, known in zip(kind, VALUES.values(), strict=True)):
                raise ValueError
            fault = Fault(
                int(process), int(address, 16), kind[0], kind[1], kind[2], kind[3], int(gap)
            )
        except ValueError:
            raise BadInputError(f"{path}, line {number}: this is no fault") from None
        count += 1
        yield fault
    if count != expected:
        raise BadInputError(f"{path} has {count} faults, and its header says {expected}")
