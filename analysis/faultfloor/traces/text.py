"""Reads what `perf script`, ftrace and `perf trace` print, as a stream."""

import codecs
import functools
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from faultfloor.errors import BadInputError
from faultfloor.traces.format import UNKNOWN, USER, Fault, Header, Source, kind_of, write_trace

MAX_LINE = 1 << 16
KERNEL_ADDRESSES = 1 << 63
# Those of the Intel SDM, and AMD's for SEV.
X86_ERROR_BITS = 0xFF | 1 << 15 | 1 << 31 | 1 << 34
# `perf trace` gives offsets in files, so each file gets addresses of its own above the user's.
FIRST_FILE, FILE_SPAN = 1 << 48, 1 << 40

# A process's name may hold anything, so a line is read from its id on.
STAMP = re.compile(
    r"(?:^|[\s-])(\d+)(?:/\d+)?\s+(?:\(\s*([\d-]+)\)\s+)?(?:\[\d+\]\s+)?(?:[a-zA-Z.][\w.]{3,4}\s+)?"
    r"(\d+)\.:\s+(?:(\d+)\s+)?(?:[\w-]+:)?$"
)
FRACTION = re.compile(r"(.*)[.,](\d+):(.*)")
TRACEPOINT = re.compile(r"(user|kernel):\s+address=(\S+)\s+ip=\S+\s+error_code=0x([0-9a-f]+)\s*$")
COUNTER_NAME = re.compile(
    r"\b(?:page-|minor-|major-)?faults(?:/[^/]*/)?:(?:[a-zA-Z]{1,4}:)?(?=\s|$)"
)
COUNTER = re.compile(r"\s*([0-9a-f]+)(?: \S.*? \((.*?)\)+)?(?:\s+([0-9a-f]+)(?:\s.*)?)?\s*$")
PERF_TRACE = re.compile(
    r"\s*(\d+)[.,](\d+)\s*(?:\(.*?\))?:? (?:.*/(\d+) )?\s*(min|maj)fault \[.*\] => "
    r"(?:(.*)@)?0x([0-9a-f]+) \(([dx?])(.)\)\s*$"
)
LOST = re.compile(r"\[LOST (\d*) ?EVENTS\]|PERF_RECORD_LOST lost (\d+)|^LOST (\d+) events")
OVERWRITTEN = re.compile(r"entries-in-buffer/entries-written: (\d+)/(\d+)")
ARCHITECTURE = re.compile(r"# arch\s*: (\S+)")

NO_ADDRESS = "it has no fault addresses. Record with `-d`, and print with `perf script -F +addr`."


# Takes the fields as one tuple, in half the time of Fault's own constructor.
_fault: Callable[[tuple[object, ...]], Fault] = functools.partial(tuple.__new__, Fault)


@functools.lru_cache(maxsize=256)
def _backing(mapping: str | None) -> str:
    if not mapping or mapping == "[unknown]":
        return UNKNOWN
    return (
        "file" if mapping[0] == "/" and not mapping.startswith(("//anon", "/dev/zero")) else "anon"
    )


@functools.lru_cache(maxsize=256)
def _coarse_stamp(start: str, end: str) -> tuple[int, int, str | None] | None:
    """The process, whole seconds and period around a time's fraction. Many lines share them."""
    if not (stamp := STAMP.search(f"{start}.:{end}")):
        return None
    thread, group, seconds, period = stamp.groups()
    return int(group if group and group.isdigit() else thread), int(seconds) * 10**9, period


class TextReader:
    """The first fault decides which event is read, so that none is counted twice."""

    def __init__(self, name: str, stream: io.BufferedReader) -> None:
        self.name, self.stream = name, stream
        self.found = Source(source="", unit="ns")
        self.parse: Callable[[str], Fault | None] = self._parse_any
        self.number = self.unreadable = 0
        self.time: int | None = None
        self.following = ""
        self.counts_apart: bool | None = None
        self.files: dict[str, int] = {}

    def _refuse(self, cause: str) -> BadInputError:
        return BadInputError(f"{self.name}, line {self.number}: {cause}")

    def _lines(self) -> Iterator[str]:
        raw: io.BufferedReader | gzip.GzipFile = self.stream
        try:
            if raw.peek(2).startswith(b"\x1f\x8b"):
                raw = gzip.GzipFile(fileobj=raw)
            start = raw.peek(8)
            if start.startswith(b"PERFILE2"):
                raise BadInputError(f"{self.name} is perf's binary file. Give `perf script` of it.")
            wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(raw, "utf-16" if wide else "utf-8-sig", errors="replace")
            yield from iter(functools.partial(text.readline, MAX_LINE), "")
        except EOFError:
            self.found.warnings.append("The gzip file is cut short; its faults so far were read.")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise BadInputError(f"{self.name} is a damaged gzip file: {error}") from None

    def faults(self) -> Iterator[Fault]:
        lines, count = self._lines(), 0
        self.following = next(lines, "")
        while line := self.following:
            self.following = next(lines, "")
            self.number += 1
            if "fault" in line and (fault := self.parse(line)):
                count += 1
                yield fault
            elif not self.following and line[-1] != "\n" and line.strip() and line[0] not in "#\t":
                self.found.warnings.append(
                    "The last line is cut short, or is no fault; it was left out."
                )
            else:
                self._other(line)
        if not count:
            raise BadInputError(
                f"{self.name} has no page faults as `perf script`, ftrace or `perf trace -F all` "
                "print them. `trace record` records some."
            )
        if self.unreadable:
            self.found.warnings.append(f"{self.unreadable} lines of faults could not be read.")
        if self.found.lost:
            self.found.warnings.append(f"{self.found.lost} events were lost in recording.")

    def _other(self, line: str) -> None:
        if "LOST" in line and (lost := LOST.search(line)):
            # Where ftrace gives no number, at least one is lost.
            self.found.lost += int("".join(lost.groups("")) or 1)
        elif overwritten := line[0] == "#" and OVERWRITTEN.search(line):
            self.found.lost += int(overwritten[2]) - int(overwritten[1])
        elif (machine := ARCHITECTURE.match(line)) and not re.match(r"x86|i\d86", machine[1]):
            raise self._refuse(f"it was recorded on {machine[1]}. Record on an x86 machine.")

    def _skip(self) -> None:
        self.unreadable += bool(self.following)

    def _gap(self, time: int) -> int:
        before = time if self.time is None else self.time
        # Events of several cores may be a little out of order.
        self.time = time if time > before else before
        return self.time - before

    def _parse_any(self, line: str) -> Fault | None:
        parsers = {
            "tracepoints": self._parse_tracepoint,
            "perf's fault counter": self._parse_counter,
            "perf trace": self._parse_perf_trace,
        }
        for source, parse in parsers.items():
            if not line.startswith("#") and (fault := parse(line)):
                self.found.source, self.parse = source, parse
                return fault
        return None

    def _stamp(self, before: str) -> tuple[int, int] | None:
        """The process and the time, from what precedes an event's name."""
        parts = FRACTION.match(before)
        if not parts or not (stamp := _coarse_stamp(parts[1], parts[3])):
            return None
        process, seconds, period = stamp
        if period not in (None, "1"):
            raise self._refuse(f"one sample stands for {period} faults. Record with `-c 1`.")
        return process, seconds + int((parts[2] + "000000000")[:9])

    def _parse_tracepoint(self, line: str) -> Fault | None:
        before, _, after = line.rpartition("page_fault_")
        event = TRACEPOINT.match(after)
        stamp = event and self._stamp(before)
        if not event or not stamp:
            if after.startswith(("user:", "kernel:")):
                self._skip()
            return None
        mode, address, digits = event.groups()
        code = int(digits, 16)
        if code & ~X86_ERROR_BITS:
            raise self._refuse(f"{code:#x} is not an x86 error code. Record on an x86 machine.")
        if mode == "user" and not code & USER and line[-1] != "\n":
            return None
        if address[:2] != "0x":
            if mode == "user":
                raise self._refuse(
                    f"perf printed an address as {address}. Record `page-faults -d`."
                )
            self._skip()
            return None
        access, page, _ = kind_of(code)
        return _fault(
            (stamp[0], int(address, 16), access, page, mode, UNKNOWN, self._gap(stamp[1]))
        )

    def _first_caller(self) -> str | None:
        """With call chains, the instruction pointer starts the next line."""
        caller = re.match(r"\t\s*([0-9a-f]+) ", self.following)
        return caller[1] if caller else None

    def _parse_counter(self, line: str) -> Fault | None:
        name = COUNTER_NAME.search(line)
        stamp = name and self._stamp(line[: name.start()])
        if not name or not stamp:
            return None
        # page-faults counts what minor-faults and major-faults do.
        apart = name[0].startswith(("minor", "major"))
        if self.counts_apart not in (None, apart):
            return None
        self.counts_apart = apart
        event = COUNTER.match(line, name.end())
        caller = event and (event[3] or self._first_caller())
        if not event or not caller or not int(event[1], 16):
            if self.time is None:
                raise self._refuse(NO_ADDRESS)
            self._skip()
            return None
        address, pointer = int(event[1], 16), int(caller, 16)
        self.found.major += name[0].startswith("major")
        access = "x" if address == pointer else UNKNOWN
        mode = "kernel" if pointer >= KERNEL_ADDRESSES else "user"
        return Fault(
            stamp[0], address, access, UNKNOWN, mode, _backing(event[2]), self._gap(stamp[1])
        )

    def _parse_perf_trace(self, line: str) -> Fault | None:
        event = PERF_TRACE.match(line)
        if not event:
            if "fault [" in line:
                self._skip()
            return None
        whole, fraction, process, size, mapping, place, kind, level = event.groups()
        address, backing = int(place, 16), _backing(mapping)
        if backing == "file":
            address += FIRST_FILE + FILE_SPAN * self.files.setdefault(mapping, len(self.files))
        self.found.major += size == "maj"
        access, mode = "x" if kind == "x" else UNKNOWN, "kernel" if level == "k" else "user"
        gap = self._gap(int(whole + (fraction + "000000")[:6]))
        return Fault(int(process or 0), address, access, UNKNOWN, mode, backing, gap)


def import_text(path: Path, out: Path) -> Header:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    with stream:
        reader = TextReader(str(path), stream)
        return write_trace(out, reader.faults(), lambda: reader.found)
