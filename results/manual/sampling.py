"""Sampled runs beside the whole ones: their cycles, and a design's speed-up."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import resolve
from faultfloor.engines.sampling import speedup_interval
from faultfloor.report.exhibit import Exhibits, Table
from faultfloor.results import Result
from faultfloor.runner.points import Finished, Point, Study
from faultfloor.tables.csv_files import Schema, load_table, origin, with_staleness
from manual.pages import stored_table
from manual.workspace import Workspace, report_of

# The period and the window of each workload.
SAMPLED = {
    "zero-fill": (12_000, 2200),
    "alloc-churn": (20_000, 3000),
    "exec-dynamic": (18_000, 3000),
}
SAMPLING_WARMUP = 5000
# The guest cannot see it, so it is simulated on the baseline's windows.
DESIGN = "descriptor-cache+fast-iret"
TABLE_FILE, SPEEDUPS_FILE = "sampling.csv", "sampled-speedups.csv"
SCHEMA = Schema(
    "a table of sampled runs",
    ("workload", "engine"),
    ("period", "window", "warmup", "whole", "estimate", "low", "high"),
)


def _row(point: Point, figures: tuple[float, ...], *results: Result) -> dict[str, object]:
    named = dict(zip(("whole", "estimate", "low", "high"), figures, strict=True))
    return {"workload": point.workload, **point.labels, **named, **origin(*results)}


def _rows(finished: list[Finished]) -> pd.DataFrame:
    rows = []
    for (_, whole, _), (point, part, _) in zip(finished[::4], finished[1::4], strict=True):
        assert part.sampled
        rows.append(
            _row(point, (whole.roi.cycles, part.roi.cycles, *part.sampled.cycles), part, whole)
        )
    return pd.DataFrame(rows)


def _speedups(finished: list[Finished]) -> pd.DataFrame:
    rows = []
    for start in range(0, len(finished), 4):
        results = [each.result for each in finished[start : start + 4]]
        whole, part, own_whole, own_part = (each.roi.cycles for each in results)
        jackknives = [each.sampled.jackknife for each in results if each.sampled]
        interval = speedup_interval((part, own_part), jackknives)
        assert interval
        figures = (whole / own_whole, part / own_part, *interval)
        rows.append(_row(finished[start].point, figures, *results))
    return pd.DataFrame(rows)


def study() -> Study:
    """For each workload: the baseline whole and sampled, and then the design."""
    points = []
    for workload, (period, window) in SAMPLED.items():
        sizes = {"period": period, "window": window, "warmup": SAMPLING_WARMUP}
        values = tuple((f"sampling.{key}", size) for key, size in sizes.items())
        for design, name in (("baseline", workload), (DESIGN, f"{workload}-design")):
            point = Point("gem5", workload, resolve(workload, design=design), labels=sizes)
            points.append(replace(point, folder=f"{name}-whole"))
            points.append(replace(point, fixed=values, folder=f"{name}-sampled"))
    return Study(points, report_of({TABLE_FILE: _rows, SPEEDUPS_FILE: _speedups}))


def store(workspace: Workspace) -> None:
    workspace.make("sampling", study(), {name: name for name in (TABLE_FILE, SPEEDUPS_FILE)})


def exhibits(results: Path, width: str) -> Exhibits:
    def table(file: str, form: str) -> Table:
        templates = {"Workload": "{workload}", "Period": "{period:,}", "Window": "{window:,}"}
        templates |= {"Whole run": f"{{whole:{form}}}", "Estimate": f"{{estimate:{form}}}"}
        templates |= {"95% interval": f"{{low:{form}}} to {{high:{form}}}"}
        return stored_table(with_staleness(load_table(results / file, SCHEMA)), "gem5", templates)

    return {"sampling": table(TABLE_FILE, ","), "sampled-speedups": table(SPEEDUPS_FILE, ".3f")}
