"""Makes a trace of the faults that the plug-in listed."""

from collections.abc import Iterator
from pathlib import Path

from faultfloor.traces.format import VALUES, Fault, Source, kind_of, write_trace

LISTING = "faults.txt"


def convert(work: Path, out: Path, provenance: dict[str, str]) -> None:
    source = Source(source="the QEMU engine", unit="cycles", provenance=provenance)
    processes: dict[int, int] = {}

    def faults() -> Iterator[Fault]:
        failed = 0
        with (work / LISTING).open() as lines:
            for line in lines:
                gap, *fields = map(int, line.split())
                if len(fields) == 1:
                    source.last_gap, source.around_pages = gap, fields[0] or None
                    continue
                space, address, code, backing = fields
                failed += not address
                process = processes.setdefault(space, len(processes))
                yield Fault(process, address, *kind_of(code), VALUES["backing"][backing], gap)
        if failed:
            source.warnings.append(
                f"{failed} faults were not retried at once, as after a signal. Their addresses "
                "are unknown. In a replay, those of user code end in a signal."
            )

    write_trace(out, faults(), lambda: source)
    (work / LISTING).unlink()
