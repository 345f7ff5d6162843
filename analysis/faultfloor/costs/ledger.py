"""What each stage costs, and how often a run paid that.

A stall lies on the critical path, so the cycles that stalls add to a run are each one's price times
its payments. The prices are those that src-models/cost/stages.hh gives the simulators.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faultfloor.config.stages import COSTS, LEAST_STALL, STAGES, SYSTEM_INSTRUCTIONS
from faultfloor.results import Events, Result, flatten

Array = NDArray[np.float64]
# By a stage or a priced instruction, such as `entry.gate`, and then by the kind of crossing. The
# amounts are numbers, or columns of them.
Accounts = Mapping[str, Mapping[str, Any]]

ITEMS = (*(f"{path}.{name}" for path in STAGES for name in STAGES[path]), *SYSTEM_INSTRUCTIONS)
# Who sets a stage's price for each kind of crossing: the first of these that has a value.
PRICES = {
    "usual": (),
    "same_privilege": ("same_privilege",),
    "interrupt": ("interrupt",),
    "interrupt_same_privilege": ("interrupt_same_privilege", "interrupt", "same_privilege"),
    "software": (),
    "software_same_privilege": ("same_privilege",),
}
# The parts of `cycles` that each kind skips.
SKIPPED = {
    kind: ("fault",) * kind.startswith(("interrupt", "software"))
    + ("privilege",) * kind.endswith("same_privilege")
    for kind in PRICES
}


def shortening_caveat(stage: str) -> str:
    """Of a run with a mechanism that declares `shortens`. Re-pricing looks for it."""
    return (
        f"A mechanism hides a part of the stall of {stage} behind other work. The ranges take the "
        "hidden cycles as they were simulated, although a shorter stall would hide fewer."
    )


def is_paid(item: str, kind: str) -> bool:
    """`int n` is seen at decode, so it has nothing to detect and flush."""
    return not (item == "entry.flush" and kind.startswith("software"))


def prices(item: str, values: Mapping[str, Any]) -> dict[str, Array]:
    """For each kind of crossing. `values` is a configuration, whose costs may be columns."""

    def value(field: str) -> Array:
        return np.atleast_1d(np.asarray(values.get(f"{item}.{field}"), dtype=float))

    stalls = {}
    for kind, overrides in PRICES.items():
        parts = (np.nan_to_num(value(f"{name}_cycles")) for name in SKIPPED[kind])
        stalls[kind] = np.maximum(value("cycles") - sum(parts), 0)
        for override in reversed([value(f"{name}_cycles") for name in overrides]):
            stalls[kind] = np.where(np.isnan(override), stalls[kind], override)
    if values["cpu"] != "timing":
        least = LEAST_STALL * (sum(stalls.values()) > 0)
        stalls = {kind: np.maximum(stall, least) + value("uops") for kind, stall in stalls.items()}
    return {kind: stall * is_paid(item, kind) for kind, stall in stalls.items()}


def _crossings(path: str, kinds: Mapping[str, int], waived: Mapping[str, int]) -> Accounts:
    """Those that a mechanism spared a stage are taken from each kind alike."""
    whole = sum(kinds.values()) or 1
    return {
        f"{path}.{name}": {kind: n - n * waived.get(name, 0) / whole for kind, n in kinds.items()}
        for name in STAGES[path]
    }


def _summed(parts: Iterable[Accounts]) -> Accounts:
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for item, kinds in (pair for part in parts for pair in part.items()):
        totals[item].update(kinds)
    return totals


def paid_by(events: Events) -> Accounts:
    return {
        **_crossings("entry", events.entry_kinds, events.entry_waived),
        **_crossings("return", events.return_kinds, events.return_waived),
    }


def paid_by_other_returns(result: Result) -> Accounts:
    return _crossings("return", result.other_returns.kinds, result.other_returns.waived)


def paid_in(result: Result) -> Accounts:
    """Every payment of a run's region."""
    priced = {name: {"usual": result.priced[name].count} for name in SYSTEM_INSTRUCTIONS}
    return _summed([*map(paid_by, result.vectors.values()), paid_by_other_returns(result), priced])


def charge(payments: Accounts, priced: Accounts, *within: str) -> Any:
    """The cycles of those items of `priced` whose names begin with any of `within`."""
    items = (item for item in priced if item.startswith(within))
    return sum(n * priced[item][kind] for item in items for kind, n in payments[item].items())


def why_stalls_do_not_add(config: Mapping[str, Any]) -> str | None:
    if config["cores"] > 1:
        return "on several cores, crossings do not add up to the region's time"
    if overlapping := [key for key in COSTS if key.endswith(".overlap") and config.get(key)]:
        return f"the stages of its design overlap ({overlapping[0]}), so costs do not add up"
    return None


def fitted_cycles(result: Result) -> float | None:
    """The cycles of the region that are stalls, and not simulated work."""
    config = flatten(result.config)
    if why_stalls_do_not_add(config):
        return None
    if config["microcode"] == "stock":
        return 0
    costs = {item: prices(item, config) for item in ITEMS}
    return round(float(charge(paid_in(result), costs, *ITEMS)[0]), 3)
