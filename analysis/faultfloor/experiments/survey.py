"""What the floor costs each workload, and which kinds of fault it takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from faultfloor.config.resolve import Config
from faultfloor.experiments import catalog
from faultfloor.experiments.bench import Bench
from faultfloor.experiments.experiment import Columns, Done, Experiment
from faultfloor.report.exhibit import Exhibits, stored_table
from faultfloor.report.paper import (
    Chart,
    figure_files,
    finish,
    inches,
    new_figure,
    paper_style,
    save_figure,
)
from faultfloor.report.plots import COLOURS, label_rows
from faultfloor.report.runs import finished_runs, is_sweep
from faultfloor.results import Result
from faultfloor.results.tables import Schema, load_table, origin, with_staleness
from faultfloor.runner.cases import Case, Run
from faultfloor.runner.store import TRACE_FILE
from faultfloor.traces.format import REFUSED, Fault, read_faults

NAMES = ("workload", "machine", "design")
FAULT_KINDS = ("zero page", "zero-fill", "copy-on-write", "file read", "file write", "signal")
# Linus Torvalds, Google+, 30 April 2014: `make` in a built allmodconfig tree, on Haswell.
PUBLISHED_PERCENT = {("kbuild-noop", "haswell"): 5.0}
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
TABLE_FILE = "survey.csv"
SCHEMA = Schema(
    "a table that `survey` wrote",
    ("workload", "size", "machine", "engine", "model", "qemu"),
    (
        *("instructions", "cycles", "faults", "guest_faults", "floor_percent", "system_percent"),
        *FAULT_KINDS,
    ),
    is_versioned=False,
)


def with_published(table: pd.DataFrame) -> pd.DataFrame:
    runs = zip(table["workload"], table["machine"], strict=True)
    return table.assign(
        published_percent=[PUBLISHED_PERCENT.get(run, float("nan")) for run in runs]
    )


def shares_of(result: Result) -> dict[str, float]:
    return {
        "instructions": result.roi.instructions,
        "cycles": result.roi.cycles,
        "faults": result.faults.count,
        "guest_faults": result.guest["minor_faults"],
        "floor_percent": 100 * result.faults.floor_share,
        "system_percent": 100 * result.system_share,
    }


def _of_sweep(folder: Path | str) -> pd.DataFrame:
    """A sweep records no trace, so the kinds of fault are empty."""
    runs = finished_runs(folder)
    names = pd.DataFrame({n: [getattr(run, n) for run in runs] for n in NAMES})
    table = pd.DataFrame([shares_of(run.result) for run in runs]).assign(
        **dict.fromkeys(FAULT_KINDS, float("nan")),
        size="study's",
        engine=[run.result.maker for run in runs],
        stale=[run.result.stale for run in runs],
    )
    table = with_published(names.join(table))
    table.loc[table["design"] != "baseline", "published_percent"] = float("nan")
    differing = [name for name in NAMES if name == "workload" or names[name].nunique() > 1]
    return table.assign(workload=names[differing].agg(", ".join, axis=1))


def kind_of(fault: Fault) -> str:
    # With these go the few refused accesses of the kernel's own, which fail a system call.
    if fault.backing == REFUSED:
        return "signal"
    if fault.access == "w" and fault.page == "present":
        return "copy-on-write"
    if fault.backing != "anon":
        return "file write" if fault.access == "w" else "file read"
    return "zero-fill" if fault.access == "w" else "zero page"


def _rows(done: list[Done]) -> pd.DataFrame:
    def row(run: Run, result: Result, folder: Path) -> dict[str, object]:
        kinds = Counter(map(kind_of, read_faults(folder / TRACE_FILE)))
        return {
            "workload": run.case.workload,
            "size": run.case.labels["size"],
            **shares_of(result),
            **{kind: kinds[kind] for kind in FAULT_KINDS},
            "machine": run.case.config.machine.name,
            **{key: result.provenance[key] for key in ("qemu", "kernel", "job_sha256")},
            **origin(result),
        }

    return pd.DataFrame([row(*each) for each in done])


def load_survey(path: Path | str) -> pd.DataFrame:
    """Also takes a sweep's folder."""
    if is_sweep(path):
        return _of_sweep(path)
    return with_staleness(with_published(load_table(path, SCHEMA)))


@paper_style
def workloads_figure(table: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """Draws `load_survey`."""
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


def _draw(folder: Path) -> None:
    save_figure(workloads_figure(load_survey(folder / TABLE_FILE)), folder / "survey")


def of_configs(configs: Sequence[tuple[str, Config]], size: str) -> Experiment:
    """Each comes with its name. Only the QEMU engine tells the kinds of fault."""
    runs = [
        Run(
            "qemu",
            Case(name, config, labels={"size": size}),
            folder=f"{name}-{config.machine.name}-{size}",
            is_traced=True,
        )
        for name, config in configs
    ]
    return Experiment(runs, {TABLE_FILE: Columns(_rows, SCHEMA)}, _draw, figure_files("survey"))


def experiment(
    names: Sequence[str], machine: str, overrides: Mapping[str, object], full: bool
) -> Experiment:
    """Without names, of every workload."""
    chosen = catalog.named(names) or [entry for entry in catalog.cases() if entry.is_workload]
    configs = [(entry.name, entry.config(machine, overrides, full)) for entry in chosen]
    return of_configs(configs, "full" if full else "quick")


def store(size: str, bench: Bench) -> None:
    planned = experiment([], "haswell", {}, size == "full")
    bench.make(f"survey-{size}", planned, {TABLE_FILE: f"survey-{size}.csv"})


def exhibits(results: Path, width: str) -> Exhibits:
    quick, full = (load_survey(results / f"survey-{size}.csv") for size in ("quick", "full"))
    rows = quick.merge(full, on="workload", suffixes=("", "_full"))
    rows = rows.assign(
        millions=rows["instructions"] / 1e6,
        millions_full=rows["instructions_full"] / 1e6,
        stale=rows["stale"] | rows["stale_full"],
    )
    templates = {
        "Workload": "{workload}",
        "Quick: instructions": "{millions:.2f}",
        "Quick: faults": "{faults:,}",
        "Quick: floor share": "{floor_percent:.1f}",
        "Full: instructions": "{millions_full:,.0f}",
        "Full: faults": "{faults_full:,}",
        "Full: floor share": "{floor_percent_full:.1f}",
        "Full: system share": "{system_percent_full:.1f}",
    }
    return {
        "workloads": stored_table(rows, "qemu", templates),
        "workload-shares": Chart(workloads_figure(full, width), full),
    }
