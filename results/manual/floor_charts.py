"""Two figures of the floor: how much of it each design leaves, and which stages each skips."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from faultfloor.costs.ledger import Array
from faultfloor.report.grouped import RANGE_LABEL
from faultfloor.report.paper import Chart, add_legend, finish, inches, new_figure, paper_style
from faultfloor.report.plots import COLOURS, label_rows

# The handler is drawn this short, as a part of the floor's length, to leave room for the stages.
HANDLER_PART = 0.11
NAME_INCHES = 0.17


@paper_style
def floors_chart(floors: pd.DataFrame, width: str = "acm") -> Chart:
    """A bar for each design's `entry_cycles` and `return_cycles`, with the range of their sum."""
    figure = new_figure(width, 0.6 + 0.2 * len(floors))
    axes, places = figure.subplots(), np.arange(len(floors))
    entry, back = floors["entry_cycles"], floors["return_cycles"]
    entries = {
        "entry": axes.barh(places, entry, 0.7, color=COLOURS["entry"])[0],
        "return": axes.barh(places, back, 0.7, left=entry, color=COLOURS["return"])[0],
    }
    ends = floors["floor_least"], floors["floor_most"]
    wide = (ends[1] - ends[0] >= 1).to_numpy()
    axes.hlines(places[wide], ends[0][wide], ends[1][wide], color="black", lw=0.8)
    for end in ends:
        axes.plot(end[wide], places[wide], "k|", ms=4, mew=0.8)
    label_rows(axes, list(floors["design"]))
    numbers = axes.secondary_yaxis("right")
    numbers.set_yticks(places, [f"{floor:,.0f}" for floor in floors["floor"]])
    numbers.tick_params(length=0)
    numbers.spines["right"].set_visible(False)
    axes.set(xlabel="cycles per page fault", xlim=(0, 1.01 * ends[1].max()))
    add_legend(figure, {**entries, RANGE_LABEL: Line2D([], [], c="black", lw=0.8)})
    return finish(figure, floors, f"The floor under each design, on {floors['machine'].iloc[0]}")


def _spread(middles: Array, gap: float) -> Array:
    """The nearest places to `middles`, in their order, that are at least `gap` apart."""
    from scipy.optimize import isotonic_regression

    steps = gap * np.arange(len(middles))
    return np.asarray(isotonic_regression(middles - steps).x + steps)


def _name_stages(axes: Axes, stages: pd.DataFrame, gap: float) -> None:
    """Above the first row, each with a line to its box, since some boxes are narrow."""
    middles = (stages["left"] + stages["length"] / 2).to_numpy()
    line = {"arrowstyle": "-", "lw": 0.4, "shrinkA": 0, "shrinkB": 0, "relpos": (0, 0)}
    for middle, place, name, cycles in zip(
        middles, _spread(middles, gap), stages["stage"], stages["cycles"], strict=True
    ):
        axes.annotate("", (middle, -0.4), (place, -0.95), arrowprops=line, annotation_clip=False)
        label = f"{name.rpartition('.')[2]} {cycles:.0f}"
        axes.text(place, -1, label, rotation=55, rotation_mode="anchor", va="center", size=6.5)


@paper_style
def stages_chart(
    stages: pd.DataFrame, skipped: pd.DataFrame, floors: pd.DataFrame, width: str = "acm-wide"
) -> Chart:
    """A time line of the baseline's fault, repeated for each design with gaps for what it skips.

    `stages` has each `stage` and the handler in order, with their `cycles` and `stall`. `skipped`
    has a row for each row of `floors`, with the part of each stage's stall that the design skips.
    """
    is_handler = stages["stage"] == "handler"
    lengths = stages["cycles"].mask(is_handler, HANDLER_PART * stages["cycles"][~is_handler].sum())
    stages = stages.assign(length=lengths, left=lengths.cumsum() - lengths)
    colours = [COLOURS[name.partition(".")[0]] for name in stages["stage"]]
    figure = new_figure(width, 1.15 + 0.19 * len(floors))
    axes = figure.subplots()
    for place, (_, parts) in enumerate(skipped.iterrows()):
        kept = lengths - stages["stall"] * stages["stage"].map(parts).fillna(0)
        axes.barh(place, kept, 0.75, left=stages["left"], color=colours)
        axes.barh(place, lengths, 0.75, left=stages["left"], fill=False, ec="#555555", lw=0.4)
    label_rows(axes, list(floors["design"]))
    _name_stages(axes, stages, NAME_INCHES * lengths.sum() / (inches(width) - 2))
    numbers = axes.secondary_yaxis("right")
    numbers.set_yticks([-1, *range(len(floors))], ["floor (range)", *floors["floor_text"]])
    for each in (axes, numbers):
        each.tick_params(length=0)
        each.spines[:].set_visible(False)
    axes.set(xticks=[], xlim=(-2, lengths.sum() + 2), ylim=(len(floors) - 0.5, -1.2))
    axes.set_xlabel("time in the baseline, from the faulting instruction to its retry →")
    add_legend(
        figure,
        {
            "entry": Patch(color=COLOURS["entry"]),
            "Linux's handler (drawn shorter)": Patch(color=COLOURS["handler"]),
            "return": Patch(color=COLOURS["return"]),
            "stall that the design skips": Patch(fc="white", ec="#555555", lw=0.4),
        },
    )
    data = floors.drop(columns="floor_text").join(skipped.add_prefix("skipped."))
    return finish(figure, data, "The stages of one page fault, with their cycles")
