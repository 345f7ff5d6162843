"""Estimates a whole region from its exact counts and the times in some windows of it."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from faultfloor.engines.stats import PAGE_FAULT, Meter
from faultfloor.errors import RunFailedError
from faultfloor.results import Sampled

CONFIDENCE = 0.95
LEAST_WINDOWS = 30
ALIKE = {"user": "kernel", "kernel": "user", "entry": "return", "return": "entry"}

Window = Mapping[str, float]


def _causes(counts: Window) -> dict[str, float]:
    """The instructions of each mode, and the crossings in each direction."""

    def total(*endings: str) -> float:
        return sum(count for name, count in counts.items() if name.endswith(endings))

    user = total("userInstructions")
    return {
        "user": user,
        "kernel": counts["instructions"] - user,
        "entry": total(".entry.count"),
        "return": total(".return.count", "otherReturns.count"),
    }


class SampledMeter(Meter):
    """Counts are the whole region's. Means are those of `measured`, the sum of some windows."""

    def __init__(self, stats: dict[str, float], measured: Window) -> None:
        super().__init__(stats)
        self.measured = Counter(measured)

    def _mean(self, total: str, of: str) -> float | None:
        count = self.measured[f"{of}.count"]
        return self.measured[total] / count if count else None

    def _total(self, group: str) -> float:
        return self.totals[f"{group}.count"] * (self._mean(f"{group}.cycles", group) or 0)

    def cycles(self) -> dict[str, int]:
        """Each part grows with the exact count of what it spends its cycles on."""
        whole, part = _causes(self.totals), _causes(self.measured)
        measured = {name: self.measured[f"cycles::{name}"] for name in whole}
        # What no window held costs as much as what is most like it.
        rates = {
            name: measured[name] / part[name]
            if part[name]
            else measured[ALIKE[name]] / max(part[ALIKE[name]], 1)
            for name in whole
        }
        return super().cycles() | {name: round(whole[name] * rates[name]) for name in whole}


def student_quantile(probability: float, freedom: int) -> float:
    """Abramowitz and Stegun, 26.7.5. Within 0.001 from 9 degrees of freedom on."""
    z = statistics.NormalDist().inv_cdf(probability)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return float(z + sum(term / freedom**power for power, term in enumerate(terms, 1)))


def _interval(value: float, without_each: Sequence[float]) -> tuple[float, float]:
    """By the jackknife, from the value's estimates without each window in turn."""
    count = len(without_each)
    error = math.sqrt((count - 1) * statistics.pvariance(without_each))
    margin = student_quantile((1 + CONFIDENCE) / 2, count - 1) * error
    return max(value - margin, 0), value + margin


def _check(stats: dict[str, float], windows: Sequence[Window]) -> None:
    totals, faults = Meter(stats).totals, f"vector{PAGE_FAULT}.return.count"
    if len(windows) < LEAST_WINDOWS:
        raise RunFailedError(
            f"the region of {totals['instructions']:,.0f} instructions held {len(windows)} "
            f"windows, but it takes {LEAST_WINDOWS}. Lower sampling.period, or set it to 0."
        )
    if totals[faults] and sum(faults in window for window in windows) < 2:
        raise RunFailedError(
            f"fewer than two windows held one of the region's {totals[faults]:,.0f} page faults. "
            "Lower sampling.period, or raise sampling.window."
        )


def estimate(stats: dict[str, float], windows: Sequence[Window]) -> tuple[Meter, Sampled]:
    _check(stats, windows)
    stats = {name: value for name, value in stats.items() if ".meter." in name and value}
    measured: Counter[str] = Counter()
    for window in windows:
        measured.update(window)

    def without(window: Window) -> dict[str, Any]:
        return {name: total - window.get(name, 0) for name, total in measured.items()}

    meter = SampledMeter(stats, measured)
    others = [SampledMeter(stats, without(window)) for window in windows]
    low, high = _interval(
        sum(meter.cycles().values()), [sum(each.cycles().values()) for each in others]
    )
    return meter, Sampled(
        windows=len(windows),
        instructions=int(measured["instructions"]),
        confidence=CONFIDENCE,
        cycles=(round(low), round(high)),
        floor_share=_interval(meter.floor_share(), [each.floor_share() for each in others]),
    )
