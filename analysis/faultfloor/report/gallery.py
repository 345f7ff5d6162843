"""The figures and tables that suit a sweep, chosen from what its study varies."""

from pathlib import Path
from typing import Literal

import pandas as pd

from faultfloor.arguments import Many, PathName, checked_call, paths_of
from faultfloor.metrics import axes
from faultfloor.metrics.area import AREA, ENERGY, LEAKAGE, area
from faultfloor.metrics.inverse import required_floor
from faultfloor.metrics.latencies import latencies
from faultfloor.metrics.means import geomeans, intervals
from faultfloor.metrics.pareto import CONFIRMED, error_summary, pareto, screening_errors
from faultfloor.metrics.sensitivity import can_analyse, sensitivity
from faultfloor.metrics.speedups import RANGE, has_references, plain_baselines, speedups
from faultfloor.report import fronts, grouped, method, points, space, tails
from faultfloor.report.labels import differing, flags, swept_keys
from faultfloor.report.lines import MOST_LINES, line_axes, line_chart
from faultfloor.report.paper import Chart, PaperFigure, inches
from faultfloor.results import Result
from faultfloor.store import Store
from faultfloor.tables.columns import FIGURES, LATENCY_COLUMNS, NAMES, own_reports, varied_keys

TARGETS = (1.01, 1.05, 1.1, 1.25, 1.5, 2.0)
MOST_ROWS, MOST_PANELS, MOST_MEANS = 12, 6, 60
LEFT_OUT = "Left out: "
NEEDED = (*NAMES, "seed", "sample", "sampler", "repriced", "storage_bits", *FIGURES[:-1])
SPEEDUP = ["speedup", "low", "high", "covers_one", *RANGE]


def first_of(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows that agree with the first in `columns`."""
    return table[axes.group_numbers(table, columns) == 0] if columns and len(table) else table


def _spread(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most so many rows, evenly from the first to the last."""
    places = {round(step * (len(table) - 1) / (most - 1)) for step in range(most)}
    return table.iloc[sorted(places)] if len(table) else table


def _some(table: pd.DataFrame, columns: list[str], most: int) -> pd.DataFrame:
    """The rows of at most so many of the combinations of `columns`, evenly spread."""
    if not columns:
        return table
    numbers = axes.group_numbers(table, columns)
    return table[numbers.isin(_spread(numbers.drop_duplicates().to_frame("n"), most)["n"])]


def _first_settings(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """For each workload, machine and design, the rows with its first values of `columns`."""
    numbers = axes.group_numbers(table, columns)
    names = axes.group_numbers(table, axes.present(table, NAMES))
    return table[numbers == numbers.groupby(names).transform("first")]


def _grid_keys(table: pd.DataFrame) -> list[str]:
    sampled = axes.sampled_keys(table)
    return [key for key in varied_keys(table) if key not in sampled]


def left_out(chart: Chart) -> str:
    """The sentence in which a gallery's chart names what it lacks, or else nothing."""
    caption = chart.figure.caption if isinstance(chart.figure, PaperFigure) else ()
    return next((each for each in caption if each.startswith(LEFT_OUT)), "")


def _absent(shown: pd.DataFrame, sweep: pd.DataFrame) -> list[str]:
    """For each kind of name, those that `sweep` has and `shown` lacks. A mean has all workloads."""
    points = sweep[sweep["role"] != "reference"]
    lacking = {
        kind: [name for name in points[kind].unique() if name not in set(shown[kind])]
        for kind in axes.present(shown, NAMES)
    }
    return [
        f"the {kind}{'s' * (len(names) > 1)} {', '.join(names)}"
        if len(names) <= MOST_ROWS
        else f"{len(names):,} other {kind}s"
        for kind, names in lacking.items()
        if names
    ]


class Gallery:
    """Without a reference, cycles stand where speed-ups would.

    A figure that has no room for the whole sweep names what it leaves out, in its caption.
    """

    @checked_call
    def __init__(
        self,
        table: pd.DataFrame,
        folder: PathName | Many[PathName],
        width: str = "acm",
        cost: Literal["bits", "area"] = "bits",
    ) -> None:
        inches(width)
        table = axes.prepared(table, *NEEDED)
        self.cost = AREA if cost == "area" else "storage_bits"
        table = area(table) if cost == "area" else table
        self.table, self.folders, self.width = table, paths_of(folder, "folder"), width
        self.with_latencies = table[table.reindex(columns=LATENCY_COLUMNS).notna().all(axis=1)]
        self.has_reference = has_references(table)
        self.is_confirmed = bool(table["role"].isin(CONFIRMED).any())
        self.points = speedups(table) if self.has_reference else table
        self.means = geomeans(self.points) if self.has_reference else table
        self.figure = "speedup" if self.has_reference else "roi.cycles"

    def _examples(self) -> pd.DataFrame:
        """Of one workload and system: the front on gem5, or else all, after their reference."""
        table = self.table
        if self.is_confirmed:
            table = table[table["role"].isin(["reference", "front"]) & (table["engine"] == "gem5")]
        same = [*axes.workload_axes(table), *axes.system_axes(table), "seed"]
        others = table[table["role"] != "reference"]
        if len(first_of(others, same)) < 2:
            same = ["workload", "seed"]
        rows = first_of(table, same)
        return rows.sort_values("storage_bits", kind="stable") if len(rows) > MOST_ROWS else rows

    def _noting(self, chart: Chart, shown: pd.DataFrame, of: pd.DataFrame) -> Chart:
        """`shown` are the rows that `chart` has, out of the rows `of` that it could have had."""
        absent = _absent(shown, self.table)
        if len(shown) < len(of):
            absent.append(f"{len(of) - len(shown):,} of {len(of):,} points of this kind")
        lacking = int((self.table["status"] != "done").sum())
        assert isinstance(chart.figure, PaperFigure)
        if absent:
            chart.figure.explain(caption=[LEFT_OUT + "; ".join(absent)])
        if lacking:
            chart.figure.explain(
                cautions=[f"{lacking} of the study's points failed or are missing"]
            )
        return chart

    def breakdown(self) -> Chart | None:
        rows = self._examples()
        shown = _spread(rows, MOST_ROWS)
        return self._noting(points.breakdown_chart(shown, self.width), shown, rows)

    def normalized(self) -> Chart | None:
        """Each workload with each design, on the first system."""
        if not self.has_reference or self.is_confirmed:
            return None
        table = self.table
        rows = first_of(table, [*axes.system_axes(table), "engine"])
        rows = rows[rows["seed"].isna() | (rows["seed"] == rows["seed"].min())]
        # The references come first, and so are kept.
        bases = method.baselines(rows)
        others = _some(rows.drop(bases.index), axes.design_point_axes(rows), MOST_ROWS - 1)
        if others.empty or not has_references(shown := pd.concat([bases, others])):
            return None
        each = axes.group_numbers(shown, axes.workload_axes(shown)).value_counts().max()
        shown = _some(shown, axes.workload_axes(shown), max(points.MOST_BARS // each, 2))
        return self._noting(points.breakdown_chart(shown, self.width, True), shown, table)

    def _lines(self, key: str) -> Chart | None:
        rows = self.points[~self.points["role"].isin(CONFIRMED)]
        is_of_all = rows["workload"].nunique() > MOST_PANELS and key in self.means
        rows = self.means[~self.means["role"].isin(CONFIRMED)] if is_of_all else rows
        own, panels = line_axes(rows, key)
        shown = _some(_some(rows, panels, MOST_PANELS), own, MOST_LINES)
        if shown[key].nunique() < 2:
            return None
        return self._noting(line_chart(shown, key, self.width), shown, rows)

    def lines(self) -> Chart | None:
        """Against the key of the grid that has the most values."""
        counts = self.table[_grid_keys(self.table)].select_dtypes("number").nunique()
        return self._lines(str(counts.idxmax())) if self.has_reference and counts.any() else None

    def cores(self) -> Chart | None:
        return self._lines("cores") if self.has_reference else None

    def latency(self) -> Chart | None:
        rows = self._examples()
        rows = rows[~rows["repriced"].eq(True) & ~rows["maker"].str.contains("sampled")]
        if rows.empty:
            return None
        shown = _spread(rows, points.MOST_LINES - 1)
        if (faults := latencies(shown, self.folders))["total"].isna().all():
            return None
        return self._noting(points.latency_chart(faults, width=self.width), shown, rows)

    def tails(self) -> Chart | None:
        if (rows := self.with_latencies).empty:
            return None
        if len(rows) > points.MOST_LINES:
            rows = first_of(rows, [*axes.workload_axes(rows), *axes.system_axes(rows), "seed"])
        shown = _spread(rows, points.MOST_LINES)
        return self._noting(tails.tail_chart(shown, self.width), shown, self.with_latencies)

    def speedups(self) -> Chart | None:
        """Of a study with confirmations, the front on gem5."""
        rows = self.points[self.points["role"] == "front"] if self.is_confirmed else self.points
        if not self.has_reference or rows.empty:
            return None
        # The baselines of joined runs are points, and would each get a bar of no height.
        if not (self.table["role"] == "reference").any():
            rows = rows.drop(plain_baselines(rows).index)
        places = grouped.arrange(rows)
        shown = _some(_some(rows, places.panels, MOST_PANELS), places.series, grouped.MOST)
        shown = _some(shown, places.groups, grouped.MOST)
        return self._noting(grouped.speedup_chart(shown, self.width), shown, rows)

    def heatmap(self) -> Chart | None:
        """Over the first two keys of the grid that one design takes together.

        Each design that takes them has a panel, and so has each value of another key, if they fit.
        """
        keys = [key for key in _grid_keys(self.table) if self.table[key].nunique() > 1]
        rows = self.means if set(keys) <= set(self.means) else self.points
        for x, y in ((x, y) for place, x in enumerate(keys) for y in keys[place + 1 :]):
            both = rows[~rows["role"].isin([*CONFIRMED, "reference"])].dropna(subset=[x, y])
            if len(both) and both[[x, y]].nunique().max() <= space.MOST_CELLS:
                rest = [name for name in axes.point_axes(both) if name not in (x, y)]
                shown = both
                if axes.group_numbers(both, rest).nunique() > space.MOST_HEAT_MAPS:
                    shown = _first_settings(both, rest)
                shown = _some(shown, rest, space.MOST_HEAT_MAPS)
                chart = space.heatmap_chart(shown, x, y, self.figure, self.width)
                return self._noting(chart, shown, both)
        return None

    def pareto(self) -> Chart | None:
        if not self.has_reference or self.means[self.cost].nunique() < 2:
            return None
        systems = axes.group_numbers(self.means, axes.system_axes(self.means))
        shown = self.means[systems < fronts.MOST_PANELS]
        chart = fronts.pareto_chart(shown, cost=self.cost, width=self.width)
        return self._noting(chart, shown, self.means)

    def sensitivity(self) -> Chart | None:
        if not can_analyse(self.table):
            return None
        rows = self.means[self.means["role"].isin(["point", "screen"])].dropna(subset="sample")
        varied = [*axes.sampled_keys(rows), "sample"]
        shown = first_of(rows, [name for name in axes.point_axes(rows) if name not in varied])
        chart = space.sensitivity_chart(sensitivity(shown, self.figure), self.width)
        return self._noting(chart, shown, rows)

    def screening(self) -> Chart | None:
        if not self.is_confirmed:
            return None
        errors = screening_errors(self.table)
        return self._noting(space.screening_chart(errors, self.width), errors, errors)

    def charts(self) -> dict[str, Chart]:
        drawings = (self.breakdown, self.latency, self.tails, self.speedups, self.heatmap)
        more = (
            self.normalized,
            self.lines,
            self.cores,
            self.pareto,
            self.sensitivity,
            self.screening,
        )
        return {draw.__name__: chart for draw in (*drawings, *more) if (chart := draw())}

    def front(self) -> pd.DataFrame:
        """The screened front with gem5's speed-up beside it, or else the plain front.

        The best what-if points are listed too, and `what_if` tells them from the front.
        """
        if not self.is_confirmed:
            ranked = pareto(self.means, cost=self.cost)
            is_best = ranked["on_front"] | flags(ranked, "best_what_if")
            return ranked[is_best | (ranked["status"] != "done")]
        on = axes.design_point_axes(self.means)
        screened = self.means.loc[self.means["role"] == "screen", [*on, "maker", "speedup"]]
        screened = screened.rename(columns={n: f"screened_{n}" for n in ("maker", "speedup")})
        front = self.means[self.means["role"] == "front"].merge(screened, on=on, how="left")
        front["error_percent"] = 100 * (front["screened_speedup"] / front["speedup"] - 1)
        return front.sort_values([*axes.system_axes(front), self.cost])

    def _method(self) -> dict[str, pd.DataFrame]:
        """The machines need their results, which an archived table lacks."""
        rows = method.baselines(self.table)
        if rows.empty or len(rows) > MOST_MEANS * rows["seed"].nunique(dropna=False):
            return {}
        tables = {"workloads": method.workload_table(rows)}
        stored = (
            Store(Path(top)).read(Result, folder, run).result
            for folder, run in rows.reindex(columns=["folder", "run"]).drop_duplicates().to_numpy()
            for top in self.folders
        )
        if results := [*filter(None, stored)]:
            tables["machines"] = method.machine_table(*results)
        return tables

    def tables(self) -> dict[str, pd.DataFrame]:
        """Each has every swept key that its rows set, and the names in which they differ."""
        tables = self._method()
        if len(self.with_latencies):
            tables["percentiles"] = _narrowed(self.with_latencies, [*LATENCY_COLUMNS])
        if self.cost == AREA:
            built = self.table[self.table[AREA] > 0]
            tables["area"] = _narrowed(built, ["design", "storage_bits", AREA, LEAKAGE, ENERGY])
        if not self.has_reference:
            figures = ["roi.cycles", "faults.entry_cycles", "faults.return_cycles"]
            return tables | {"points": _narrowed(self.table, [*figures, *own_reports(self.table)])}
        shown = [self.cost, "screened_maker", "screened_speedup", *SPEEDUP, "error_percent"]
        tables["front"] = _narrowed(self.front(), [*shown, "proved"])
        if len(self.means) <= MOST_MEANS:
            tables["means"] = _narrowed(self.means, [self.cost, *SPEEDUP])
        if reports := own_reports(self.table):
            tables["reports"] = _narrowed(self.table, reports)
        if self.table["seed"].nunique() > 1 or len(self.points) <= MOST_MEANS:
            tables["intervals"] = _narrowed(intervals(self.points), SPEEDUP)
        if self.is_confirmed:
            tables["errors"] = error_summary(screening_errors(self.table))
        references = self.table.query("role == 'reference' and cores == 1")
        if len(references):
            answers = required_floor(references, *TARGETS)
            figures = ["floor_cycles", "limit_speedup", "target_speedup", "required_cycles"]
            tables["required"] = _narrowed(answers, figures)
        return tables


def _narrowed(table: pd.DataFrame, figures: list[str]) -> pd.DataFrame:
    names = [name for name in differing(table) if name not in ("maker", "sample")]
    names = [*names, "design"] if "speedup" in figures else names
    empty = [name for name in RANGE if name in table and table[name].isna().all()]
    figures = [name for name in figures if name not in empty]
    if flags(table, "what_if").any():
        names.append("what_if")
    if "set" in table and (table["set"] != "").any():
        names.append("set")
    over = ["reference"] if "speedup" in figures else []
    columns = [*names, *swept_keys(table), *figures, *over, "maker", "status", "stale"]
    columns += ["labels"] * bool("labels" in table and table["labels"].any())
    return table[axes.present(table, dict.fromkeys(columns))].reset_index(drop=True)
