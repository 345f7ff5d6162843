"""What a program says of its own work: units that it counts, latencies, and a score."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from faultfloor.config.resolve import Config
from faultfloor.engines.guest_output import ERRORS, OUTPUT, GuestOutput
from faultfloor.errors import BadInputError, RunFailedError, unknown
from faultfloor.paths import BENCHMARKS
from faultfloor.results import TAIL_STEPS, Latency, Work

# As in workloads/include/requests.h.
RECORDS_FILE, IS_LATENCY = "records.bin", np.uint64(1 << 63)
REPORT, PATTERN, BETTER = "score.report", "score.pattern", "score.better"


def check_score(config: Config) -> None:
    named = [key for key in (REPORT, PATTERN) if config[key] is not None]
    if len(named) != bool(config[BETTER]):
        raise BadInputError(
            f"a score needs one of {REPORT} and {PATTERN}, and also {BETTER} = more or less"
        )
    try:
        if config[PATTERN] is not None and re.compile(config[PATTERN]).groups != 1:
            raise BadInputError(f"{PATTERN} needs one group, as in 'took ([0-9.]+) seconds'")
    except re.error as error:
        raise BadInputError(f"{PATTERN} is no regular expression: {error}") from None


def has_fixed_work(config: Config) -> bool:
    """A shipped workload does the same under every design, though perhaps by other instructions."""
    return config.workload.folder.parent == BENCHMARKS


def _score(config: Config, sent: GuestOutput, reports: Mapping[str, int]) -> float | None:
    if (name := config[REPORT]) is not None:
        if name not in reports:
            raise RunFailedError(f"{REPORT}: {unknown('report', name, reports)}")
        text = str(reports[name])
    elif config[PATTERN] is not None:
        output = f"{sent.text(OUTPUT)}\n{sent.text(ERRORS)}"
        if not (found := re.findall(config[PATTERN], output, re.MULTILINE)):
            raise RunFailedError(f"{PATTERN} matches nothing in {sent.folder / OUTPUT} or {ERRORS}")
        text = found[-1]
    else:
        return None
    try:
        if 0 < (score := float(text)) < math.inf:
            return score
    except ValueError:
        pass
    raise RunFailedError(f"the score is {text!r}, but a speed-up needs a number above 0")


def records_in(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The amounts of work, and the latencies."""
    path = folder / RECORDS_FILE
    words = np.fromfile(path, np.uint64) if path.exists() else np.zeros(0, np.uint64)
    return words[words < IS_LATENCY], words[words >= IS_LATENCY] - IS_LATENCY


def work_of(
    config: Config,
    totals: Mapping[str, float],
    units: np.ndarray,
    sent: GuestOutput,
    reports: Mapping[str, int],
) -> Work:
    """`totals` are the meter's."""
    own = totals["userInstructions"] - totals["returnInstructions"]
    return Work(
        instructions=None if has_fixed_work(config) else int(own),
        units=float(units.sum(dtype=float)) if len(units) else None,
        score=_score(config, sent, reports),
        better=config[BETTER],
    )


def latency_of(recorded: np.ndarray) -> Latency | None:
    """Each percentile is a sample: the least that so many of the samples do not exceed."""
    if not len(samples := np.sort(recorded)):
        return None

    def exceeded_by_one_in(count: float) -> int:
        return int(samples[max(len(samples) - 1 - int(len(samples) / count), 0)])

    steps = range(int(TAIL_STEPS * math.log10(len(samples))) + 2)
    return Latency(
        count=len(samples),
        median_ns=exceeded_by_one_in(2),
        p99_ns=exceeded_by_one_in(100),
        p999_ns=exceeded_by_one_in(1000),
        max_ns=int(samples[-1]),
        distribution=tuple(exceeded_by_one_in(10 ** (step / TAIL_STEPS)) for step in steps),
    )
