"""Ranges over the feasible set, for the rows of a table that has the column `division`."""

import functools

import numpy as np
import pandas as pd
from pydantic import ValidationError

from faultfloor.config.evidence import PROBES
from faultfloor.costs.ledger import Array
from faultfloor.costs.ranges import are_comparable, feasible_set, speedup_range
from faultfloor.errors import BadInputError
from faultfloor.results import Division


@functools.lru_cache(maxsize=4096)
def division_in(cell: str) -> Division:
    try:
        division = Division.model_validate_json(cell)
        if (
            all(name in PROBES for name, _, _ in division.limits)
            and not feasible_set(division).is_empty
        ):
            return division
    except ValidationError:
        pass
    raise BadInputError(f"a cell of the table's column `division` is damaged: {cell[:60]}")


def speedup_ranges(
    references: pd.Series, reference_cycles: pd.Series, own: pd.Series | None, own_cycles: pd.Series
) -> Array:
    """The least and the most of each row's speed-up. They are empty where it has no range."""
    ends = np.full((2, len(references)), np.nan)
    cells = pd.DataFrame({"theirs": references, "own": "" if own is None else own}).fillna("")
    for pair, places in cells.groupby(["theirs", "own"], sort=False).indices.items():
        assert isinstance(pair, tuple)
        if all(pair) and are_comparable(*(both := [division_in(cell) for cell in pair])):
            theirs, ours = (each.to_numpy(float)[places] for each in (reference_cycles, own_cycles))
            ends[:, places] = speedup_range(both[0], theirs, both[1], ours)
    return ends
