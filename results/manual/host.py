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
from manual.pages import BOTH, facts
from manual.workspace import Workspace

TABLE_FILE = "host-cost.csv"
SCHEMA = Schema(
    "the benchmark's table", ("what", "detail", "verdict"), ("value", "limit"), ("detail",)
)
# The rows that the manual quotes, and how it shows them.
QUOTED = {
    "full detail": (r"qemu: \w+, times the host's own time", ".0f"),
    "sampled": ("qemu: sampled perl, times the host's own time", ".0f"),
    "sampled cycles": ("qemu: sampled perl, error in cycles", ".1%"),
    "sampled speed-up": ("qemu: sampled perl, error in a speed-up", ".1%"),
    "further point": ("sampling: the run that fast-forwards, against a further point", ".0f"),
    "replays": ("replaying .*: factor between floor shares", ".1f"),
}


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
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    values = {}
    for name, (pattern, form) in QUOTED.items():
        ends = rows.loc[rows["what"].str.fullmatch(pattern), "value"].agg(["min", "max"])
        values[name] = " to ".join(dict.fromkeys(format(end, form) for end in ends))
    return {"host": facts(values, rows.assign(maker=BOTH))}
