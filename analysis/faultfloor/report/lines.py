"""Speed-up against one swept key, or against the number of cores, with a line for each design."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes as columns
from faultfloor.metrics.means import intervals
from faultfloor.metrics.speedups import RANGE, with_speedups
from faultfloor.report.grouped import COLOURS, INTERVAL_LABEL, LINEAR_SPAN, RANGE_LABEL
from faultfloor.report.labels import apart, chance_notes, check_count, flags, speedup_label, subject
from faultfloor.report.paper import (
    Chart,
    add_legend,
    finish,
    inches,
    new_figure,
    panel_grid,
    paper_style,
    wrapped,
)
from faultfloor.report.points import LINES

MOST_LINES, MOST_PANELS, MOST_TICKS = 12, 12, 8
MARKERS = "os^Dvp<>"
PANEL_INCHES, LEAST_PANEL_INCHES = 1.25, 1.35
BAND: dict[str, Any] = {"alpha": 0.15, "lw": 0}


def line_axes(table: pd.DataFrame, key: str) -> tuple[list[str], list[str]]:
    """The columns that tell its lines apart, and those that tell its panels apart."""
    varied = [name for name in apart(table) if name not in (key, "seed")]
    own = [name for name in varied if name in ("design", "sample", *columns.design_keys(table))]
    return own or ["design"], [name for name in varied if name not in own]


def _draw(axes: Axes, rows: pd.DataFrame, key: str, look: dict[str, Any]) -> None:
    """A design that lacks the key has one value throughout."""
    if rows[key].isna().all():
        rows = pd.concat(rows.assign(**{key: end}) for end in axes.get_xlim())
        look = look | {"marker": ""}
    rows = rows.sort_values(key)
    places, colour = rows[key], look["c"]
    axes.plot(places, rows["speedup"], **look)
    if set(RANGE) <= set(rows):
        axes.fill_between(places, rows[RANGE[0]], rows[RANGE[1]], color=colour, **BAND)
    axes.vlines(places, rows["low"], rows["high"], colors=colour, lw=0.8)
    chance = rows[flags(rows, "covers_one")]
    hollow: dict[str, Any] = look | {"ls": "", "mfc": "white"}
    axes.plot(chance[key], chance["speedup"], **hollow)


def _scale(axes: Axes, values: list[float]) -> None:
    least, most = min(values), max(values)
    if least > 0 and most >= LINEAR_SPAN * least:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlim(least / 1.15, most * 1.15)
    else:
        axes.set_xlim(least - 0.04 * (most - least), most + 0.04 * (most - least))
    places = np.sort(axes.xaxis.get_transform().transform(np.asarray(values, float)))
    # Values that crowd at one end would have their labels on top of each other.
    if np.diff(places).min() * MOST_TICKS >= np.ptp(places):
        axes.set_xticks(values, [f"{value:,.10g}" for value in values])
    elif axes.get_xscale() == "linear":
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))


@checked_call
@paper_style
def line_chart(table: pd.DataFrame, key: str = "cores", width: str = "acm") -> Chart:
    """Draws a study's table, its `speedups` or its `geomeans`, against the column `key`.

    Each workload gets a panel, and so does each value of a further key that is not a design's.
    """
    rows = columns.prepared(with_speedups(table, "speedup"), "design", "speedup")
    columns.require_numbers(rows, key, "speedup")
    rows = rows if "low" in rows else intervals(rows)
    if len(values := sorted(rows[key].dropna().unique())) < 2:
        raise BadInputError(f"the table has one value of {key}, and a line needs two")
    names = line_axes(rows, key)
    lines, panels = (columns.described(rows, each) for each in names)
    if pd.concat([lines, panels, rows[key]], axis=1).duplicated().any():
        raise BadInputError("the table has some points twice")
    check_count(lines.nunique(), MOST_LINES, "lines")
    check_count(count := panels.nunique(), MOST_PANELS, "panels")

    styles = zip(*map(itertools.cycle, (COLOURS, LINES, MARKERS)), strict=True)
    looks = {
        name: {"c": colour, "ls": dashes, "marker": marker, "ms": 3, "mew": 0.6}
        for name, (colour, dashes, marker) in zip(lines.unique(), styles, strict=False)
    }
    across = min(count, int((inches(width) - 0.4) / LEAST_PANEL_INCHES))
    figure = new_figure(width, 0.75)
    grid = panel_grid(figure, count, across, PANEL_INCHES, sharex=True)
    for axes, (panel, shown) in zip(grid, rows.groupby(panels, sort=False), strict=True):
        _scale(axes, values)
        for name, own in shown.groupby(lines, sort=False):
            _draw(axes, own, key, looks[str(name)])
        axes.axhline(1, color="#777777", lw=0.5)
        axes.set_title(wrapped(str(panel), inches(width) / across - 0.4), pad=3)
    for axes in grid[-across:]:
        axes.set_xlabel(wrapped(key, inches(width) / across))
    for axes in grid[::across]:
        axes.set_ylabel(wrapped(speedup_label(rows), PANEL_INCHES + 0.1))

    entries: dict[str, Artist] = {name: Line2D([], [], **look) for name, look in looks.items()}
    if set(RANGE) <= set(rows) and (rows[RANGE[1]] > rows[RANGE[0]]).any():
        entries[RANGE_LABEL] = Patch(color="black", **BAND)
    if (rows["high"] > rows["low"]).any():
        entries[INTERVAL_LABEL] = Line2D([], [], c="black", ls="", marker="|", ms=7, mew=0.8)
    if flags(rows, "covers_one").any():
        entries["may be chance"] = Line2D([], [], c="black", ls="", marker="o", ms=3, mfc="white")
    add_legend(figure, entries)
    title = "Geometric mean of the speed-ups" if "workloads" in rows else "Speed-up"
    chart = finish(figure, rows, subject(rows, f"{title} against {key}"))
    figure.explain(caption=chance_notes(rows.drop(columns="covers_one", errors="ignore")))
    return chart
