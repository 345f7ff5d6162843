"""One table of what the stored results check against hardware, with the errors."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from faultfloor.experiments import catalog, floor, instructions, survey
from faultfloor.experiments.validation import load_validation
from faultfloor.report.exhibit import Exhibits, Table
from faultfloor.tables.csv_files import load_table, with_staleness
from manual import evidence, old_linux, probes
from manual.loop import baseline_of
from manual.pages import BOTH

MACHINE = "haswell"
HEADINGS = ("What", "Basis", "Hardware", "Simulated", "Error")
NAMES = {"haswell": "Haswell", "core-duo": "Core Duo"}
# The one held-out probe of that host which times only the stages.
HOST_PROBE = "far_call_lret"


class Check(NamedTuple):
    what: str
    basis: str
    hardware: str
    simulated: str
    error: str
    stale: bool


def _errors(percents: "pd.Series[float]") -> str:
    sizes = percents.abs()
    return f"{sizes.mean():.0f}% on average, {sizes.max():,.0f}% at worst"


def _share(what: str, published: float, simulated: float, stale: bool) -> Check:
    error = f"{simulated - published:+.1f} points"
    return Check(what, "predicted", f"{published:g}%", f"{simulated:.1f}%", error, stale)


def _loop(results: Path) -> Iterator[Check]:
    """Core Duo was measured with 32 bits, which only the QEMU engine runs."""
    haswell = baseline_of(floor.load_results(results / "floor"), MACHINE)
    ours, theirs = floor.per_fault([haswell]).iloc[0], floor.PUBLISHED[MACHINE]
    worst = max(abs(ours[path] / theirs[path] - 1) for path in ("entry", "return"))
    pairs = (f"{each['entry']:.0f} + {each['return']:.0f}" for each in (theirs, ours))
    published, simulated = pairs
    what = "Cycles of entry + return, Haswell"
    yield Check(what, "fitted", published, simulated, f"{worst:.1%}", haswell.stale)
    core_duo = baseline_of(floor.load_results(results / "floor-qemu"), "core-duo")
    old = floor.shares(floor.load_results(results / old_linux.FOLDER)).drop_duplicates("machine")
    rows = pd.concat([floor.shares([haswell, core_duo]), old])
    for _, row in rows.sort_values("machine", ascending=False, kind="stable").iterrows():
        linux = ".".join(row["linux"].split(".")[:2])
        what = f"Floor share of the zero-page loop, {NAMES[row['machine']]}, Linux {linux}"
        yield _share(what, row["published"], row["share"], row["stale"])


def _build(results: Path) -> Iterator[Check]:
    rows = survey.load_survey(results / "survey-full.csv").dropna(subset="published_percent")
    for _, row in rows.iterrows():
        what = "Floor share of a no-op kernel build (a newer Linux, a smaller tree)"
        yield _share(what, row["published_percent"], row["floor_percent"], row["stale"])


def _transfers(results: Path) -> Iterator[Check]:
    rows = with_staleness(load_table(results / evidence.TABLE_FILE, evidence.SCHEMA))
    rows = rows[(rows["machine"] == MACHINE) & (rows["engine"] == "gem5")]
    errors = pd.to_numeric(rows["error_percent"]).dropna()
    what = "Other control transfers on Intel CPUs, each predicted from the rest"
    yield Check(what, "held out", f"{len(errors)} timings", "", _errors(errors), any(rows["stale"]))
    host = with_staleness(load_table(results / probes.TABLE_FILE, probes.SCHEMA))
    row = host[host["probe"] == HOST_PROBE].iloc[0]
    measured, simulated = row["measured"], row["qemu"]
    what, error = "Cycles of a far call and return, AMD Zen 3", f"{simulated / measured - 1:+.0%}"
    yield Check(what, "held out", f"{measured:.0f}", f"{simulated:.0f}", error, row["stale"])
    rest = host[(host["use"] != "fitted") & (host["probe"] != HOST_PROBE)]
    what = "Other probes on that host, whose kernel and instruction costs the model lacks"
    errors = 100 * (rest["qemu"] / rest["measured"] - 1)
    yield Check(what, "held out", f"{len(rest)} timings", "", _errors(errors), any(rest["stale"]))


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
        what, errors = f"Loops of one instruction, {name}", _errors(own["error_percent"])
        yield Check(what, "held out", f"{len(own)} loops", "", errors, any(own["stale"]))


def _engines(results: Path) -> Table:
    rows = load_validation(results / f"validation-{MACHINE}.csv")
    workloads = [case.name for case in catalog.presets() if case.is_workload]
    rows = rows[(rows["figure"] == "cycles") & rows["case"].isin(workloads)]
    values = {"workloads": str(len(rows)), "error": _errors(rows["error_percent"])}
    return Table(pd.DataFrame(values.items(), columns=["What", "Value"]), BOTH, any(rows["stale"]))


def exhibits(results: Path, width: str) -> Exhibits:
    sources = (_loop, _build, _transfers, _instructions)
    checks = pd.DataFrame(check for source in sources for check in source(results))
    cells = checks.drop(columns="stale").set_axis(list(HEADINGS), axis=1)
    return {"accuracy": Table(cells, BOTH, any(checks["stale"])), "engines": _engines(results)}
