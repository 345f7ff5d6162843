"""One table of what the stored results check against hardware, with the errors."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from faultfloor.experiments import catalog, floor, host_programs, instructions, ladder
from faultfloor.experiments.validation import load_validation
from faultfloor.report.exhibit import Exhibits, Table
from faultfloor.tables.csv_files import load_table, with_staleness
from manual import evidence, old_linux, paths, probes, twin
from manual.loop import baseline_of
from manual.pages import BOTH, facts, mean_and_worst

MACHINE = "haswell"
HEADINGS = ("What", "Basis", "Hardware", "Simulated", "Error")
NAMES = {"haswell": "Haswell", "core-duo": "Core Duo"}
# Torvalds' floor share of a no-op build, in percent.
PUBLISHED_BUILD = 5
# The rows of the README: one of each kind of check, where possible on the default machine.
BRIEF = "^Cycles of entry|Haswell, Linux 6|^Other control|^Published|^Whole|^Fault-heavy"
# The one held-out probe of that host which times only the stages.
HOST_PROBE = "far_call_lret"


class Check(NamedTuple):
    what: str
    basis: str
    hardware: str
    simulated: str
    error: str
    stale: bool


def _share(what: str, published: float, simulated: float, stale: bool) -> Check:
    error = f"{simulated - published:+.1f} points"
    return Check(what, "predicted", f"{published:g}%", f"{simulated:.1f}%", error, stale)


def _loop(results: Path) -> Iterator[Check]:
    haswell = baseline_of(floor.load_results(results / "floor"), MACHINE)
    ours, theirs = floor.per_fault([haswell]).iloc[0], floor.PUBLISHED[MACHINE]
    worst = max(abs(ours[path] / theirs[path] - 1) for path in ("entry", "return"))
    pairs = (f"{each['entry']:.0f} + {each['return']:.0f}" for each in (theirs, ours))
    published, simulated = pairs
    what = "Cycles of entry + return, Haswell"
    yield Check(what, "fitted", published, simulated, f"{worst:.1%}", haswell.stale)
    steps = ladder.load_ladder(results / old_linux.FOLDER / ladder.LADDER_FILE)
    for machine, rows in steps.groupby("machine", sort=False):
        # The step before our own kernel is the nearest to one of his day.
        titles = ("a distribution's Linux 3.14", "Linux 6.12")
        for title, (_, row) in zip(titles, rows.tail(2).iterrows(), strict=True):
            what = f"Floor share of the zero-page loop, {NAMES[str(machine)]}, {title}"
            yield _share(what, row["published"], row["share"], row["stale"])


def _whole(results: Path) -> Iterator[Check]:
    rows = host_programs.load_host_errors(results / host_programs.HOST_FILE)
    titles = {host_programs.COMPUTING: "Whole programs"}
    titles[host_programs.TWO_CORES] = "Two threads that share lines or a lock,"
    titles[host_programs.FAULTING] = "Fault-heavy programs, with the host's own kernel,"
    for kind, own in rows[rows["machine"] == twin.TWIN].groupby("kind"):
        what, errors = f"{titles[str(kind)]} on an AMD Zen 5", mean_and_worst(own["error_percent"])
        yield Check(what, "held out", f"{len(own)} programs", "", errors, any(own["stale"]))
    rows = paths.load_paths(results)
    what, errors = (
        "Published system calls and faults, beyond their ranges",
        mean_and_worst(rows["error"]),
    )
    yield Check(what, "held out", f"{len(rows)} timings", "", errors, any(rows["stale"]))


def _build(results: Path) -> Iterator[Check]:
    (row,) = with_staleness(
        load_table(results / old_linux.TREE_FILE, old_linux.BUILDS_SCHEMA)
    ).to_dict("records")
    what = "Floor share of a no-op build of Linux 3.14 (a smaller tree)"
    yield _share(what, PUBLISHED_BUILD, row["floor_percent"], row["stale"])


def _transfers(results: Path) -> Iterator[Check]:
    rows = with_staleness(load_table(results / evidence.TABLE_FILE, evidence.SCHEMA))
    rows = rows[(rows["machine"] == MACHINE) & (rows["engine"] == "gem5")]
    errors = pd.to_numeric(rows["error_percent"]).dropna()
    what = "Other control transfers on Intel CPUs, each predicted from the rest"
    yield Check(
        what, "held out", f"{len(errors)} timings", "", mean_and_worst(errors), any(rows["stale"])
    )
    host = with_staleness(load_table(results / probes.TABLE_FILE, probes.SCHEMA))
    row = host[host["probe"] == HOST_PROBE].iloc[0]
    measured, simulated = row["measured"], row["qemu"]
    what, error = "Cycles of a far call and return, AMD Zen 3", f"{simulated / measured - 1:+.0%}"
    yield Check(what, "held out", f"{measured:.0f}", f"{simulated:.0f}", error, row["stale"])
    rest = host[(host["use"] != "fitted") & (host["probe"] != HOST_PROBE)]
    what = "Other probes on that host, whose kernel and instruction costs the model lacks"
    errors = 100 * (rest["qemu"] / rest["measured"] - 1)
    yield Check(
        what, "held out", f"{len(rest)} timings", "", mean_and_worst(errors), any(rest["stale"])
    )


def _instructions(results: Path) -> Iterator[Check]:
    rows = instructions.load_hardware_errors(results / instructions.HARDWARE_FILE)
    rows = rows[rows["basis"] != "fitted"]
    is_ours, is_gem5 = rows["machine"] == MACHINE, rows["engine"] == "gem5"
    groups = {
        "Haswell, gem5 engine": rows[is_ours & is_gem5],
        "Haswell, QEMU engine": rows[is_ours & ~is_gem5],
        "the other machines, gem5 engine": rows[~is_ours & is_gem5],
    }
    for name, own in groups.items():
        what, errors = f"Loops of one instruction, {name}", mean_and_worst(own["error_percent"])
        yield Check(what, "held out", f"{len(own)} loops", "", errors, any(own["stale"]))


def _engines(results: Path) -> Table:
    rows = load_validation(results / f"validation-{MACHINE}.csv")
    workloads = [case.name for case in catalog.workloads()]
    rows = rows[(rows["figure"] == "cycles") & rows["case"].isin(workloads)]
    values = {"workloads": str(len(rows)), "error": mean_and_worst(rows["error_percent"])}
    return facts(values, rows.assign(maker=BOTH))


def exhibits(results: Path, width: str) -> Exhibits:
    sources = (_loop, _build, _whole, _transfers, _instructions)
    checks = pd.DataFrame(check for source in sources for check in source(results))
    cells = checks.drop(columns="stale").set_axis(list(HEADINGS), axis=1)
    stale = any(checks["stale"])
    brief = cells[checks["what"].str.contains(BRIEF)]
    return {
        "accuracy": Table(cells, BOTH, stale),
        "accuracy-in-brief": Table(brief, BOTH, stale),
        "engines": _engines(results),
    }
