"""Figures of a design space: heat maps, sensitivity and the screening's error."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes as columns
from faultfloor.metrics.axes import describe, text_of
from faultfloor.metrics.means import with_means
from faultfloor.metrics.pareto import with_errors
from faultfloor.metrics.sensitivity import INDICES, sensitivity
from faultfloor.metrics.speedups import with_speedups
from faultfloor.report.fronts import MARKERS
from faultfloor.report.labels import apart, check_count, differing, row_labels, subject, title_of
from faultfloor.report.paper import (
    PALETTE,
    Chart,
    finish,
    inches,
    new_figure,
    panel_grid,
    paper_style,
    wrapped,
)
from faultfloor.report.points import bar_rows

MOST_CELLS, MOST_TICKS = 256, 10
HEAT, MOST_HEAT_MAPS = "cividis", 12


def _heat_panel(axes: Axes, cells: pd.DataFrame, scale: Normalize, room: float) -> None:
    """A cell that has no result gets a cross. `room` is the panel's width in inches."""
    numbers = cells.to_numpy(float)
    axes.pcolormesh(np.ma.masked_invalid(numbers), cmap=HEAT, norm=scale)
    has_room = cells.shape[0] <= 12 and cells.shape[1] <= room / 0.24
    for (row, column), number in np.ndenumerate(numbers):
        if np.isnan(number) or has_room:
            is_dark = not np.isnan(number) and np.asarray(scale(number)) < 0.55
            text = "x" if np.isnan(number) else f"{number:,.{0 if abs(number) >= 100 else 2}f}"
            place: dict[str, Any] = {"ha": "center", "va": "center", "size": 6}
            axes.text(column + 0.5, row + 0.5, text, color="w" if is_dark else "k", **place)
    most_across = min(MOST_TICKS, int(room / 0.22))
    for axis, values, most in (
        (axes.xaxis, cells.columns, most_across),
        (axes.yaxis, cells.index, MOST_TICKS),
    ):
        shown = range(0, len(values), -(-len(values) // most))
        axis.set_ticks([n + 0.5 for n in shown], [text_of(values[n]) for n in shown])


@checked_call
@paper_style
def heatmap_chart(
    table: pd.DataFrame, x: str, y: str, value: str = "speedup", width: str = "acm"
) -> Chart:
    """`value` over two keys. It averages nothing: whatever else varies makes panels."""
    is_mean = x in columns.design_point_axes(table) and y in columns.design_point_axes(table)
    table = columns.prepared((with_means if is_mean else with_speedups)(table, value))
    columns.require_columns(table, x, y)
    columns.require_numbers(table, value)
    if len({x, y, value}) < 3:
        raise BadInputError("x, y and value must be three different columns")
    if table[[x, y]].isna().any(axis=None):
        raise BadInputError(f"some rows, such as references, have no {x} or {y}; leave them out")
    by = [name for name in apart(table) if name not in (x, y)]
    if table.duplicated([x, y, *by]).any():
        raise BadInputError("a cell has several rows; first choose one role or engine")
    panels = table.groupby(columns.group_numbers(table, by or ["cpu"]))
    check_count(panels.ngroups, MOST_HEAT_MAPS, f"values of {', '.join(by)}")
    xs, ys = (np.sort(table[key].unique()) for key in (x, y))
    check_count(max(len(xs), len(ys)), MOST_CELLS, "values of a key")
    least = max(1.1, 0.25 * min(len(xs), 8))
    across = min(panels.ngroups, max(1, int((inches(width) - 1) / least)))
    figure, room = new_figure(width, 0.7), (inches(width) - 1) / across
    height = 1.7 if panels.ngroups == 1 else 0.35 + 0.16 * min(max(len(ys), 4), 10)
    grid = panel_grid(figure, panels.ngroups, across, height, sharex=True, sharey=True)
    scale = Normalize(table[value].min(), table[value].max())
    for axes, (_, rows) in zip(grid, panels, strict=True):
        cells = rows.pivot(index=y, columns=x, values=value).reindex(index=ys, columns=xs)
        _heat_panel(axes, cells, scale, room)
        axes.set_title(wrapped(describe(rows.iloc[0], by), room), pad=3)
    name = title_of(value) + " (geometric mean)" * ("workloads" in table)
    figure.colorbar(ScalarMappable(scale, HEAT), ax=grid, label=name, aspect=30)
    figure.supxlabel(x, size="medium")
    figure.supylabel(y, size="medium")
    if absent := panels.ngroups * len(xs) * len(ys) - len(table):
        figure.explain(cautions=[f"x: {absent} cells have no point"])
    return finish(figure, table, subject(table, name.capitalize()))


@checked_call
@paper_style
def sensitivity_chart(table: pd.DataFrame, width: str = "acm") -> Chart:
    """Draws `sensitivity`."""
    table = sensitivity(with_means(table, "speedup")) if "sampler" in table else table
    table = columns.prepared(table, "key", "figure", *INDICES, source="sensitivity(table)")
    contexts = row_labels(table) if differing(table) else [""] * len(table)
    pairs = zip(table["key"], contexts, table["status"], strict=True)
    labels = [", ".join(filter(None, [key, c, "" if s == "done" else s])) for key, c, s in pairs]
    figure, axes = bar_rows(labels, width, row_height=0.24)
    looks = {"first": ("first order", "#0072B2", ""), "total": ("total", "#F0E442", "////")}
    shown = [name for name in looks if table[name].notna().any()]
    for number, name in enumerate(shown):
        label, colour, hatch = looks[name]
        places = np.arange(len(table)) + 0.4 * number - 0.2 * (len(shown) - 1)
        style: dict[str, Any] = {"color": colour, "hatch": hatch, "edgecolor": "k", "lw": 0.4}
        errors: dict[str, Any] = {"xerr": table[f"{name}_margin"], "error_kw": {"lw": 0.7}}
        axes.barh(places, table[name], 0.4, label=label, **style, **errors)
    axes.set_xlabel("part of the variance, with 95% interval")
    if shown:
        figure.legend(ncols=2, loc="outside lower center")
    title = f"Sensitivity of {title_of(table['figure'].iloc[0])}"
    return finish(figure, table, subject(table, title))


@checked_call
@paper_style
def screening_chart(table: pd.DataFrame, width: str = "acm") -> Chart:
    """Draws `screening_errors`: the screened speed-up's error, over gem5's speed-up."""
    table = with_errors(table)
    groups = table.groupby(["screened_maker", "role"], dropna=False)
    figure = new_figure(width, 2 + 0.13 * groups.ngroups)
    axes = figure.subplots()
    axes.axhline(0, color="#777777", linewidth=0.6)
    makers = list(table["screened_maker"].fillna("").unique())
    for _, rows in groups:
        maker, role = rows["screened_maker"].fillna("").iloc[0], rows["role"].iloc[0]
        colour = PALETTE[makers.index(maker) % len(PALETTE)]
        style: dict[str, Any] = {"marker": MARKERS[makers.index(maker)], "ls": "", "ms": 3.5}
        style |= {"color": colour, "mfc": colour if role == "front" else "none", "mew": 0.7}
        axes.plot(rows["speedup"], rows["speedup_error_percent"], label=f"{role}, {maker}", **style)
    axes.set(xlabel="speed-up on gem5", ylabel="error of the screened one (%)")
    figure.legend(loc="outside lower center")
    return finish(figure, table, subject(table, "Screening against gem5"))
