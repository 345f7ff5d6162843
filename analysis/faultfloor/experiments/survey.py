"""What the floor costs each workload, and which kinds of fault it takes."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from faultfloor.arguments import PathName, Values, checked_call
from faultfloor.experiments import catalog
from faultfloor.metrics import axes
from faultfloor.report.paper import (
    figure_files,
    finish,
    inches,
    new_figure,
    paper_style,
    save_figure,
)
from faultfloor.report.plots import COLOURS, label_rows
from faultfloor.runner.points import Engines, Finished, Report, Study
from faultfloor.tables.columns import NAMES
from faultfloor.tables.csv_files import Schema, load_table, report_file
from faultfloor.tables.files import from_report, load_sweep, write_table
from faultfloor.traces.format import REFUSED, Fault, read_faults

TRACE_FILE = "faults.trace"
FAULT_KINDS = ("zero page", "zero-fill", "copy-on-write", "file read", "file write", "signal")
# Linus Torvalds, Google+, 30 April 2014: `make` in a built allmodconfig tree, on Haswell.
PUBLISHED_PERCENT = {("kbuild-noop", "haswell", "baseline"): 5.0}
# A trace does not show that swap or `userfaultfd` supplied a page, so these two columns also count
# such faults, and the figure names them by what is known.
KIND_LABELS = {"zero page": "anonymous read", "zero-fill": "anonymous write"}
KIND_STYLES = (
    ("#CC79A7", ".."),
    ("#56B4E9", ""),
    ("#D55E00", ""),
    ("#F0E442", "//"),
    ("#009E73", "xx"),
    ("#333333", ""),
)
SURVEY_FILE = "survey.csv"
SCHEMA = Schema(
    "a table that `survey` wrote",
    ("workload", "size", "machine", "engine"),
    (
        *("instructions", "cycles", "faults", "guest_faults", "floor_percent", "system_percent"),
        *FAULT_KINDS,
    ),
    ("guest_faults",),
    is_versioned=False,
)
# The table's column for each of the report's own.
SAME = {
    **{"instructions": "roi.instructions", "cycles": "roi.cycles"},
    **{"faults": "faults.count", "guest_faults": "guest.minor_faults"},
}
SYSTEM = ["cycles.kernel", "cycles.entry", "cycles.return"]


def _with_published(table: pd.DataFrame) -> pd.DataFrame:
    runs = zip(table["workload"], table["machine"], table["design"], strict=True)
    return table.assign(published_percent=[PUBLISHED_PERCENT.get(run, np.nan) for run in runs])


def _with_shares(table: pd.DataFrame) -> pd.DataFrame:
    """A study's table with the columns of `survey.csv`, but for the kinds of fault."""
    needed = (*SAME.values(), *SYSTEM, "cycles.user", "faults.floor_share")
    table = axes.prepared(table, *NAMES, *needed, source="load_survey(path)")
    axes.require_numbers(table, *needed)
    system = table[SYSTEM].sum(axis=1, skipna=False)
    return table.assign(
        **{name: table[column] for name, column in SAME.items()},
        floor_percent=100 * table["faults.floor_share"],
        system_percent=100 * system / (system + table["cycles.user"]).clip(lower=1),
        **dict.fromkeys(FAULT_KINDS, np.nan),
        size="study's",
    )


def _of_study(table: pd.DataFrame) -> pd.DataFrame:
    """Each row's `workload` also has what tells it from the others."""
    rows = axes.with_full_names(_with_published(_with_shares(table)))
    rows = rows.drop_duplicates(list(NAMES), ignore_index=True)
    return rows.assign(workload=axes.described(rows, ["workload", *axes.varying(rows, NAMES[1:])]))


def kind_of(fault: Fault) -> str:
    # With these go the few refused accesses of the kernel's own, which fail a system call.
    if fault.backing == REFUSED:
        return "signal"
    if fault.access == "w" and fault.page == "present":
        return "copy-on-write"
    if fault.backing != "anon":
        return "file write" if fault.access == "w" else "file read"
    return "zero-fill" if fault.access == "w" else "zero page"


@checked_call
def load_survey(path: PathName) -> pd.DataFrame:
    """The table with the columns of `survey.csv`, from that file or from any study's folder."""
    if Path(path).is_dir() and not Path(path, SURVEY_FILE).exists():
        return _of_study(load_sweep(path))
    rows = load_table(report_file(path, SURVEY_FILE), SCHEMA)
    if "roi.cycles" not in rows:
        rows["faults.floor_share"] = rows["floor_percent"] / 100
    return _with_published(from_report(rows, SAME))


@checked_call
@paper_style
def workloads_figure(table: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """Draws `load_survey`, or a study's table."""
    table = table if "floor_percent" in table else _of_study(table)
    needed = (*SCHEMA.texts, "faults", "system_percent", "published_percent", *FAULT_KINDS)
    table = axes.prepared(table, *needed, source="load_survey(path)")
    table = table.sort_values("floor_percent", ascending=False)
    figure = new_figure(width, 1.2 + 0.16 * len(table))
    share, kinds = figure.subplots(1, 2, sharey=True)
    places = range(len(table))
    share.barh(places, table["system_percent"], color=COLOURS["handler"], label="all system time")
    floor = share.barh(places, table["floor_percent"], color=COLOURS["entry"], label="the floor")
    share.bar_label(floor, fmt="%.1f", padding=3, size=6)
    tops = [place - 0.4 for place in places]
    share.plot(table["published_percent"], tops, "kv", ms=3, label="the floor, as published")
    share.set(xlabel="% of non-idle cycles", xlim=(0, 100))

    percents = 100 * table[list(FAULT_KINDS)].div(table["faults"].clip(lower=1), axis=0)
    starts = percents.cumsum(axis=1) - percents
    for kind, (colour, hatch) in zip(FAULT_KINDS, KIND_STYLES, strict=True):
        style = {"color": colour, "hatch": hatch, "label": KIND_LABELS.get(kind, kind)}
        kinds.barh(places, percents[kind], left=starts[kind], **style)
    kinds.set(xlabel="% of page faults", xlim=(0, 100))
    if percents.isna().all(axis=None):
        kinds.set_title("only `survey` records the kinds")
    label_rows(share, list(table["workload"]))
    share.margins(y=0.01)
    figure.legend(ncols=5 if inches(width) > 5 else 2, loc="outside lower center")
    machines, sizes = (", ".join(table[column].unique()) for column in ("machine", "size"))
    return finish(figure, table, f"Workloads at their {sizes} size on {machines}").figure


def _write(size: str, table: pd.DataFrame, finished: list[Finished], folder: Path) -> None:
    counts = [Counter(map(kind_of, read_faults(each.folder / TRACE_FILE))) for each in finished]
    kinds = {kind: [each[kind] for each in counts] for kind in FAULT_KINDS}
    rows = _with_shares(table).assign(**kinds, size=size)
    own = [*SCHEMA.texts[:2], *SCHEMA.numbers]
    write_table(rows[[*own, *(name for name in table if name not in own)]], folder / SURVEY_FILE)
    save_figure(workloads_figure(_with_published(rows)), folder / "survey")


def study(
    engines: Engines, names: Sequence[str], machine: str, overrides: Values, full: bool
) -> Study:
    """Without names, of every workload. Only the QEMU engine tells the kinds of fault."""
    chosen = catalog.named(names) or catalog.workloads()
    points = catalog.points(engines, chosen, machine, overrides, full, engine="qemu")
    size = "full" if full else "quick"
    report = Report(functools.partial(_write, size), (SURVEY_FILE, *figure_files("survey")))
    return Study([replace(point, trace=TRACE_FILE) for point in points], report).in_folders(
        lambda point: f"{point.workload}-{point.base.machine.name}-{size}"
    )
