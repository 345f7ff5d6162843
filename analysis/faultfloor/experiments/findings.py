"""What the investigations share: how one describes a point, and the two tables that hold them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faultfloor.arguments import PathName, Values, checked_call
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.intervals import half_width
from faultfloor.profiles.store import read_profile
from faultfloor.profiles.tables import flat_profile
from faultfloor.report.labels import CHANCE
from faultfloor.results import Result
from faultfloor.runner.points import Finished, Point
from faultfloor.studies.crossing import refuse_unknown
from faultfloor.tables.csv_files import (
    FORMAT,
    HASHES,
    Schema,
    load_table,
    origin,
    with_staleness,
    write_csv,
)

RUNS_FILE, FUNCTIONS_FILE = "runs.csv", "functions.csv.gz"
TIMES = ["user_cycles", "system_cycles", "idle_cycles"]
RUNS = Schema(
    "a table that `investigate` wrote",
    ("investigation", "size", "run", "case", "setting", "design", "engine", "maker", *HASHES),
    ("cycles", *TIMES),
    other_numbers=r"(guest|workload|memory|l1d|l2)_\w+|\w+_(cycles|count|percent|instructions|mhz|mib)"
    "|cores|faults|instructions|transfers",
    patterns={"engine": "gem5|qemu"},
)
FUNCTIONS = Schema(
    "the profiles of an investigation",
    ("run", "function", "file"),
    ("cycles", "entries"),
    ("file",),
    is_versioned=False,
)


def trial(
    case: str,
    setting: str,
    workload: str,
    values: Values,
    design: str = "baseline",
    *,
    machine: str,
    cores: int = 1,
    engine: str = "gem5",
) -> Point:
    """A point of an investigation. `case` names the work, and `setting` what is compared on it."""
    base = resolve(workload, machine, design, cores=cores)
    words = f"{case} {setting} {design} {cores} {engine}".replace(",", "").lower().split()
    point = Point(engine, workload, base, repeats=None, folder="-".join(words))
    return _with_keys(replace(point, labels={"case": case, "setting": setting}), values)


def _with_keys(point: Point, values: Values) -> Point:
    """It takes those of `values` whose keys it has."""
    known = point.base.parameters
    taken = {key: known[key].check(key, values[key]) for key in values if key in known}
    return replace(point, fixed=tuple((dict(point.fixed) | taken).items()))


def sizes_of(**sizes: int) -> dict[str, object]:
    return {f"workload.{name}": size for name, size in sizes.items()}


def turning_on(*names: str) -> dict[str, object]:
    return {f"kernel.{name}": True for name in names}


# With this, the ordinary kernel reports its switches even where none is on.
SWITCHABLE: dict[str, object] = {"kernel.pti": False}


@dataclass(frozen=True)
class Findings:
    runs: pd.DataFrame
    """A row for each run, under its name."""
    functions: pd.DataFrame
    """Their flat profiles."""

    def profile(self, run: str) -> pd.DataFrame:
        return self.functions[self.functions["run"] == run].drop(columns="run")

    def sums(self, pattern: str, column: str = "cycles") -> "pd.Series[int]":
        """For each run, over the functions whose whole name matches."""
        rows = self.functions[self.functions["function"].str.fullmatch(pattern)]
        return rows.groupby("run")[column].sum().reindex(self.runs.index, fill_value=0)


def time_changes(after: pd.DataFrame, before: pd.DataFrame, less: Any = 0) -> pd.DataFrame:
    """Between each two runs: the `ratio` of their times, as the mean over their repeats, and the
    `reach` of its interval as a share of it. `less` are cycles to leave out of both."""

    def times(runs: pd.DataFrame) -> Iterator[np.ndarray]:
        cells = runs.get("repeats", runs["cycles"]).astype(str)
        for cell, own in zip(cells, np.broadcast_to(less, len(runs)), strict=True):
            yield np.log(np.array(cell.split(), float) - own)

    pairs = zip(times(after), times(before), strict=True)
    gaps = [pd.Series(first[: len(second)] - second[: len(first)]) for first, second in pairs]
    ratios = [np.exp(each.mean()) for each in gaps]
    reaches = [half_width(each.sem(), len(each) - 1) for each in gaps]
    return pd.DataFrame({"ratio": ratios, "reach": reaches}, after.index)


def as_percent(changes: pd.DataFrame, sign: str = "+") -> list[str]:
    """Of `time_changes`: each with its interval, and a mark where that covers no change."""
    texts = []
    for ratio, reach in zip(changes["ratio"], changes["reach"], strict=True):
        text = f"{100 * (ratio - 1):{sign}z.1f}%"
        if reach > 0:
            text += f" ±{100 * ratio * reach:.1f}" + f" {CHANCE}" * bool(
                abs(np.log(ratio)) <= reach
            )
        texts.append(text)
    return texts


def first_alike(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each run, the first that is like it in `by`."""
    return runs.drop_duplicates(by).set_index(by, drop=False).loc[runs[by]].set_axis(runs.index)


def _row(point: Point, result: Result) -> dict[str, object]:
    config = point.config()
    cycles, faults = result.cycles, result.faults
    return {
        "run": point.folder,
        **point.labels,
        "design": config.design.name,
        "machine": config.machine.name,
        "cores": config.cores,
        "clock_mhz": config["core.clock_mhz"],
        "bandwidth_mib": config["memory.bandwidth_mib"],
        "cycles": result.roi.cycles,
        "repeats": " ".join(str(each.roi.cycles) for each in (result, *result.repeats)),
        "instructions": result.roi.instructions,
        "user_cycles": cycles.user,
        "system_cycles": cycles.kernel + cycles.entry + cycles.return_,
        "idle_cycles": cycles.idle,
        "faults": faults.count,
        "entry_cycles": faults.entry_cycles,
        "handler_cycles": faults.handler_cycles,
        "return_cycles": faults.return_cycles,
        "handler_instructions": faults.handler_instructions,
        "floor_percent": 100 * faults.floor_share,
        **{f"{name}_count": result.priced[name].count for name in ("cr3_write", "verw")},
        **{name: result.counters[name] for name in ("l1d_misses", "l2_misses", "transfers")},
        "memory_read_lines": result.counters["memory_reads"],
        "memory_written_lines": result.counters["memory_writes"],
        "shootdown_count": result.shootdowns and result.shootdowns.count,
        **{key.replace(".", "_"): config[key] for key in config.workload.parameters},
        **{f"guest_{name.removeprefix('kernel.')}": n for name, n in result.guest.items()},
        "maker": result.maker,
        **origin(result),
        "caveats": " ".join(result.caveats),
    }


def write_findings(finished: list[Finished], folder: Path, **labels: str) -> None:
    runs = pd.DataFrame({"format": FORMAT, **labels, **_row(*each[:2])} for each in finished)
    profiles = (
        flat_profile(read_profile(own, result)).assign(run=point.folder, format=FORMAT)
        for point, result, own in finished
    )
    write_csv(runs, folder / RUNS_FILE, "%.10g")
    write_csv(pd.concat(profiles).drop(columns="percent"), folder / FUNCTIONS_FILE, "%.10g")


def with_overrides(points: list[Point], overrides: Values) -> list[Point]:
    """An override goes to the points that have its key."""
    refuse_unknown(overrides, points)
    for key in overrides:
        values = {(point.workload, dict(point.fixed).get(key)) for point in points}
        if len(values) > len({point.workload for point in points}):
            raise BadInputError(f"--set {key}: the investigation itself varies it")
    return [_with_keys(point, overrides) for point in points]


@checked_call
def load_findings(folder: PathName, name: str) -> Findings:
    """What `investigate` wrote to `folder` for the investigation `name`."""
    path = Path(folder) / RUNS_FILE
    runs = with_staleness(load_table(path, RUNS)).set_index("run")
    if set(runs["investigation"]) != {name}:
        raise BadInputError(f"{path} is of {runs['investigation'].iloc[0]}, not of {name}")
    functions = load_table(path.with_name(FUNCTIONS_FILE), FUNCTIONS)
    if functions.groupby("run")["cycles"].sum().to_dict() != runs[TIMES].sum(axis=1).to_dict():
        raise BadInputError(f"{FUNCTIONS_FILE} does not add up to {path}. Run it again.")
    return Findings(runs, functions.drop(columns="format", errors="ignore"))
