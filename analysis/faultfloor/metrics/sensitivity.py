"""How much of a figure's variance each sampled key causes, by SALib."""

from typing import Any

import numpy as np
import pandas as pd

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes
from faultfloor.metrics.speedups import with_speedups

INDICES = {"first": "S1", "first_margin": "S1_conf", "total": "ST", "total_margin": "ST_conf"}
# With fewer points, RBD-FAST's ten harmonics fit noise.
LEAST_POINTS = 64
SEED = 1


def _indices(rows: pd.DataFrame, column: str, method: str, keys: list[str]) -> dict[str, Any]:
    from SALib.analyze import rbd_fast, sobol

    problem = {"num_vars": len(keys), "names": keys}
    outputs = rows[column].to_numpy(float)
    if np.ptp(outputs) == 0:
        return dict.fromkeys(INDICES, 0.0)
    if method == "saltelli":
        found = sobol.analyze(problem, outputs, calc_second_order=False, seed=SEED)
        return {name: found[theirs] for name, theirs in INDICES.items()}
    found = rbd_fast.analyze(problem, rows[keys].to_numpy(float), outputs, seed=SEED)
    taken = rows[keys].notna().all().to_numpy()
    return {name: np.where(taken, found[INDICES[name]], 0) for name in ("first", "first_margin")}


def _sampled(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["sample"].notna() & table["role"].isin(["point", "screen"])]


def can_analyse(table: pd.DataFrame) -> bool:
    rows = _sampled(table)
    methods = [text.partition(" ")[0] for text in rows["sampler"].unique()]
    is_latin = methods == ["latin"] and rows["sample"].max() + 1 >= LEAST_POINTS
    return bool(methods == ["saltelli"] or is_latin)


@checked_call
def sensitivity(table: pd.DataFrame, column: str = "speedup") -> pd.DataFrame:
    """A row for each sampled key, wherever all else is the same.

    A `saltelli` sample gives Sobol's `first` and `total` indices, and a `latin` one RBD-FAST's
    `first`, each with the margin of its 95% interval. They are empty where a sample is missing.
    """
    table = axes.prepared(with_speedups(table, column), "sampler", "sample")
    axes.require_numbers(table, column, "sample", *axes.sampled_keys(table))
    if not can_analyse(table):
        raise BadInputError(
            "sensitivity needs the points of one study whose [sample] has the method saltelli, "
            f"or latin with {LEAST_POINTS} points or more"
        )
    rows = _sampled(table)
    method, *keys = rows["sampler"].iloc[0].split()
    size = int(rows["sample"].max()) + 1
    blocks, left_over = divmod(size, len(keys) + 2)
    is_cut = method == "saltelli" and (left_over or blocks.bit_count() != 1)
    by = [name for name in axes.point_axes(rows) if name not in (*keys, "sample")]
    found = []
    for _, group in rows.groupby(axes.group_numbers(rows, by)):
        if group["sample"].duplicated().any():
            raise BadInputError("the table has some points twice")
        is_whole = not is_cut and group[column].count() == size
        head = group[by].iloc[[0] * len(keys)].assign(key=keys, **dict.fromkeys(INDICES, np.nan))
        found.append(
            head.assign(
                **(_indices(group.sort_values("sample"), column, method, keys) if is_whole else {}),
                figure=column,
                status="done" if is_whole else "incomplete",
                maker=", ".join(group["maker"].unique()),
                stale=bool(group["stale"].any()),
            )
        )
    indices = pd.concat(found, ignore_index=True)
    axes.warn_if_incomplete(indices, "indices")
    return indices
