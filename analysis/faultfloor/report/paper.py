"""Figures at the width of a paper's column, and the files that they are saved as."""

import functools
import io
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from faultfloor.arguments import Many, PathName, checked_call
from faultfloor.errors import BadInputError, unknown
from faultfloor.outputs import publishing_as
from faultfloor.report.labels import comparison_notes, key_notes
from faultfloor.report.tables import latex_text, source_note
from faultfloor.storage import write_atomically
from faultfloor.tables.csv_files import write_csv

# \columnwidth and \textwidth of acmart's sigconf and of IEEEtran's conference, in TeX's points.
POINTS = {"acm": 241.147, "acm-wide": 506.295, "ieee": 252.0, "ieee-wide": 516.0}
WIDTHS = {name: points / 72.27 for name, points in POINTS.items()}
LETTERS_AN_INCH, LEGEND_LETTERS_AN_INCH = 17, 19
LINE_INCHES = 0.12
DPI = 200
STYLE: dict[Any, Any] = {
    "font.size": 7,
    "figure.titlesize": 7.5,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    "lines.linewidth": 1,
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse Type 3 fonts, which are the default.
    "pdf.fonttype": 42,
    "savefig.bbox": "standard",
    "svg.hashsalt": "faultfloor",
}
# Without a date, the same figure is the same file.
METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
FOR_PAPERS = ("pdf", "svg")
CAPTION = "caption.tex"
# Okabe and Ito's palette. Each series also has its own marker, line or hatch, for grey.
PALETTE = ("#000000", "#E69F00", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9")

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")


def paper_style(function: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in our style, and leave the user's own settings as they are."""

    @functools.wraps(function)
    def styled(*arguments: Arguments.args, **options: Arguments.kwargs) -> Drawn:
        with matplotlib.rc_context(STYLE):
            return function(*arguments, **options)

    return styled


def inches(width: str) -> float:
    if width not in WIDTHS:
        raise BadInputError(f"unknown width '{width}': use one of {', '.join(WIDTHS)}")
    return WIDTHS[width]


def wrapped(text: str, room: float) -> str:
    """`text`, in lines of at most `room` inches. A combination of designs may break at a plus."""
    spaced = text.replace("+", "+\0 ")
    lines = textwrap.fill(spaced, int(LETTERS_AN_INCH * room), break_on_hyphens=False)
    return lines.replace("\0 ", "").replace("\0", "")


class PaperFigure(Figure):
    """On a screen and as PNG it has a title. As PDF and SVG it leaves that to a caption."""

    caption: tuple[str, ...] = ()
    """Sentences that say what it shows, and which engine made it."""
    cautions: tuple[str, ...] = ()
    """Sentences without which its numbers would mislead. They stay in every format."""

    def _as_lines(self, sentences: Iterable[str]) -> str:
        return "\n".join(wrapped(each, 0.93 * self.get_figwidth()) for each in sentences)

    def _put_on_top(self, sentences: Iterable[str], size: float) -> None:
        """The figure grows or shrinks with the text, so that the axes keep their size."""
        text = self._as_lines(sentences)
        added = len(text.splitlines()) - len(self.get_suptitle().splitlines())
        self.suptitle(text, size=size).set_in_layout(bool(text))
        self.set_figheight(self.get_figheight() + LINE_INCHES * added)

    def explain(self, caption: Iterable[str] = (), cautions: Iterable[str] = ()) -> None:
        self.caption, self.cautions = (*self.caption, *caption), (*self.cautions, *cautions)
        self._put_on_top([*self.caption, *self.cautions], STYLE["figure.titlesize"])

    @paper_style
    def savefig(self, fname: Any, **options: Any) -> None:
        kind = options.get("format") or Path(str(fname)).suffix.removeprefix(".")
        is_ours = self.get_suptitle() == self._as_lines([*self.caption, *self.cautions])
        if kind not in FOR_PAPERS or not is_ours:
            return super().savefig(fname, **options)
        self._put_on_top(self.cautions, STYLE["legend.fontsize"])
        try:
            super().savefig(fname, **options)
        finally:
            self.explain()


def new_figure(width: str, height: float) -> PaperFigure:
    """`height` includes one line of a title."""
    size = inches(width), height - LINE_INCHES
    return PaperFigure(figsize=size, dpi=DPI, layout="constrained")


def panel_grid(figure: Figure, count: int, across: int, height: float, **shared: Any) -> list[Axes]:
    """`count` axes in rows of `across`. The figure grows by `height` inches for each row."""
    down = -(-count // across)
    figure.set_figheight(figure.get_figheight() + down * height)
    grid = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in range(count, len(grid)):
        grid[spare].remove()
        grid[spare - across].tick_params(labelbottom=True)
    return grid[:count]


def add_legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the axes, in as many columns as fit. The figure grows to hold it."""
    room = 0.95 * figure.get_figwidth()
    labels = [wrapped(text, room - 0.3) for text in entries]

    def in_columns(count: int) -> list[list[str]]:
        return [list(column) for column in np.array_split(np.array(labels), count)]

    def fits(count: int) -> bool:
        letters = (max(map(len, column)) for column in in_columns(count))
        return sum(0.33 + each / LEGEND_LETTERS_AN_INCH for each in letters) <= room

    count = max([1, *filter(fits, range(1, len(labels) + 1))])
    spacing: dict[str, Any] = {"columnspacing": 1, "handlelength": 1.6, "handletextpad": 0.5}
    figure.legend(entries.values(), labels, ncols=count, loc="outside lower center", **spacing)
    lines = max(sum(1 + text.count("\n") for text in column) for column in in_columns(count))
    figure.set_figheight(figure.get_figheight() + 0.135 * lines)


@checked_call
@paper_style
def save_figure(figure: Figure, stem: PathName, formats: Many[str] = tuple(METADATA)) -> None:
    """Write `stem` with each of `formats` as its suffix, and the caption as LaTeX.

    It replaces only files that we wrote.
    """
    if strangers := [name for name in formats if name not in METADATA]:
        raise BadInputError(unknown("format", strangers[0], METADATA))
    with publishing_as(stem) as staged:
        for name in formats:
            figure.savefig(f"{staged}.{name}", format=name, dpi=DPI, metadata=METADATA[name])
        if isinstance(figure, PaperFigure):
            text = latex_text(". ".join(figure.caption))
            write_atomically(Path(f"{staged}.{CAPTION}"), f"\\caption{{{text}.}}\n")


def figure_files(*stems: str) -> tuple[str, ...]:
    """The names that `save_figure` writes."""
    return tuple(f"{stem}.{suffix}" for stem in stems for suffix in (*METADATA, CAPTION))


@dataclass(frozen=True)
class Chart:
    """A figure, and the table that it shows."""

    figure: Figure
    data: pd.DataFrame

    @checked_call
    def save(self, stem: PathName, formats: Many[str] = tuple(METADATA)) -> None:
        """As `save_figure`, and the data with the suffix `.csv`."""
        with publishing_as(stem) as staged:
            save_figure(self.figure, staged, formats)
            write_csv(self.data, Path(f"{staged}.csv"), "%.10g")

    @paper_style
    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.figure.savefig(stream, format="png", dpi=130)
        return stream.getvalue()


def is_saved_chart(stem: Path) -> bool:
    """Whether the figure and the data that `Chart.save` writes are there."""
    files = {suffix: Path(f"{stem}.{suffix}") for suffix in (*METADATA, "csv")}
    return all(map(Path.is_file, files.values())) and b"Matplotlib" in files["svg"].read_bytes()


def finish(figure: Figure, data: pd.DataFrame, title: str, note: str | None = None) -> Chart:
    """Every figure says which engine made it, which swept keys it has, and what it lacks."""
    notes = list(filter(None, (source_note(data) if note is None else note).split(". ")))
    engines = [each for each in notes if each.startswith("Engine: ")]
    cautions = [*key_notes(data), *(each for each in notes if each not in engines)]
    if isinstance(figure, PaperFigure):
        figure.explain([title, *comparison_notes(data), *engines], cautions)
    else:
        figure.suptitle("\n".join([title, *engines, *cautions]))
    return Chart(figure, data.reset_index(drop=True))
