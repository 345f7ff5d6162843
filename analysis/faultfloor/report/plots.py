"""Figures, each drawn from one table."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from faultfloor.report.floor import ROWS
from faultfloor.report.paper import inches, new_figure, paper_style, wrapped
from faultfloor.report.workloads import FAULT_KINDS

# From the Okabe-Ito palette, with steps in lightness that survive grey.
COLOURS = {"entry": "#0072B2", "handler": "#DDDDDD", "return": "#E69F00", "rest": "#555555"}
KIND_STYLES = (
    ("#DDDDDD", ""),
    ("#56B4E9", ""),
    ("#D55E00", ""),
    ("#F0E442", "//"),
    ("#009E73", "xx"),
    ("#333333", ""),
)
SOURCES = {"published": "published", "simulated": "faultfloor", "stock": "stock microcode"}
# A stage is named inside its bar if it has this part of a wide figure's axis.
LABELLED_WIDTH = 0.014


def _finish(figure: Figure, table: pd.DataFrame, title: str) -> Figure:
    engines = ", ".join(sorted(set(table["engine"])))
    stale = " (STALE: made by another version of the model)" if table["stale"].any() else ""
    figure.suptitle(wrapped(f"{title}, on {engines}{stale}", 0.93 * figure.get_figwidth()))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.invert_yaxis()


@paper_style
def floor_figure(table: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """Draws `floor_table`."""
    figure = new_figure(width, 2.3)
    cycles, share = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    sources = [source for source in SOURCES if table[source].notna().all()]
    bars = table.melt(["machine", "figure"], sources, var_name="source")
    rows = [(machine, source) for machine in table["machine"].unique() for source in sources]
    values = bars.pivot_table("value", ["machine", "source"], "figure").loc[rows]
    entry, back, floor, percent = (
        values[ROWS[name][0]].to_numpy() for name in ("entry", "return", "floor", "share")
    )

    places = range(len(rows))
    cycles.barh(places, entry, color=COLOURS["entry"], label="entry")
    ends = cycles.barh(places, back, left=entry, color=COLOURS["return"], label="iret")
    cycles.bar_label(ends, [f"{total:.0f}" for total in floor], padding=3)
    cycles.set(xlabel="cycles for each fault\n(faultfloor: fitted)", xlim=(0, 1.12 * floor.max()))
    figure.legend(frameon=False, ncols=2, loc="outside lower center")
    share.bar_label(share.barh(places, percent, color=COLOURS["rest"]), fmt="%.1f", padding=3)
    share.set(xlabel="% of the loop\n(predicted)", xlim=(0, 100))
    _label_rows(cycles, [f"{machine}, {SOURCES[source]}" for machine, source in rows])
    return _finish(figure, table, "The page-fault floor in the zero-page loop")


@paper_style
def breakdown_figure(table: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """Draws `breakdown_table`."""
    runs = table.groupby(["machine", "design"], sort=False)
    figure = new_figure(width, 0.9 + 0.55 * runs.ngroups)
    axes = figure.subplots()
    longest = runs["cycles"].sum().max()
    least = LABELLED_WIDTH * longest * (inches("acm-wide") - 1) / (inches(width) - 1)
    for place, (_, parts) in enumerate(runs):
        colours = [COLOURS[part] for part in parts["part"]]
        widths = parts["cycles"]
        bars = axes.barh(place, widths, left=widths.cumsum() - widths, color=colours, edgecolor="w")
        for bar, part, stage in zip(bars, parts["part"], parts["stage"], strict=True):
            if stage != "whole" and bar.get_width() > least:
                ink = "white" if part == "entry" else "black"
                middle = bar.get_x() + bar.get_width() / 2
                axes.text(
                    middle, place, stage, rotation=90, ha="center", va="center", c=ink, size=6
                )
        axes.text(widths.sum(), place, f" {widths.sum():.0f}", va="center")
    _label_rows(axes, [f"{machine}, {design}" for (machine, design), _ in runs])
    axes.set(xlabel="cycles (stages are assumed)", xlim=(0, 1.07 * longest))
    patches = [Patch(color=colour, label=part) for part, colour in COLOURS.items()]
    figure.legend(handles=patches, frameon=False, ncols=4, loc="outside lower center")
    return _finish(figure, table, "One zero-page fault")


@paper_style
def workloads_figure(table: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """Draws `load_survey`."""
    table = table.sort_values("floor_percent", ascending=False)
    figure = new_figure(width, 1.2 + 0.16 * len(table))
    share, kinds = figure.subplots(1, 2, sharey=True)
    places = range(len(table))
    share.barh(places, table["system_percent"], color=COLOURS["handler"], label="all system time")
    floor = share.barh(places, table["floor_percent"], color=COLOURS["entry"], label="the floor")
    share.bar_label(floor, fmt="%.1f", padding=3, size=6)
    tops = [place - 0.4 for place in places]
    share.plot(table["published_percent"], tops, "kv", ms=3, label="the floor, as published")
    share.set(xlabel="% of non-idle cycles", xlim=(0, 100))

    percents = 100 * table[list(FAULT_KINDS)].div(table["faults"].clip(lower=1), axis=0)
    starts = percents.cumsum(axis=1) - percents
    for kind, (colour, hatch) in zip(FAULT_KINDS, KIND_STYLES, strict=True):
        kinds.barh(places, percents[kind], left=starts[kind], color=colour, hatch=hatch, label=kind)
    kinds.set(xlabel="% of page faults", xlim=(0, 100))
    if percents.isna().all(axis=None):
        kinds.set_title("only `survey` records the kinds")
    _label_rows(share, list(table["workload"]))
    share.margins(y=0.01)
    figure.legend(ncols=5 if inches(width) > 5 else 2, loc="outside lower center")
    machines, sizes = (", ".join(table[column].unique()) for column in ("machine", "size"))
    return _finish(figure, table, f"Workloads at their {sizes} size on {machines}")
