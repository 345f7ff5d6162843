"""The latency of each page fault, from the timeline of a run's profile."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from faultfloor.arguments import Many, PathName, checked_call, paths_of
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes
from faultfloor.profiles.functions import ENTRY, KERNEL, RETURN
from faultfloor.profiles.store import Profile, read_profile
from faultfloor.results import RESULT_FILE, read_result
from faultfloor.store import POINTS_FOLDER
from faultfloor.tables.csv_files import Schema, load_table
from faultfloor.tables.files import load_sweep

LATENCIES_FILE = "latencies.csv.gz"
PARTS = ["entry", "handler", "return", "total"]
# A timeline may be full before the first fault.
SCHEMA = Schema(
    "a table of latencies", ("run",), (*PARTS,), is_versioned=False, max_mib=1024, needs_rows=False
)
HANDLERS = {
    ("asm_exc_page_fault", KERNEL),
    ("exc_page_fault", KERNEL),
    # That of `direct-fault`.
    ("ff_direct_entry", KERNEL),
    # Those of the Linux of 2014.
    ("page_fault", KERNEL),
    ("do_page_fault", KERNEL),
}


@dataclass
class _Event:
    interrupted: int
    start: int
    entry: int
    is_page_fault: bool = False

    def is_marked_by(self, function: tuple[str, str], now: int) -> bool:
        """Only `user-fault` goes from an entry straight to the program's own code."""
        is_first = now == self.start + self.entry
        return function in HANDLERS or (is_first and function[1] not in (KERNEL, ""))


def fault_latencies(profile: Profile) -> pd.DataFrame:
    """A row for each page fault that begins and ends within the timeline, in cycles.

    The handler's time is all that passes on its core, with any event nested in it.
    """
    contexts, spans = profile.contexts, profile.timeline
    functions = [profile.functions[number] for number in contexts.function]
    clocks: defaultdict[int, int] = defaultdict(int)
    open_events: defaultdict[int, list[_Event]] = defaultdict(list)
    rows = []
    for core, context, cycles in zip(spans.core, spans.context, spans.cycles, strict=True):
        function, events, now = functions[context], open_events[core], clocks[core]
        clocks[core] += cycles
        # An entry and its return both hang under the code that was interrupted.
        caller = contexts.caller[context]
        if function == (ENTRY, ""):
            events.append(_Event(caller, now, cycles))
        elif events and events[-1].is_marked_by(function, now):
            events[-1].is_page_fault = True
        elif function == (RETURN, ""):
            places = (n for n in reversed(range(len(events))) if events[n].interrupted == caller)
            if (place := next(places, None)) is not None:
                event = events.pop(place)
                if event.is_page_fault:
                    handler = now - event.start - event.entry
                    rows.append((event.entry, handler, cycles, event.entry + handler + cycles))
    return pd.DataFrame(rows, columns=PARTS, dtype=float)


def run_latencies(top: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the runs of these rows, from their profiles or from the file of an archived study."""
    if (archived := top / LATENCIES_FILE).exists() and not (top / POINTS_FOLDER).is_dir():
        return load_table(archived, SCHEMA)[["run", *PARTS]].astype(dict.fromkeys(PARTS, float))
    found = [pd.DataFrame(columns=PARTS, dtype=float).assign(run="")]
    for run, folder in rows[["run", "folder"]].drop_duplicates("run").to_numpy():
        if not (top / folder / RESULT_FILE).exists():
            raise BadInputError(f"{top} has neither the result {folder} nor a {LATENCIES_FILE}")
        profile = read_profile(top / folder, read_result(top / folder))
        found.append(fault_latencies(profile).assign(run=run))
    return pd.concat(found)[["run", *PARTS]]


@checked_call
def latencies(table: pd.DataFrame, folder: PathName | Many[PathName]) -> pd.DataFrame:
    """A row for each fault of each point of `table`, which is from one `folder` or from several.

    A point with none keeps one empty row. `faults.count` says how many its whole region had.
    """
    table = axes.prepared(table, "run", "folder", "faults.count")
    if table["maker"].str.contains("re-priced|sampled").any():
        raise BadInputError("a re-priced or sampled point has no single faults; leave those out")
    left, found = table[table["status"] == "done"], []
    *others, last = map(Path, paths_of(folder, "folder"))
    for top in others:
        is_here = left["run"].isin(load_sweep(top)["run"])
        found.append(run_latencies(top, left[is_here]))
        left = left[~is_here]
    faults = pd.concat([*found, run_latencies(last, left)])
    columns = [*axes.point_axes(table), "role", "maker", "status", "stale", "run", "faults.count"]
    columns += axes.present(table, ["labels"])
    axes.warn_if_incomplete(table, "distributions")
    return table[columns].merge(faults, on="run", how="left")
