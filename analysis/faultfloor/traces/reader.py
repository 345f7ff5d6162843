"""Reads any text that lists faults, as a stream. Its first lines decide how."""

import functools
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import cast

import numpy as np

from faultfloor.config.text import encoding_of
from faultfloor.errors import BadInputError
from faultfloor.traces.counter import find_counter
from faultfloor.traces.format import MAGIC, Batch, Change, Fault, Source, batched
from faultfloor.traces.perf_trace import find_perf_trace
from faultfloor.traces.samples import NO_ADDRESS, USER_ONLY, Layout, Samples, UnusableError
from faultfloor.traces.tables import find_calls, find_table
from faultfloor.traces.tasks import FOLLOWED, Tasks
from faultfloor.traces.tracepoints import find_tracepoints

MAX_LINE = 1 << 16
BLOCK = 1 << 17
# With so many faults and none in kernel mode, it is likely that those were not recorded.
MANY_FAULTS = 20

LOST = re.compile(
    r"\[LOST (\d*) ?EVENTS\]|\[(\d*) ?EVENTS DROPPED\]|PERF_RECORD_LOST lost (\d+)"
    r"|^(?:LOST|Lost) (\d+) events|events and lost (\d+) chunks",
    re.MULTILINE,
)
OVERWRITTEN = re.compile(r"(?:entries-in-buffer/entries-written: |# latency: \d+ us, #)(\d+)/(\d+)")
ARCHITECTURE = re.compile(r"# arch\s*: (\S+)")
SAMPLED = re.compile(r"# event : name = \S*fault.*sample_freq \} = (?!1\b)(\d+)")
RAW_FTRACE = re.compile(r"^[0-9a-f]+ [0-9a-f]+ [0-9a-f]+ type: \d+$", re.MULTILINE)
MAJOR = re.compile(r"^(?!#).*\smajor-faults\S*: ", re.MULTILINE)
BINARY = {
    b"PERFILE2": "is perf's binary file. Give `perf script` of it.",
    b"\x17\x08Dtracing": "is trace-cmd's binary file. Give `trace-cmd report -t` of it.",
    MAGIC.encode(): "is a trace already. Replay it with `run replay --set workload.trace=FILE`.",
}


class TextReader:
    """Only one event is read, so that no fault is counted twice."""

    def __init__(self, name: str, stream: io.BufferedReader, radix: int | None = None) -> None:
        self.name, self.stream, self.radix = name, stream, radix
        self.found = Source(source="", unit="ns")
        self.tasks: Tasks | None = None
        self.layout: Layout | None = None
        self.number = 0
        """The lines before the block that is being read."""
        self.count = self.unknown = self.in_kernel = self.backwards = 0
        self.unreadable = self.first_unreadable = 0
        self.time: int | None = None

    def _text(self) -> Iterator[str]:
        raw: io.BufferedReader | gzip.GzipFile = self.stream
        if raw.peek(2).startswith(b"\x1f\x8b"):
            raw = gzip.GzipFile(fileobj=raw)
        start = raw.peek(len(MAGIC))
        for magic, cause in BINARY.items():
            if start.startswith(magic):
                raise BadInputError(f"{self.name} {cause}")
        text = io.TextIOWrapper(raw, encoding_of(start), errors="replace")
        # A cut in a gzip file costs the piece that it is in, so those pieces are small.
        return iter(functools.partial(text.read, BLOCK if raw is self.stream else 1024), "")

    def _pieces(self) -> Iterator[str]:
        try:
            yield from self._text()
        except EOFError:
            self.found.warnings.append("The gzip file is cut short; its faults so far were read.")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise BadInputError(f"{self.name} is a damaged gzip file: {error}") from None

    def _blocks(self) -> Iterator[str]:
        """Whole lines, each with its call chain. Only the last block may lack its newline."""
        held: list[str] = []
        size = 0
        for piece in self._pieces():
            held.append(piece)
            if (size := size + len(piece)) < BLOCK:
                continue
            text = "".join(held)
            cut = last = text.rfind("\n", 0, -1)
            while cut >= 0 and text[cut + 1] in "\t\n":
                cut = text.rfind("\n", 0, cut)
            if last < 0 and len(text) > MAX_LINE:
                raise BadInputError(
                    f"{self.name} has a line of more than 64 KiB, so it lists no faults"
                )
            cut = cut if cut >= 0 else last
            yield text[: cut + 1]
            held, size = [text[cut + 1 :]], 0
        yield "".join(held)

    def _refuse(self, cause: object, line: int | None = None) -> BadInputError:
        return BadInputError(f"{self.name}{f', line {line}' if line else ''}: {cause}")

    def _choose(self, lines: str) -> Layout | None:
        calls = functools.partial(find_calls, radix=self.radix)
        finders: list[Callable[[str, Source], Layout | None]]
        finders = [find_tracepoints, calls, find_perf_trace, find_counter]
        if not self.number:
            finders.insert(0, functools.partial(find_table, radix=self.radix))
        refusal = None
        for find in finders:
            try:
                if layout := find(lines, self.found):
                    layout.begin(self._read(layout, lines))
                    return layout
            except UnusableError as error:
                refusal = refusal or error
                if find is not find_tracepoints:
                    break
        if not refusal and RAW_FTRACE.search(lines):
            refusal = UnusableError(
                "ftrace's options `raw` and `hex` print no addresses. Turn them off in "
                "trace_options, and read `trace` again."
            )
        if refusal:
            raise self._refuse(refusal)
        return None

    def _choose_uncut(self, lines: str) -> Layout | None:
        """A last line without its newline may be cut, so it counts only if the others fail."""
        if lines.endswith("\n"):
            return self._choose(lines)
        with suppress(BadInputError):
            if layout := self._choose(lines[: lines.rfind("\n") + 1]):
                return layout
        return self._choose(lines + "\n")

    def _read(self, layout: Layout, lines: str) -> Samples:
        try:
            return layout.read(lines)
        except UnusableError as error:
            for number, line in enumerate(lines.split("\n"), self.number + 1):
                try:
                    layout.read(line + "\n")
                except UnusableError as cause:
                    raise self._refuse(cause, number) from None
            raise self._refuse(error) from None

    def _whole_lines(self, block: str) -> str:
        """`block` without a last line that is cut short."""
        if block.endswith("\n"):
            return block
        lines, _, last = block.rpartition("\n")
        if not last.strip() or not self.layout or self.layout.is_filler(last):
            return block + "\n" if last else block
        faults = self._read(self.layout, last + "\n").address if self.layout.is_whole(last) else []
        if faults or LOST.search(last) or "PERF_RECORD_" in last:
            return block + "\n"
        self.found.warnings.append("The last line is cut short, or is no fault; it was left out.")
        return lines + "\n"

    def _check_header(self, lines: str) -> None:
        if "# " not in lines:
            return
        if (machine := ARCHITECTURE.search(lines)) and not re.match(r"x86|i\d86", machine[1]):
            raise self._refuse(f"it was recorded on {machine[1]}. Record on an x86 machine.")
        if SAMPLED.search(lines):
            raise self._refuse("its header says that faults were sampled. Record with `-c 1`.")

    def _note_others(self, others: str, block: str) -> None:
        """Takes in the lines of `block` that are no faults."""
        if re.search("LOST|Lost|lost|DROPPED", others):
            # Where ftrace gives no number, at least one is lost.
            self.found.lost += sum(int("".join(lost) or 1) for lost in LOST.findall(others))
        if "# " in others:
            self.found.lost += sum(int(b) - int(a) for a, b in OVERWRITTEN.findall(others))
        if not self.layout:
            return
        if "major-faults" in others and not self.layout.damaged.search(" major-faults: "):
            self.found.major += len(MAJOR.findall(others))
        for damaged in self.layout.damaged.finditer(others):
            if not self.unreadable:
                start = others.rfind("\n", 0, damaged.start()) + 1
                line = others[start : others.index("\n", start) + 1]
                place = f"\n{block}".index(f"\n{line}")
                self.first_unreadable = self.number + block.count("\n", 0, place) + 1
            self.unreadable += 1

    def _gaps(self, samples: Samples) -> list[int]:
        gaps = samples.time
        if len(gaps) and self.layout and not self.layout.gives_gaps:
            gaps = np.diff(gaps, prepend=gaps[0] if self.time is None else self.time)
            self.time = int(samples.time[-1])
            self.backwards += int((gaps < 0).sum())
        return cast(list[int], gaps.clip(min=0).tolist())

    def _take(self, block: str) -> Iterator[Batch | Change]:
        if self.layout:
            samples = self._read(self.layout, block)
        else:
            samples = Samples([], [], np.zeros(0, np.int64), [], [], 0, [block])
        if others := "".join(samples.between):
            self._note_others(others, block)
            if not self.tasks and FOLLOWED.search(others):
                self.tasks = Tasks(self.found)
        self.count += len(samples.address)
        self.unknown += samples.address.count("0")
        self.found.major += samples.major
        self.in_kernel = self.in_kernel or any("\tuser" not in kind for kind in set(samples.kind))
        gaps = self._gaps(samples)
        if self.tasks and not (self.layout and self.layout.gives_gaps):
            yield from batched(self.tasks.follow(samples, gaps))
        elif gaps:
            yield Batch(samples.process, samples.address, samples.kind, gaps)
        self.number += block.count("\n")

    def batches(self) -> Iterator[Batch | Change]:
        for block, following in itertools.pairwise(itertools.chain(self._blocks(), [""])):
            if not self.layout:
                self._check_header(block)
                # A block may end just after its first fault, so the next one is looked at too.
                self.layout = self._choose_uncut(block + following)
            yield from self._take(self._whole_lines(block))
        if self.tasks:
            yield from batched(self.tasks.finish())
        self._conclude()

    def faults(self) -> Iterator[Fault]:
        for batch in self.batches():
            if isinstance(batch, Batch):
                for process, address, kind, gap in zip(*batch, strict=True):
                    yield Fault._make((process, int(address, 16), *kind.split(), gap))

    def _conclude(self) -> None:
        found, warn = self.found, self.found.warnings.append
        if not self.count:
            raise BadInputError(
                f"{self.name} has no page faults as `perf script`, ftrace or `perf trace -F all` "
                "print them, and is no list of addresses or table with a column `address`. Import "
                "perf.data itself, or let `trace record` record some."
            )
        if self.unknown == self.count:
            raise self._refuse(NO_ADDRESS)
        if self.unreadable > self.count:
            raise self._refuse(
                f"this line and {self.unreadable - 1} more are damaged, or are not laid out as the "
                f"{self.count} faults that could be read. Import each recording by itself.",
                self.first_unreadable,
            )
        if self.unreadable:
            warn(
                f"{self.unreadable} lines of faults could not be read and were left out. The first "
                f"is line {self.first_unreadable}."
            )
        if found.lost:
            warn(f"{found.lost} events were lost in recording.")
        if self.backwards:
            warn(
                f"Time goes backwards at {self.backwards} of the faults, as when recordings are "
                "joined or cores are out of order. Those gaps are 0, and the others are kept."
            )
        if found.major == self.count:
            warn(
                "Every fault is a major one, so the minor faults are missing. Record with "
                "`perf trace -F all`, or the event page-faults."
            )
        elif not self.in_kernel and self.count >= MANY_FAULTS and USER_ONLY not in found.warnings:
            warn(
                "No fault is in kernel mode, so those may have been left out. Record as root, and "
                "with both of the tracepoints."
            )
