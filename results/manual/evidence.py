"""The presets beside their evidence, and the range that it leaves each design's floor."""

import tempfile
from pathlib import Path

import pandas as pd

from faultfloor.calibration.review import examine, stage_ranges
from faultfloor.config.resolve import resolve
from faultfloor.costs.ranges import feasible_set
from faultfloor.experiments import comparison
from faultfloor.metrics.gains import gains
from faultfloor.metrics.ranges import division_in
from faultfloor.provenance import as_text, model_inputs
from faultfloor.report.comparisons import orders_table
from faultfloor.report.evidence import LEFT_OUT, PUBLISHED, with_published
from faultfloor.report.exhibit import Exhibits, Table, formatted
from faultfloor.tables.csv_files import FORMAT, Schema, load_table, with_staleness, write_csv
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace

MACHINES = ("haswell", "skylake")
DESIGNS = (
    *(*comparison.DELIVERY, *comparison.RETURNS),
    *(comparison.WITH_TABLES, comparison.WITH_FRED, comparison.WITH_DIRECT, "ideal"),
)
TABLE_FILE, FLOORS_FILE = "evidence.csv", "floors.csv"
SCHEMA = Schema("a table of evidence", ("machine", "engine", "probe", "what"), ("simulated",))


def _reviewed(workspace: Workspace, machine: str, engine: str) -> pd.DataFrame:
    rows = examine(workspace.engines.get(engine), resolve("zero-page", machine)).rows
    inputs = model_inputs(engine)
    return rows.assign(machine=machine, engine=engine, inputs=as_text(inputs), format=FORMAT)


def store(workspace: Workspace) -> None:
    parts = [
        _reviewed(workspace, machine, engine) for machine in MACHINES for engine in ("gem5", "qemu")
    ]
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(pd.concat(parts), Path(scratch, TABLE_FILE), "%.10g")
        workspace.keep(Path(scratch, TABLE_FILE), TABLE_FILE)
    planned = comparison.study(workspace.engines, "gem5", DESIGNS, ["zero-page"], MACHINES)
    workspace.make("floors", planned, {comparison.DESIGNS_FILE: FLOORS_FILE})


def _beside_evidence(rows: pd.DataFrame) -> Table:
    gem5, qemu = (rows[rows["engine"] == name].reset_index() for name in ("gem5", "qemu"))
    both = with_published(gem5).assign(qemu=qemu["simulated"], stale=bool(rows["stale"].any()))
    engines = {"gem5": "{simulated:,.0f}", "QEMU": "{qemu:,.0f}"}
    return stored_table(both, BOTH, PUBLISHED | engines | LEFT_OUT)


def _stalls(machine: str, runs: pd.DataFrame) -> pd.DataFrame:
    division = division_in(runs["division"].iloc[0])
    groups = stage_ranges(feasible_set(division), division.stalls)
    templates = {"Stages": "{stages}", machine: "{cycles} ({least:.0f} to {most:.0f})"}
    return formatted(groups, templates).set_index("Stages")


def exhibits(results: Path, width: str) -> Exhibits:
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    runs = comparison.load_comparison(results / FLOORS_FILE)
    source = "gem5", bool(runs["stale"].any())
    floors = formatted(
        gains(runs), {"cell": "{floor:,.0f} ({floor_least:,.0f} to {floor_most:,.0f})"}
    )
    grid = runs.assign(cell=floors["cell"]).pivot_table(
        "cell", "design", "machine", "first", sort=False
    )
    stalls = [_stalls(str(name), own) for name, own in runs.groupby("machine", sort=False)]
    pairs = orders_table(runs[runs["machine"] == MACHINES[0]], comparison.DELIVERY)
    return {
        **{
            f"evidence-{name}": _beside_evidence(rows[rows["machine"] == name]) for name in MACHINES
        },
        "stalls": Table(pd.concat(stalls, axis=1).reset_index(), *source),
        "floors": Table(grid.rename_axis(columns=None).reset_index(), *source),
        "floor-orders": Table(pairs.drop(columns="machine"), *source),
    }
