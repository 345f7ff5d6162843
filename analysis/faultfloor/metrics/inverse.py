"""How cheap must delivery be for a given speed-up?"""

import math

import pandas as pd

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes

NEEDED = (
    *("roi.cycles", "cycles.idle"),
    *("faults.floor_share", "faults.entry_cycles", "faults.return_cycles"),
)


@checked_call
def required_floor(table: pd.DataFrame, *targets: float) -> pd.DataFrame:
    """For each point and target speed-up, the cycles that entry and return may then take.

    As in re-pricing, a cycle less in a fault is a cycle less in the region. `required_cycles` is
    empty, and `reachable` false, where even free delivery gives only `limit_speedup`.
    """
    if not targets or not all(0 < target < math.inf for target in targets):
        raise BadInputError("give one or more speed-ups above 0, as in required_floor(table, 1.1)")
    table = axes.prepared(table, *NEEDED)
    axes.require_numbers(table, *NEEDED)
    if (table["cores"] > 1).any():
        raise BadInputError("on several cores, faults do not add up to the region's time")
    columns = [*axes.point_axes(table), "role", "maker", "status", "stale"]
    region, floor = (
        table["roi.cycles"],
        table["faults.entry_cycles"] + table["faults.return_cycles"],
    )
    spent = table["faults.floor_share"] * (region - table["cycles.idle"])
    answers = []
    for target in targets:
        required = floor * (1 - region * (1 - 1 / target) / spent)
        answers.append(
            table[axes.present(table, columns)].assign(
                target_speedup=target,
                floor_cycles=floor,
                required_cycles=required.where(required >= 0),
                reachable=(required >= 0).astype("boolean").where(region.notna()),
                limit_speedup=region / (region - spent),
            )
        )
    answer = pd.concat(answers, ignore_index=True)
    axes.warn_if_incomplete(answer, "answers")
    return answer
