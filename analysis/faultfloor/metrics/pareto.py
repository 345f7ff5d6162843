"""Pareto fronts, and how far screening was from gem5."""

import pandas as pd

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes
from faultfloor.metrics.means import with_means
from faultfloor.metrics.speedups import speedups

CONFIRMED = ("front", "random")


@checked_call
def pareto(table: pd.DataFrame, gain: str = "speedup", cost: str = "storage_bits") -> pd.DataFrame:
    """`table` with `on_front`: whether no point gains as much for less, or more for as much.

    Points compete only on the same system and workload, since `storage_bits` does not count a
    larger cache or reorder buffer, and screened ones not with confirmed ones. A point without a
    result stays in the table, off the front.

    A `what_if` point has a cost that was simply set, so it is never on the front and pushes no
    design off it. `best_what_if` marks the front of those among themselves.
    """
    table = axes.prepared(with_means(table, gain))
    axes.require_numbers(table, gain, cost)
    rivals = [*axes.system_axes(table), *axes.workload_axes(table), *axes.present(table, ["seed"])]
    table = table.assign(what_if=table["what_if"].eq(True) if "what_if" in table else False)
    rows = table.assign(_confirmed=table["role"].isin(CONFIRMED))
    rivals = [name for name in rivals if name not in (gain, cost)]
    rows["_group"] = axes.group_numbers(rows, [*rivals, "_confirmed", "what_if"])
    best = rows.dropna(subset=[gain, cost]).groupby(["_group", cost])[gain].max()
    cheaper = best.groupby(level=0).cummax().groupby(level=0).shift()
    front = best[~(best <= cheaper)].reset_index()
    marked = rows.merge(front, on=["_group", cost, gain], how="left", indicator=True)
    is_best, is_what_if = (marked["_merge"] == "both").to_numpy(), table["what_if"].to_numpy()
    return table.assign(on_front=is_best & ~is_what_if, best_what_if=is_best & is_what_if)


@checked_call
def screening_errors(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each point that gem5 confirmed, with both figures and the screened one's error."""
    rows = speedups(axes.prepared(table, "storage_bits"))
    on = axes.point_axes(rows)
    confirmed = rows[rows["role"].isin(CONFIRMED)]
    if confirmed.empty:
        raise BadInputError("no point is confirmed: the study has no [confirm], or is not so far")
    figures = {"roi.cycles": "cycles", "speedup": "speedup"}
    screened = rows.loc[rows["role"] == "screen", [*on, "maker", "status", "stale", *figures]]
    screened = screened.rename(columns=figures).rename(
        columns=lambda name: name if name in on else f"screened_{name}"
    )
    kept = ["role", *on, "storage_bits", "maker", "status", "stale", *figures]
    errors = confirmed[kept].rename(columns=figures).merge(screened, on=on, how="left")
    errors["stale"] |= errors.pop("screened_stale").eq(True)
    theirs = errors.pop("screened_status").fillna("missing")
    errors["status"] = errors["status"].where(errors["status"] != "done", theirs)
    for name in figures.values():
        errors[f"{name}_error_percent"] = 100 * (errors[f"screened_{name}"] / errors[name] - 1)
    axes.warn_if_incomplete(errors, "errors")
    return errors


def with_errors(table: pd.DataFrame) -> pd.DataFrame:
    """`table`, or its `screening_errors` if it is a study's table."""
    numbers = ("speedup", "cycles_error_percent", "speedup_error_percent")
    errors = screening_errors(table) if "roi.cycles" in table else table
    errors = axes.prepared(errors, "screened_maker", *numbers, source="screening_errors(table)")
    axes.require_numbers(errors, *numbers)
    return errors


@checked_call
def error_summary(errors: pd.DataFrame) -> pd.DataFrame:
    """Of `screening_errors`: the mean and the worst absolute error, by role and by screening."""
    errors, rows = with_errors(errors), []
    for (role, maker), each in errors.groupby(["role", "screened_maker"], dropna=False):
        row = {"role": role, "screened_maker": maker, "maker": "gem5", "points": len(each)}
        row["missing"] = int((each["status"] != "done").sum())
        for name in ("cycles", "speedup"):
            sizes = each[f"{name}_error_percent"].abs()
            row[f"{name}_mean_percent"] = sizes.mean(skipna=False)
            row[f"{name}_worst_percent"] = sizes.max(skipna=False)
        rows.append(row | {"stale": each["stale"].any()})
    return pd.DataFrame(rows)
