"""The presets beside their evidence, and the range that it leaves each design's floor."""

from pathlib import Path

import pandas as pd

from faultfloor.calibration.review import examine, stage_ranges
from faultfloor.config.resolve import resolve
from faultfloor.costs.ranges import feasible_set
from faultfloor.experiments import comparison
from faultfloor.metrics.ranges import division_in
from faultfloor.provenance import as_text, model_inputs
from faultfloor.report.evidence import LEFT_OUT, PUBLISHED, with_published
from faultfloor.report.exhibit import Exhibits, Table, formatted, table_of
from faultfloor.tables.csv_files import Schema, load_table, with_staleness
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace

MACHINE = "haswell"
DESIGNS = (
    *(*comparison.DELIVERY, *comparison.RETURNS),
    *(comparison.WITH_TABLES, comparison.WITH_FRED, comparison.WITH_DIRECT, "ideal"),
)
TABLE_FILE, FLOORS_FILE = "evidence.csv", "floors.csv"
SCHEMA = Schema("a table of evidence", ("machine", "engine", "probe", "what"), ("simulated",))


def _reviewed(workspace: Workspace, engine: str) -> pd.DataFrame:
    rows = examine(workspace.engines.get(engine), resolve("zero-page", MACHINE)).rows
    return rows.assign(machine=MACHINE, engine=engine, inputs=as_text(model_inputs(engine)))


def store(workspace: Workspace) -> None:
    parts = [_reviewed(workspace, engine) for engine in ("gem5", "qemu")]
    workspace.keep_table(pd.concat(parts), TABLE_FILE)
    # A floor is the mean of a thousand faults, which no perturbation moves.
    planned = comparison.study(workspace.engines, "gem5", DESIGNS, ["zero-page"], repeats=1)
    workspace.make("floors", planned, {comparison.DESIGNS_FILE: FLOORS_FILE})


def _beside_evidence(rows: pd.DataFrame) -> Table:
    gem5, qemu = (rows[rows["engine"] == name].reset_index() for name in ("gem5", "qemu"))
    both = with_published(gem5).assign(qemu=qemu["simulated"], stale=bool(rows["stale"].any()))
    engines = {"gem5": "{simulated:,.0f}", "QEMU": "{qemu:,.0f}"}
    return stored_table(both, BOTH, PUBLISHED | engines | LEFT_OUT)


def _stalls(runs: pd.DataFrame) -> Table:
    division = division_in(runs["division"].iloc[0])
    groups = stage_ranges(feasible_set(division), division.stalls)
    templates = {"Stages": "{stages}", "Stall (cycles)": "{cycles} ({least:.0f} to {most:.0f})"}
    return table_of(formatted(groups, templates), runs)


def exhibits(results: Path, width: str) -> Exhibits:
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    runs = comparison.load_comparison(results / FLOORS_FILE)
    return {"evidence": _beside_evidence(rows), "stalls": _stalls(runs)}
