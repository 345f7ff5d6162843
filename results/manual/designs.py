"""The shipped designs: their runs on the microbenchmarks, and what their mechanisms declare."""

from pathlib import Path

import pandas as pd

from faultfloor.config.mechanisms import load_mechanism, mechanism_names
from faultfloor.config.parameters import PERTURBATION
from faultfloor.config.resolve import resolve
from faultfloor.experiments import comparison
from faultfloor.experiments.comparison import DESIGNS_FILE
from faultfloor.report.exhibit import Exhibits, Table
from manual.workspace import Workspace

MICROBENCHMARKS = ("zero-page", "zero-fill", "exec-dynamic", "alloc-churn")


def store(workspace: Workspace) -> None:
    """Only a comparison's first repeat, since these show where the cycles go."""
    study = comparison.study(
        workspace.engines, "gem5", (), MICROBENCHMARKS, ["haswell"], {PERTURBATION: 1}, repeats=1
    )
    workspace.make("designs", study, {DESIGNS_FILE: DESIGNS_FILE})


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
    return {"mechanisms": Table(mechanisms_table())}
