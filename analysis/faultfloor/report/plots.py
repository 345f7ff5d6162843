"""What the figures of horizontal bars have in common."""

from matplotlib.axes import Axes

# From the Okabe-Ito palette, with steps in lightness that survive grey.
COLOURS = {"entry": "#0072B2", "handler": "#DDDDDD", "return": "#E69F00", "rest": "#555555"}


def label_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.invert_yaxis()
