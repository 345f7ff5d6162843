"""Each engine against real CPUs, on loops of single instructions."""

from collections.abc import Mapping, Sequence

import pandas as pd

from faultfloor.arguments import PathName, Values, checked_call
from faultfloor.calibration.loops import REPORTS_PER_CYCLE, WORKLOAD, hardware_loops
from faultfloor.config.resolve import resolve
from faultfloor.report.exhibit import formatted
from faultfloor.runner.points import Finished, Point
from faultfloor.tables.csv_files import Schema, load_table, origin, report_file, with_staleness

HARDWARE_FILE = "hardware.csv"
SCHEMA = Schema(
    "a table of instruction loops that `validate` wrote",
    ("machine", "loop", "basis", "source", "engine"),
    ("bits", "hardware", "simulated", "error_percent"),
)
SUMMARY = {
    "Machine": "{machine}",
    "Engine": "{engine}",
    "Bits": "{bits}",
    "Fitted loops": "{fitted_count:.0f}",
    "Mean error, fitted": "{fitted_mean:.1f}%",
    "Held-back loops": "{held_count:.0f}",
    "Mean error, held back": "{held_mean:.1f}%",
    "Within 10%": "{close:.0f}%",
}


def errors_of(finished: list[Finished]) -> pd.DataFrame:
    rows = []
    for point, result, _ in finished:
        machine = point.base.machine.name
        for loop in hardware_loops(machine) if point.workload == WORKLOAD else ():
            if loop.name in result.guest:
                cycles = result.guest[loop.name] / REPORTS_PER_CYCLE
                rows.append(
                    {
                        "machine": machine,
                        "loop": loop.name,
                        "basis": "held back" if loop.held_back else "fitted",
                        "bits": result.config["guest"]["bits"],
                        "hardware": loop.cycles,
                        "simulated": cycles,
                        "error_percent": round(100 * (cycles / loop.cycles - 1), 2),
                        "source": loop.source,
                        **origin(result),
                    }
                )
    return pd.DataFrame(rows)


@checked_call
def load_hardware_errors(path: PathName) -> pd.DataFrame:
    """A row for each loop, on each machine and engine. Times are cycles for one copy."""
    return with_staleness(load_table(report_file(path, HARDWARE_FILE), SCHEMA))


def points(machines: Sequence[str], values: Mapping[str, Values]) -> list[Point]:
    """`values` has each engine's keys. A machine without published figures has no points."""
    return [
        Point(engine, WORKLOAD, config, folder=f"{WORKLOAD}-{config.machine.name}-{engine}")
        for engine, overrides in values.items()
        for config in (resolve(WORKLOAD, machine, overrides=overrides) for machine in machines)
        if hardware_loops(config.machine.name)
    ]


def mean_errors(table: pd.DataFrame) -> pd.DataFrame:
    error, held = table["error_percent"].abs(), table["basis"] == "held back"
    parts = table.assign(fitted=error.mask(held), held=error.where(held), close=100 * (error <= 10))
    return parts.groupby(["machine", "engine", "bits"], as_index=False).agg(
        **{
            f"{part}_{how}": (part, how) for part in ("fitted", "held") for how in ("count", "mean")
        },
        close=("close", "mean"),
        stale=("stale", "any"),
    )


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of the errors' sizes, for each machine and engine."""
    return formatted(mean_errors(table), SUMMARY)
