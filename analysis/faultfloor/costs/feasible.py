"""The feasible set: every division of the stalls among the stages that the evidence allows.

A point has a number of cycles for each of `UNKNOWNS`, and then the cycles of each that a mechanism
spares if it only *may* waive that stage. A *form* has a weight for each of those.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from faultfloor.config.evidence import PROBES, UNKNOWNS, Evidence, stage_of
from faultfloor.config.stages import STAGES
from faultfloor.costs.ledger import Array

SIZE = len(UNKNOWNS)
# Simulation resolves no less, so no measurement is taken to be more exact.
LEAST_TOLERANCE = 0.5
NEWTON_STEPS = 100
TINY = 1e-7
# An entry within one level has no stack to find, so all of that stage is in its part.
WITHOUT_COST = "entry.stack"


class Limit(NamedTuple):
    """On the sum of the stalls that a probe pays."""

    probe: str
    least: float | None
    most: float | None

    @classmethod
    def of(cls, row: Evidence, work: float) -> "Limit":
        tolerance, relation = max(row.tolerance, LEAST_TOLERANCE), PROBES[row.probe].relation
        least, most = (round(row.value - work + each, 1) for each in (-tolerance, tolerance))
        return cls(
            row.probe,
            None if relation == "contains" else least,
            None if relation == "is part of" else most,
        )


def form(weights: Mapping[str, float], may_waive: Iterable[str] = ()) -> Array:
    paid = np.array([weights.get(name, 0) for name in UNKNOWNS], dtype=float)
    doubtful = np.isin([stage_of(name) for name in UNKNOWNS], list(may_waive))
    return np.concatenate([paid, -paid * doubtful])


def sum_of(names: Iterable[str]) -> Array:
    return form(dict.fromkeys(names, 1))


PATHS = np.array([sum_of(n for n in UNKNOWNS if n.startswith(path)) for path in STAGES])


@dataclass(frozen=True)
class Feasible:
    limits: tuple[Limit, ...]
    totals: tuple[float, ...] = ()
    """The stalls of entry and of return. Without them, the limits must bound the set."""
    has_evidence: bool = True
    tolerances: tuple[float, float] = (0, 0)
    """How far each of `totals` may be off."""

    @functools.cached_property
    def _inequalities(self) -> tuple[Array, Array]:
        """A matrix and the values that it may not exceed."""
        rows = [
            (sign * sum_of(PROBES[limit.probe].pays), sign * end)
            for limit in self.limits
            for sign, end in ((-1, limit.least), (1, limit.most))
            if end is not None
        ]
        matrix = np.array([row for row, _ in rows]).reshape(-1, 2 * SIZE)
        return matrix, np.array([end for _, end in rows], dtype=float)

    def _lowest(self, weights: Array) -> Array | None:
        """Where a form is least, unless the set is empty."""
        from scipy.optimize import linprog

        matrix, ends = self._inequalities
        spared = np.hstack([-np.eye(SIZE), np.eye(SIZE)])
        most = [0 if self.has_evidence and name == WITHOUT_COST else None for name in UNKNOWNS]
        paths, totals = PATHS[: len(self.totals)], np.array(self.totals)
        tolerances = self.tolerances[: len(totals)]
        solved = linprog(
            weights / (np.abs(weights).max() or 1),
            np.vstack([matrix, spared, paths, -paths]),
            np.concatenate([ends, np.zeros(SIZE), totals + tolerances, tolerances - totals]),
            bounds=[(0, end) for end in 2 * most],
        )
        return np.asarray(solved.x) if solved.success else None

    def lowest(self, weights: Array) -> Array:
        if (point := self._lowest(weights)) is None:
            raise ValueError("the evidence contradicts itself, or leaves a stage without a bound")
        return point

    @functools.cached_property
    def is_empty(self) -> bool:
        return self._lowest(np.zeros(2 * SIZE)) is None

    def allows(self, stalls: Mapping[str, float]) -> bool:
        """Whether these stalls meet every limit, as closely as whole cycles can."""
        matrix, ends = self._inequalities
        return bool(np.all(matrix @ form(stalls) <= ends + LEAST_TOLERANCE))

    def _constant(self, weights: Array) -> float | None:
        """The value of a form that weighs all of each path alike, which needs no solver."""
        each = (PATHS @ weights) / PATHS.sum(axis=1)
        is_exact = self.totals and not any(self.tolerances)
        is_even = is_exact and np.allclose(each @ PATHS, weights, rtol=1e-12, atol=0)
        return float(each @ self.totals) if is_even else None

    def extent(self, weights: Array) -> tuple[float, float]:
        """The least and the most that a form can be."""
        if (value := self._constant(weights)) is not None:
            return value, value
        least, most = (float(weights @ self.lowest(sign * weights)) for sign in (1, -1))
        return least, most

    def outline(self, first: Array, second: Array) -> Array:
        """The corners of the polygon of values that two forms can have together, a row for each."""
        ends = [self._constant(each) for each in (first, second)]
        if None not in ends:
            return np.array([ends], dtype=float)
        both = np.array([first, second])
        least_gain = TINY * np.abs(both).max()

        def furthest(direction: Array) -> Array:
            corner: Array = both @ self.lowest(-direction @ both)
            return corner

        def between(start: Array, end: Array) -> list[Array]:
            if (length := np.linalg.norm(end - start)) <= least_gain:
                return []
            outward = np.array([end[1] - start[1], start[0] - end[0]]) / length
            if outward @ ((corner := furthest(outward)) - start) <= least_gain:
                return []
            return [*between(start, corner), corner, *between(corner, end)]

        # In two directions, since one form may be constant.
        corners = [furthest(np.array(each)) for each in ((1.0, 0), (0, 1), (-1, 0), (0, -1))]
        edges = zip(corners, [*corners[1:], corners[0]], strict=True)
        return np.array([*corners, *(each for edge in edges for each in between(*edge))])

    def with_limits(self, limits: Iterable[Limit]) -> "Feasible":
        return replace(self, limits=tuple(limits))

    def conflict(self) -> list[int]:
        """The places of some limits that cannot all hold, and of which any fewer could."""
        kept = list(range(len(self.limits))) if self.is_empty else []
        for place in list(kept):
            others = [each for each in kept if each != place]
            if self.with_limits(self.limits[each] for each in others).is_empty:
                kept = others
        return kept

    def groups(self) -> list[list[str]]:
        """Unknowns of one path that every measured probe pays either all of, or none of."""
        found = defaultdict(list)
        for name in UNKNOWNS:
            paid = tuple(name in PROBES[limit.probe].pays for limit in self.limits)
            if name != WITHOUT_COST:
                found[name.split(".")[0], paid].append(name)
        return list(found.values())

    def centre(self, shares: Mapping[str, float]) -> dict[str, float]:
        """The analytic centre of the groups' sums. Each group is then divided by `shares`."""
        groups = self.groups()
        heads = [UNKNOWNS.index(group[0]) for group in groups]
        matrix, ends = self._inequalities
        sums = _analytic_centre(
            np.vstack([matrix[:, heads], -np.eye(len(groups))]),
            np.concatenate([ends, np.zeros(len(groups))]),
            PATHS[: len(self.totals), heads],
            np.array(self.totals),
        )
        point = dict.fromkeys(UNKNOWNS, 0.0)
        for group, whole in zip(groups, sums, strict=True):
            weights = np.array([shares[stage_of(name)] for name in group], dtype=float)
            weights += not weights.any()
            point |= dict(zip(group, map(float, whole * weights / weights.sum()), strict=True))
        return point


def _analytic_centre(matrix: Array, ends: Array, fixed: Array, totals: Array) -> Array:
    """Where the product of the distances to all faces is greatest."""
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    # Newton's method starts from the point that is furthest from its nearest face.
    size = matrix.shape[1]
    deepest = linprog(
        -np.eye(size + 1)[size],
        np.hstack([matrix, np.ones((len(matrix), 1))]),
        ends,
        np.hstack([fixed, np.zeros((len(fixed), 1))]),
        totals,
    )
    point: Array = np.asarray(deepest.x)[:size]
    free = null_space(fixed) if len(fixed) else np.eye(size)
    for _ in range(NEWTON_STEPS if np.asarray(deepest.x)[size] > TINY else 0):
        scaled = matrix @ free / (ends - matrix @ point)[:, None]
        step = np.linalg.lstsq(scaled, -np.ones(len(scaled)), rcond=None)[0]
        point = point + free @ step / (1 + np.linalg.norm(scaled @ step))
    return point
