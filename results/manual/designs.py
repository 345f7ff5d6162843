"""The shipped designs, on the microbenchmarks and on programs of real size."""

from pathlib import Path

import pandas as pd

from faultfloor.config.mechanisms import load_mechanism, mechanism_names
from faultfloor.config.resolve import resolve
from faultfloor.experiments import comparison
from faultfloor.experiments.comparison import DESIGNS_FILE, load_comparison
from faultfloor.metrics.gains import gains
from faultfloor.report.comparisons import (
    designs_figure,
    gains_table,
    memory_table,
    summary_table,
    walker_table,
)
from faultfloor.report.exhibit import Exhibits, Table
from faultfloor.report.paper import Chart
from manual.workspace import Workspace

PROGRAMS_FILE = "programs.csv"
# The table of real programs has one design of each kind.
COMPARED = ("fred", "direct-fault", "ideal", "hw-minor-fault", "folios")
PROGRAMS = ("python-start", "node-start", "sqlite", "redis-snapshot", "kbuild-compile")


def store(workspace: Workspace) -> None:
    study = comparison.study(workspace.engines, "gem5")
    workspace.make("designs", study, {DESIGNS_FILE: DESIGNS_FILE})


def store_programs(workspace: Workspace) -> None:
    study = comparison.study(workspace.engines, "qemu", COMPARED, PROGRAMS, full=True)
    workspace.make("programs", study, {DESIGNS_FILE: PROGRAMS_FILE})


def mechanisms_table() -> pd.DataFrame:
    """What the shipped mechanisms declare, at their default sizes."""
    return pd.DataFrame(
        {
            "mechanism": mechanism.name,
            "what it is": mechanism.declared.summary,
            "source": mechanism.declared.source,
            "storage (bits)": resolve("zero-page", design=mechanism.name).storage_bits,
            "asks of the OS": mechanism.declared.asks_of_os,
            "privilege checks": mechanism.declared.checks,
            "runs transiently": mechanism.declared.transient,
        }
        for mechanism in map(load_mechanism, mechanism_names())
    )


def exhibits(results: Path, width: str) -> Exhibits:
    runs = load_comparison(results / DESIGNS_FILE)
    source = ", ".join(runs["maker"].unique()), bool(runs["stale"].any())
    tables = {
        "designs": summary_table(runs).drop(columns="made by"),
        "gains": gains_table(runs),
        "walker": walker_table(runs),
        "memory": memory_table(runs),
    }
    return {
        "mechanisms": Table(mechanisms_table()),
        **{name: Table(cells, *source) for name, cells in tables.items()},
        "time-saved": Chart(designs_figure(runs, width), gains(runs)),
    }
