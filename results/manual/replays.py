"""Each workload that faults, beside a replay of its trace."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import resolve
from faultfloor.config.workloads import TRACE_KEY
from faultfloor.experiments import catalog
from faultfloor.experiments.survey import TRACE_FILE
from faultfloor.report.exhibit import Exhibits
from faultfloor.runner.points import Engines, Finished, Point, Study
from faultfloor.tables.csv_files import Schema, load_table, origin, with_staleness
from manual.pages import facts, mean_and_worst
from manual.workspace import Workspace, report_of

TABLE_FILE = "replays.csv"
# The faults of the last three wait for userfaultfd or swap, so a replay of them is refused.
UNREPLAYED = ("replay", "barrier-userfaultfd", "lazy-restore", "swapping")
SCHEMA = Schema(
    "a table of replays",
    ("case", "engine"),
    ("faults", "floor_percent", "replay_faults", "replay_floor_percent"),
)


def _replays(points: list[Point], table: pd.DataFrame, out: Path) -> list[Point]:
    return [
        Point(
            "qemu",
            point.workload,
            resolve("replay"),
            ((TRACE_KEY, str(out / point.folder / point.trace)),),
            folder=f"{point.folder}-replayed",
        )
        for point, faults in zip(points, table["faults.count"], strict=True)
        if faults > 0
    ]


def _rows(finished: list[Finished]) -> pd.DataFrame:
    originals = {point.workload: result for point, result, _ in finished if point.trace}
    rows = []
    for point, replay, _ in (each for each in finished if not each.point.trace):
        original = originals[point.workload]
        row: dict[str, object] = {"case": point.workload}
        for prefix, each in (("", original), ("replay_", replay)):
            row[f"{prefix}faults"] = each.faults.count
            row[f"{prefix}floor_percent"] = 100 * each.faults.floor_share
        rows.append(row | origin(original))
    return pd.DataFrame(rows)


def study(engines: Engines) -> Study:
    presets = [each for each in catalog.workloads() if each.workload not in UNREPLAYED]
    points = catalog.points(engines, presets, "haswell", {}, engine="qemu")
    points = [replace(point, folder=point.workload, trace=TRACE_FILE) for point in points]
    report = report_of({TABLE_FILE: _rows})
    return Study(points, report, following=_replays, most_following=len(points))


def store(workspace: Workspace) -> None:
    workspace.make("replays", study(workspace.engines), {TABLE_FILE: TABLE_FILE})


def exhibits(results: Path, width: str) -> Exhibits:
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    faults = (rows["replay_faults"] / rows["faults"] - 1).abs().max()
    errors = 100 * (rows["replay_floor_percent"] / rows["floor_percent"] - 1)
    values = {"workloads": len(rows), "faults": f"{faults:.1%}", "error": mean_and_worst(errors)}
    return {"replays": facts(values, rows.assign(maker="qemu"))}
