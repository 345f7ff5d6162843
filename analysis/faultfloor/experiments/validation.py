"""Both engines on the same work, and the fit of the QEMU engine's core to gem5's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from faultfloor.arguments import PathName, checked_call
from faultfloor.calibration.loops import WORKLOAD
from faultfloor.config.core import QEMU
from faultfloor.config.parameters import SAMPLING
from faultfloor.config.resolve import resolve
from faultfloor.engines.engine import ENGINES, run_aside
from faultfloor.errors import BadInputError, unknown
from faultfloor.experiments import catalog, instructions
from faultfloor.experiments.catalog import KERNELS, LOOPS, Preset
from faultfloor.processes import in_parallel
from faultfloor.provenance import joined
from faultfloor.results import Result
from faultfloor.runner.points import Engines, Finished, Point, Report, Study
from faultfloor.tables.csv_files import (
    FORMAT,
    Schema,
    load_table,
    report_file,
    with_staleness,
    write_csv,
)

# Each constant that has no published figure, and the one loop that it is fitted to.
FITTED = {
    "qemu.fetch_line_cycles": "far_jumps",
    "qemu.store_cycles": "stores",
    "qemu.redirect_cycles": "random_branches",
}
VALIDATION_FILE = "validation.csv"
SCHEMA = Schema(
    "a table that `validate` wrote",
    (
        "machine",
        "case",
        "figure",
        "basis",
        "gem5_version",
        "qemu_version",
        "gem5_model",
        "qemu_model",
    ),
    ("gem5", "qemu", "error_percent"),
    is_versioned=False,
)


def _figures(case: Preset, result: Result) -> dict[str, float | None]:
    if case.workload == LOOPS:
        counters = ("minor_faults", "tsc_cycles")
        return {name: cycles for name, cycles in result.guest.items() if name not in counters}
    if case in KERNELS:
        return {"cycles": result.roi.cycles}
    faults = result.faults
    return {
        "cycles": result.roi.cycles,
        "instructions": result.roi.instructions,
        "faults": faults.count,
        "entry": faults.entry_cycles,
        "handler": faults.handler_cycles,
        "return": faults.return_cycles,
        "floor share (%)": 100 * faults.floor_share if faults.count else None,
    }


def compare(case: Preset, reference: Result, fast: Result) -> Iterator[dict[str, object]]:
    theirs, ours = _figures(case, reference), _figures(case, fast)
    for figure, expected in theirs.items():
        if expected and (found := ours[figure]) is not None:
            yield {
                "machine": reference.config["machine"],
                "case": case.name,
                "figure": figure,
                "basis": "fitted" if figure in FITTED.values() else "check",
                "gem5": float(expected),
                "qemu": float(found),
                "error_percent": 100 * (found / expected - 1),
                "gem5_version": reference.provenance["gem5"]
                + " (sampled)" * bool(reference.sampled),
                "qemu_version": fast.provenance["qemu"],
                "gem5_model": reference.provenance["model"],
                "qemu_model": fast.provenance["model"],
                "kernel": reference.provenance["kernel"],
                "inputs": joined(reference.inputs, fast.inputs),
            }


def compares_engines(points: Iterable[Point]) -> bool:
    return any(point.workload != WORKLOAD for point in points)


def _write(_table: pd.DataFrame, finished: list[Finished], folder: Path) -> None:
    both = [each for each in finished if each.point.workload != WORKLOAD]
    pairs = zip(both[: len(both) // 2], both[len(both) // 2 :], strict=True)
    errors = pd.DataFrame(
        row
        for fast, reference in pairs
        for row in compare(catalog.named([fast.point.workload])[0], reference.result, fast.result)
    )
    reports = {
        VALIDATION_FILE: errors,
        instructions.HARDWARE_FILE: instructions.errors_of(finished),
    }
    for name, rows in reports.items():
        if len(rows):
            write_csv(rows.assign(format=FORMAT), folder / name, "%.10g")


@checked_call
def load_validation(path: PathName) -> pd.DataFrame:
    """A row for each figure of each case on each machine."""
    return with_staleness(load_table(report_file(path, VALIDATION_FILE), SCHEMA))


def study(
    engines: Engines,
    chosen: Sequence[Preset],
    machines: Sequence[str],
    overrides: Mapping[str, object],
    only_engine: str | None = None,
) -> Study:
    """Without cases, of all but the long ones. Each engine gets the keys that it can take."""
    chosen = chosen or [each for each in catalog.presets() if not each.long]
    compared = [entry for entry in chosen if entry.name != WORKLOAD]
    if only_engine not in (None, *ENGINES):
        raise BadInputError(unknown("engine", str(only_engine), ENGINES))
    if only_engine and compared:
        raise BadInputError(f"only the case {WORKLOAD} runs on one engine; the others need both")
    keys = {
        engine: {key: value for key, value in overrides.items() if key not in others}
        for engine, others in (("qemu", SAMPLING), ("gem5", QEMU))
        if only_engine in (None, engine)
    }
    loops = instructions.points(machines if len(compared) < len(chosen) else (), keys)
    if not compared and not loops:
        raise BadInputError(
            f"{WORKLOAD} has the hardware's figures only for the shipped machines. "
            "Change one of those with --set."
        )
    points = [
        replace(point, folder=f"{point.workload}-{point.base.machine.name}-{engine}")
        for engine, values in keys.items()
        for machine in (machines if compared else ())
        for point in catalog.points(engines, compared, machine, values, engine=engine)
    ]
    return Study([*points, *loops], Report(_write, (VALIDATION_FILE, instructions.HARDWARE_FILE)))


def fit_core(engines: Engines, machines: Sequence[str]) -> dict[str, int]:
    """The whole numbers at which each constant's loop errs least, over all `machines`."""
    gem5, qemu = engines.get("gem5"), engines.get("qemu")
    configs = [resolve(LOOPS, machine, overrides={"guest.bits": 64}) for machine in machines]
    targets = in_parallel(lambda config: run_aside(gem5, config).guest, configs)
    values: dict[str, int] = {key: configs[0][key] for key in FITTED}
    seen: dict[tuple[int, ...], list[dict[str, int]]] = {}

    def error(key: str, value: int) -> float:
        trial, loop = values | {key: value}, FITTED[key]
        low, high = QEMU[key].bounds or (0, 0)
        if not low <= value <= high:
            return float("inf")
        if (point := tuple(trial.values())) not in seen:
            seen[point] = in_parallel(
                lambda config: run_aside(qemu, config.with_values(trial)).guest, configs
            )
        pairs = zip(seen[point], targets, strict=True)
        return sum((ours[loop] / theirs[loop] - 1) ** 2 for ours, theirs in pairs)

    for key in FITTED:
        for step in (1, -1):
            while error(key, values[key] + step) < error(key, values[key]):
                values[key] += step
    return values
