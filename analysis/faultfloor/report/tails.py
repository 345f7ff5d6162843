"""The latencies of the requests that a program recorded."""

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from faultfloor.arguments import checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics import axes as columns
from faultfloor.report.labels import check_count, row_labels, subject
from faultfloor.report.paper import PALETTE, Chart, finish, inches, new_figure, paper_style, wrapped
from faultfloor.report.points import LINES, MOST_LINES
from faultfloor.report.tables import source_note
from faultfloor.results import TAIL_STEPS
from faultfloor.tables.columns import LATENCY_COLUMNS, NAMES

TITLES = ("median", "99th percentile", "99.9th percentile", "maximum")
PERCENTILES = dict(zip(LATENCY_COLUMNS, TITLES, strict=True))
DISTRIBUTION = "latency.distribution"


def _with_latencies(table: pd.DataFrame) -> pd.DataFrame:
    table = columns.prepared(table, *NAMES, "latency.count", *LATENCY_COLUMNS, DISTRIBUTION)
    columns.require_numbers(table, "latency.count", *LATENCY_COLUMNS)
    if (rows := table.dropna(subset="latency.count")).empty:
        raise BadInputError("no point has latencies. A program records them with ff_latency().")
    return rows.drop_duplicates([*columns.point_axes(rows), "engine"], ignore_index=True)


def tail_table(table: pd.DataFrame) -> pd.DataFrame:
    """Each point's percentiles, in microseconds."""
    rows = columns.with_full_names(_with_latencies(table))
    figures = {f"{title} (µs)": rows[name] / 1000 for name, title in PERCENTILES.items()}
    return rows[list(NAMES)].assign(requests=rows["latency.count"].astype(int), **figures)


@checked_call
@paper_style
def tail_chart(table: pd.DataFrame, width: str = "acm") -> Chart:
    """Each point's latency against its percentile, on an axis that stretches the tail."""
    rows = _with_latencies(table)
    check_count(len(rows), MOST_LINES, "points")
    names = [wrapped(name, 0.85 * inches(width)) for name in row_labels(rows)]
    figure = new_figure(width, 1.9 + 0.125 * sum(1 + name.count("\n") for name in names))
    axes, lines, parts = figure.subplots(), [], []
    kept = rows[[*columns.point_axes(rows), "role", "maker", "status", "stale"]]
    for (place, cell), colour, dashes in zip(
        rows[DISTRIBUTION].items(), PALETTE, LINES, strict=False
    ):
        microseconds = np.array(cell.split(), float) / 1000
        nines = np.arange(len(microseconds)) / TAIL_STEPS
        lines += axes.plot(nines, microseconds, c=colour, ls=dashes)
        curve = pd.DataFrame({"percentile": 100 - 100 / 10**nines, "latency_us": microseconds})
        parts.append(kept[kept.index == place].merge(curve, how="cross"))
    ticks = [0, np.log10(2), *range(1, int(axes.get_xlim()[1]) + 1)]
    axes.set_xticks(ticks, [f"{100 - 100 / 10**tick:.8g}" for tick in ticks])
    axes.set(xlabel="percentile of requests", ylabel="latency (µs)", yscale="log", xlim=(0, None))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(lines, names, loc="outside lower center", handlelength=3)
    data = pd.concat(parts, ignore_index=True)
    return finish(figure, data, subject(rows, "Latency of requests"), source_note(rows))
