"""The four published studies that `investigate` repeats."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from faultfloor.arguments import checked_call
from faultfloor.config.parameters import FEW_CORES
from faultfloor.engines.engine import ENGINES
from faultfloor.errors import BadInputError, unknown
from faultfloor.experiments import INVESTIGATIONS, clearing, cores, kernel_time, mitigations
from faultfloor.experiments.findings import (
    FUNCTIONS_FILE,
    RUNS_FILE,
    Findings,
    load_findings,
    with_overrides,
    write_findings,
)
from faultfloor.report.exhibit import Exhibits
from faultfloor.report.paper import inches
from faultfloor.runner.points import REPEATS, Finished, Point, Report, Study, check_repeats

REPORT_FOLDER = "report"
ON_EITHER_ENGINE = ("clearing", "cores")
_MODULES = dict(zip(INVESTIGATIONS, (clearing, cores, mitigations, kernel_time), strict=True))
PLANS: dict[str, Callable[[bool, str], Iterator[Point]]] = {
    n: m.points for n, m in _MODULES.items()
}
EXHIBITS: dict[str, Callable[[Findings, str], Exhibits]] = {
    name: module.exhibits for name, module in _MODULES.items()
}


@checked_call
def exhibits_of(found: Findings, width: str = "acm-wide") -> Exhibits:
    """An investigation's tables and figures, by their names."""
    return EXHIBITS[found.runs["investigation"].iloc[0]](found, width)


def _write(
    name: str, size: str, width: str, _table: pd.DataFrame, finished: list[Finished], folder: Path
) -> None:
    write_findings(finished, folder, investigation=name, size=size)
    for title, exhibit in exhibits_of(load_findings(folder, name), width).items():
        exhibit.save(folder / REPORT_FOLDER / title)


def _planned(name: str, full: bool, machine: str, engine: str | None) -> list[Point]:
    points = list(PLANS[name](full, machine))
    if engine and name not in ON_EITHER_ENGINE:
        raise BadInputError(f"only {' and '.join(ON_EITHER_ENGINE)} take --engine")
    if engine not in (None, *ENGINES):
        raise BadInputError(unknown("engine", str(engine), ENGINES))
    if engine != "gem5":
        return points
    # The others would take gem5 days.
    kept = (p for p in points if p.base.cores <= FEW_CORES and p.labels["case"] != clearing.COMPILE)
    return [replace(p, engine=engine, folder=str(p.folder).replace("qemu", engine)) for p in kept]


def study(
    name: str,
    full: bool = False,
    machine: str = "haswell",
    overrides: Mapping[str, object] | None = None,
    width: str = "acm-wide",
    repeats: int | None = None,
    engine: str | None = None,
) -> Study:
    """By default each point has its engine's least repeats, or at the quick size one run."""
    check_repeats(repeats)
    if name not in PLANS:
        raise BadInputError(unknown("investigation", name, PLANS))
    inches(width)
    points = with_overrides(_planned(name, full, machine, engine), overrides or {})
    usual = {engine: repeats or (counts[0] if full else 1) for engine, counts in REPEATS.items()}
    points = [replace(point, repeats=point.repeats or usual[point.engine]) for point in points]
    write = functools.partial(_write, name, "full" if full else "quick", width)
    # The name of each exhibit begins as its investigation's does.
    drawn = f"{REPORT_FOLDER}/{name.partition('-')[0]}*"
    return Study(points, Report(write, (RUNS_FILE, FUNCTIONS_FILE, drawn)))
