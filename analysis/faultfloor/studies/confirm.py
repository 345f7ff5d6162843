"""Chooses the screened points that gem5 then simulates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from faultfloor.metrics.axes import design_point_axes
from faultfloor.metrics.means import geomeans
from faultfloor.metrics.pareto import pareto
from faultfloor.metrics.speedups import speedups
from faultfloor.runner.points import Point
from faultfloor.studies.file import Confirm


def _spread(front: pd.DataFrame, most: int) -> pd.DataFrame:
    front = front.sort_values("storage_bits", kind="stable")
    front = front.drop_duplicates(["machine", "storage_bits", "speedup"])
    if len(front) > most:
        return front.iloc[np.linspace(len(front) - 1, 0, most).round().astype(int)]
    return front


def _chosen(means: pd.DataFrame, confirm: Confirm) -> pd.DataFrame:
    """The best what-if points get the places that the front leaves."""
    ranked = pareto(means)
    front = _spread(ranked[ranked["on_front"]], confirm.front)
    front = pd.concat([front, _spread(ranked[ranked["best_what_if"]], confirm.front - len(front))])
    shuffled = ranked.iloc[np.random.default_rng(confirm.seed).permutation(len(ranked))]
    drawn = shuffled.query("not on_front and not best_what_if and status == 'done'")
    drawn = drawn.head(confirm.random)
    return pd.concat([front.assign(chosen="front"), drawn.assign(chosen="random")])


def to_confirm(confirm: Confirm, points: list[Point], table: pd.DataFrame) -> list[Point]:
    """The front and some random design points of `points`, whose rows `table` holds.

    Each is simulated on every workload and seed. The same table gives the same choice.
    """
    screened, axes = table[table["role"] == "screen"], design_point_axes(table)
    chosen = _chosen(geomeans(speedups(table), warn=False), confirm)
    rows = chosen[[*axes, "chosen"]].merge(screened.assign(place=screened.index), on=axes)
    pairs = zip(rows["chosen"], (points[place] for place in rows["place"]), strict=True)
    return [
        replace(point, role=role, engine="gem5", values=(*point.values, *point.costs), costs=())
        for role, point in pairs
    ]
