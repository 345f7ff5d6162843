"""Turns a trace into the plan that the workload `replay` follows in the guest.

Each fault gets a page of its own in a state that causes it. Pages that shared a page table in the
trace share one here, until one of them faults a second time.
"""

import itertools
import struct
from collections import defaultdict
from pathlib import Path

from faultfloor.build.cache import cached
from faultfloor.config.resolve import Config
from faultfloor.errors import BadInputError, unknown
from faultfloor.paths import TRACES
from faultfloor.storage import hash_file
from faultfloor.traces.format import UNKNOWN, Fault, read_faults, read_header

# As in the workload's main.c.
STEP = struct.Struct("<IIHBB")
ANONYMOUS, FILE, SHARED_UNTIL_WRITTEN, SHARED_FILE, READ_ONLY, FORBIDDEN = range(6)
ACCESSES = {"r": 0, "w": 1, "x": 2}
KERNEL_MODE = 4
LOADS_IN_A_ROUND = 4

PAGE, TABLE_PAGES, AROUND_PAGES = 4096, 512, 16
RESERVED_MIB = 40
MAX_TABLES = 60_000
ASSUMED = {
    "access": "the kind of access: a file's page is read, and any other is written",
    "page": "whether a page was present: each is taken to be absent",
    "mode": "the privilege: each fault is taken to be the user's",
    "backing": "what backs a page: a written one is anonymous, and any other a file's",
}


def find_trace(name: str) -> Path:
    shipped = {path.stem: path for path in TRACES.glob("*.trace")}
    if name not in shipped and not Path(name).exists():
        raise BadInputError(unknown("trace", name, shipped) + ", and there is no such file")
    return shipped.get(name, Path(name))


def replay_caveats(config: Config) -> list[str]:
    header = read_header(find_trace(config["workload.trace"]))
    caveats = [f"The trace did not record {ASSUMED[name]}." for name in header.not_recorded]
    if header.around_pages is None:
        caveats.append(
            "The trace did not record how files were mapped: each is taken to be private, with "
            f"{AROUND_PAGES} pages of fault-around."
        )
    if header.unit == "ns":
        caveats.append(
            f"The trace did not record the work between faults: it is taken to be each gap less "
            f"{header.bare_gap} ns, with any time that the program slept."
        )
    if config["kernel.large_page_kib"] or config["kernel.prefault_pages"]:
        caveats.append(
            "A trace has no sizes of mappings, so each fills its page table here. Large pages and "
            "pre-faulting then reach further than they could in the original."
        )
    return [*caveats, *header.warnings]


def _kind(fault: Fault) -> tuple[str, int]:
    access = fault.access
    if access == UNKNOWN:
        access = "r" if fault.backing == "file" else "w"
    if not fault.address and fault.mode == "user":
        return access, READ_ONLY if fault.page == "present" and access != "r" else FORBIDDEN
    if access == "w" and fault.page == "present":
        return access, SHARED_UNTIL_WRITTEN
    if access == "w" and fault.backing == "shared":
        return access, SHARED_FILE
    in_file = fault.backing != "anon" and (fault.backing, access) != (UNKNOWN, "w")
    # Only a file's pages can hold code that has not been touched.
    return access, FILE if in_file or access == "x" else ANONYMOUS


def _write_plan(config: Config, trace: Path, plan: Path) -> None:
    header = read_header(trace)
    cycles_per_unit = config["core.clock_mhz"] / 1000 if header.unit == "ns" else 1
    round_cycles = LOADS_IN_A_ROUND * config["cache.l1d.latency"]
    scale = cycles_per_unit * config["workload.work_percent"] / 100 / round_cycles
    room = (config["memory.size_mib"] - RESERVED_MIB) << 20
    around = header.around_pages or AROUND_PAGES

    # For each of the trace's page tables: its number here, and the pages that are mapped in it.
    tables: defaultdict[tuple[int, int, int], list[int]] = defaultdict(lambda: [0, -1])
    count = needed = 0
    owed = 0.0
    faults = itertools.islice(read_faults(trace), config["workload.faults"] or None)
    with plan.open("wb") as out:
        for fault in faults:
            access, memory = _kind(fault)
            number, page = divmod(fault.address // PAGE, TABLE_PAGES)
            mapped = 1 << page
            if memory == FILE and access != "w":
                mapped = (1 << around) - 1 << page // around * around
            table = tables[fault.process, memory, number]
            # A fault that ends in a signal leaves its page as it was.
            if table[1] < 0 or (table[1] >> page & 1 and memory < READ_ONLY):
                count += 1
                table[:] = count - 1, 0
            table[1] |= mapped

            needed += 2 * STEP.size + (PAGE if access == "w" and memory < SHARED_FILE else 0)
            owed += max(fault.gap - header.bare_gap, 0) * scale
            rounds = min(int(owed), 2**32 - 1)
            owed -= rounds
            how = ACCESSES[access] | (
                KERNEL_MODE if fault.mode == "kernel" and access != "x" else 0
            )
            out.write(STEP.pack(rounds, table[0], page, memory, how))
            if needed + count * PAGE > room or count > MAX_TABLES:
                done = out.tell() // STEP.size
                raise BadInputError(
                    f"{trace} is larger than the guest's memory: only about {done} of its "
                    f"{header.faults} faults fit. Raise memory.size_mib, or set workload.faults."
                )
        tail = 0 if config["workload.faults"] else header.last_gap * scale
        out.write(STEP.pack(min(int(owed + tail), 2**32 - 1), count, around, 0, 0))


def build_plan(config: Config) -> Path:
    trace = find_trace(config["workload.trace"])
    read_header(trace)
    keys = ("core.clock_mhz", "cache.l1d.latency", "memory.size_mib")
    inputs = [hash_file(trace), hash_file(Path(__file__)), config.arguments()]
    inputs += [config[key] for key in keys]
    return (
        cached("plan", inputs, lambda folder: _write_plan(config, trace, folder / "plan")) / "plan"
    )
