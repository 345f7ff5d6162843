"""How many instructions a workload's region of interest has, and so how long a run has to go."""

import functools
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from faultfloor.config.workloads import load_workload
from faultfloor.errors import FaultFloorError
from faultfloor.paths import RESULTS, cache_folder
from faultfloor.storage import hash_value, write_atomically
from faultfloor.tables.csv_files import Schema, load_table

LENGTHS = Schema("a survey", ("workload", "size"), ("instructions",), is_versioned=False)
# A speed that is measured over less is not worth showing.
LEAST_SECONDS = 3

Values = Mapping[str, Any]


@functools.cache
def _survey(size: str) -> dict[str, float]:
    table = load_table(RESULTS / f"survey-{size}.csv", LENGTHS)
    return dict(zip(table["workload"], table["instructions"], strict=True))


def surveyed(values: Values) -> float | None:
    """For a shipped workload: a power of its size that goes through its two surveyed lengths."""
    name = values["workload.name"]
    if name not in _survey("quick"):
        return None
    workload = load_workload(name)
    sizes = {key: workload.parameters[key].default for key in workload.full_size}
    if not sizes.keys() <= values.keys():
        return None
    # A size that is a path, such as the user's own tree, tells nothing of the length.
    if any(isinstance(values[key], str) and not values[key].isdecimal() for key in sizes):
        return None
    least, most = _survey("quick")[name], _survey("full").get(name)
    if all(values[key] == sizes[key] for key in sizes):
        return float(least)
    if most is None:
        return None
    quick, full, ours = (
        math.prod(int(each[key] or 1) for key in sizes)
        for each in (sizes, workload.full_size, values)
    )
    if full == quick:
        return float(most)
    return float(least * (most / least) ** (math.log(ours / quick) / math.log(full / quick)))


def _file(values: Values, *more: object) -> Path:
    """The same on any engine, machine and design."""
    own = {k: v for k, v in values.items() if k.startswith(("workload.", "command", "cores"))}
    return cache_folder() / "lengths" / hash_value([own, *more] if more else own)[:24]


def _time_file(values: Values, engine: str) -> Path:
    return _file(values, engine, values["cpu"], values["sampling.period"])


def remember(values: Values, instructions: int, engine: str, seconds: float) -> None:
    """It only serves an estimate, so a cache that cannot be written is no failure."""
    with suppress(OSError, FaultFloorError):
        _file(values).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_file(values), f"{instructions}\n")
        write_atomically(_time_file(values, engine), f"{seconds}\n")


def last_seconds(values: Values, engine: str) -> float | None:
    """How long the last run of the same workload took on that engine."""
    with suppress(OSError, ValueError):
        return float(_time_file(values, engine).read_text())
    return None


def expected(values: Values) -> float | None:
    """That of the last run of the same workload, or else the survey's."""
    with suppress(OSError, ValueError):
        return int(_file(values).read_text())
    with suppress(FaultFloorError):
        return surveyed(values)
    return None


class Forecast:
    """Puts a simulator's `progress.json` into words, with the time that is left if it can tell."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self._before_region = 0
        self._first: tuple[float, float] | None = None

    @functools.cached_property
    def _length(self) -> float | None:
        return expected(self.values) if "workload.name" in self.values else None

    def describe(self, state: Values, now: float | None = None) -> str:
        now = time.monotonic() if now is None else now
        if "windows" in state:
            speed = self._speed(state["windows"], now)
            text = f"window {state['windows']:,} of {state['of']:,}"
            return text + _left(state["of"] - state["windows"], speed)
        text = f"{state['instructions']:,} instructions"
        if not state["in_region"]:
            self._before_region = state["instructions"]
            return text
        done = state["instructions"] - self._before_region
        if not (speed := self._speed(done, now)):
            return f"{text}, in the region"
        if not self._length or done >= self._length:
            return f"{text}, {speed:,.0f} a second; length unknown"
        return f"{text}, {done / self._length:.0%}{_left(self._length - done, speed)}"

    def _speed(self, done: float, now: float) -> float | None:
        since, at_first = self._first = self._first or (now, done)
        return (done - at_first) / (now - since) if now - since >= LEAST_SECONDS else None


def _left(work: float, speed: float | None) -> str:
    return f", about {timedelta(seconds=round(work / speed))} left" if speed else ""
