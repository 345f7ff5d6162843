"""What the benchmark measured of host time and memory."""

import sys
import tempfile
from pathlib import Path

from faultfloor import progress
from faultfloor.errors import RunFailedError
from faultfloor.paths import ROOT
from faultfloor.processes import last_lines, run_logged
from faultfloor.report.exhibit import Exhibits
from faultfloor.tables.csv_files import Schema, load_table, with_staleness
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace

TABLE_FILE = "host-cost.csv"
SCHEMA = Schema(
    "the benchmark's table", ("what", "detail", "verdict"), ("value", "limit"), ("detail",)
)


def store(workspace: Workspace) -> None:
    """It times this host, so it never goes to Slurm. A missed limit is a result too."""
    with tempfile.TemporaryDirectory() as name, progress.step("Running the benchmark"):
        table, log = Path(name, TABLE_FILE), Path(name, "log")
        command = [sys.executable, str(ROOT / "benchmarks" / "host_cost.py"), f"--out={table}"]
        run_logged(command, Path(name), log, lambda: None)
        if not table.exists():
            raise RunFailedError("\n".join(["the benchmark failed:", *last_lines(log, 5)]))
        workspace.keep(table, TABLE_FILE)


def exhibits(results: Path, width: str) -> Exhibits:
    templates = {"What": "{what}", "Measured": "{value:.3g}", "Limit": "{limit:.3g}"}
    templates |= {"Verdict": "{verdict}", "Detail": "{detail}"}
    return {
        "host": stored_table(
            with_staleness(load_table(results / TABLE_FILE, SCHEMA)), BOTH, templates
        )
    }
