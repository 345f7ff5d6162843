"""The latency of each page fault, from the timeline of a run's profile."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from faultfloor.errors import BadInputError
from faultfloor.metrics import axes
from faultfloor.profiles.functions import ENTRY, KERNEL, RETURN
from faultfloor.profiles.store import Profile, load_profile
from faultfloor.results.tables import Schema, load_table
from faultfloor.runner.store import Store

LATENCIES_FILE = "latencies.csv.gz"
PARTS = ["entry", "handler", "return", "total"]
SCHEMA = Schema("a table of latencies", ("run",), (*PARTS,), is_versioned=False, max_mib=1024)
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


def run_latencies(folder: Path, runs: list[str]) -> pd.DataFrame:
    """From the runs' profiles, or from the file that stands for them in an archived sweep."""
    store, archived = Store(folder), folder / LATENCIES_FILE
    if store.points.is_dir():
        found = [fault_latencies(load_profile(store.folder(r))[1]).assign(run=r) for r in runs]
        return pd.concat(found or [pd.DataFrame(columns=[*PARTS, "run"])])[["run", *PARTS]]
    if not archived.exists():
        raise BadInputError(f"{folder} has neither points nor a {LATENCIES_FILE}")
    return load_table(archived, SCHEMA)[["run", *PARTS]].astype(dict.fromkeys(PARTS, float))


def latencies(table: pd.DataFrame, folder: Path | str) -> pd.DataFrame:
    """A row for each fault of each point of `table`, whose sweep is in `folder`.

    A point with none keeps one empty row. `faults.count` says how many its whole region had.
    """
    if table["maker"].str.contains("re-priced|sampled").any():
        raise BadInputError("a re-priced or sampled point has no single faults; leave those out")
    runs = list(table.loc[table["status"] == "done", "run"].unique())
    columns = [*axes.point_axes(table), "role", "maker", "status", "stale", "run", "faults.count"]
    axes.warn_if_incomplete(table, "distributions")
    return table[columns].merge(run_latencies(Path(folder), runs), on="run", how="left")
