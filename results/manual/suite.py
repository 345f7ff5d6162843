"""The suite of real programs: what the floor costs each, and what each design gains."""

from pathlib import Path
from typing import Any

import pandas as pd

from faultfloor.experiments.survey import FAULT_KINDS, KIND_LABELS, load_survey
from faultfloor.metrics.means import geomeans
from faultfloor.metrics.speedups import RANGE, speedups
from faultfloor.report.exhibit import Exhibits, Table, table_of, tabulated
from faultfloor.report.fronts import pareto_chart
from faultfloor.report.grouped import speedup_chart
from faultfloor.report.method import workload_table
from faultfloor.tables.files import load_sweep
from manual.pages import facts

# One design of each kind.
DRAWN = ("folios", "fred", "direct-fault", "hw-minor-fault")


def _gain(row: Any) -> str:
    """In percent, with the half width of its interval and with its range."""
    gain, half = 100 * (row.speedup - 1), 100 * (row.high - row.speedup)
    least, most = (f"{100 * (end - 1):z.1f}" for end in (row.speedup_least, row.speedup_most))
    text = f"{gain:+z.1f}% ±{half:.1f}"
    return f"{text} ({least} to {most})" if pd.notna(row.speedup_least) and least != most else text


def _with_gains(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` are speed-ups or their means."""
    ends = rows.rename(columns={"speedup_high": "high"})
    return rows.assign(gain=[_gain(row) for row in ends.itertuples()])


def _means(points: pd.DataFrame) -> pd.DataFrame:
    """A program without a range enters the mean's range at its simulated speed-up."""
    return geomeans(points.assign(**{end: points[end].fillna(points["speedup"]) for end in RANGE}))


def _programs(results: Path, table: pd.DataFrame) -> Exhibits:
    rows = workload_table(table).sort_values("floor_percent", ascending=False)
    quick, full = (
        load_survey(results / f"survey-{size}.csv").set_index("workload")
        for size in ("quick", "full")
    )
    kinds = full[list(FAULT_KINDS)]
    cycles = table[table["role"] == "reference"].set_index("workload")["roi.cycles"]
    rows = rows.assign(
        faults=rows["faults.count"],
        quick=rows["workload"].map(quick["floor_percent"]),
        gap=rows["workload"].map(cycles) / rows["faults.count"],
        kind=rows["workload"].map(kinds.rename(columns=KIND_LABELS).idxmax(axis=1)),
        part=rows["workload"].map(kinds.max(axis=1) / kinds.sum(axis=1)),
    )
    templates = {"Program": "{workload}", "Instructions (millions)": "{million_instructions:,.0f}"}
    templates |= {"Faults": "{faults:,.0f}", "Commonest kind": "{kind}, {part:.0%}"}
    templates |= {"Cycles per fault": "{gap:,.0f}", "Floor share": "{floor_percent:.1f}%"}
    templates["At the quick size"] = "{quick:.1f}%"
    shares = rows["floor_percent"]
    values = {"median": f"{shares.median():.1f}%"}
    values["floor share"] = f"{shares.min():.1f}% to {shares.max():.1f}%"
    return {"programs": tabulated(rows, templates), "suite": facts(values, rows)}


def _designs(points: pd.DataFrame) -> Table:
    means, rows = _with_gains(_means(points)), _with_gains(points)
    named, own = rows["workload"] + ": " + rows["gain"], rows.groupby("design")
    # The best is chosen by its interval's lower end, or it would often be the noisiest.
    places = own["speedup_low"].idxmax(), own["speedup"].idxmin()
    best, worst = (means["design"].map(each.map(named)) for each in places)
    templates = {"Design": "{design}", "Storage (bits)": "{storage_bits:,}", "Mean": "{gain}"}
    templates |= {"Best program": "{best}", "Worst program": "{worst}"}
    return tabulated(means.assign(best=best, worst=worst), templates)


def _changed(table: pd.DataFrame, other: pd.DataFrame, headings: tuple[str, str]) -> Table:
    """The means of the study `other`, beside those of the same programs and designs in `table`."""
    same = table[table["workload"].isin(other["workload"]) & table["design"].isin(other["design"])]
    columns = {}
    for heading, runs in zip(headings, (same, other), strict=True):
        share = runs.loc[runs["role"] == "reference", "faults.floor_share"].mean()
        gains = _with_gains(_means(speedups(runs))).set_index("design")["gain"]
        columns[heading] = pd.concat([pd.Series({"floor share": f"{share:.1%}"}), gains])
    cells = pd.DataFrame(columns).rename_axis("Mean").reset_index()
    return table_of(cells, pd.concat([same, other]))


def exhibits(results: Path, width: str) -> Exhibits:
    table, cores, mitigated = (
        load_sweep(results / name) for name in ("suite", "suite-cores", "suite-mitigations")
    )
    points, column = speedups(table), width.removesuffix("-wide")
    programs = _programs(results, table)
    order = list(table.sort_values("faults.floor_share").query("role == 'reference'")["workload"])
    drawn = points[points["design"].isin(DRAWN)]
    drawn = drawn.sort_values("workload", key=lambda w: -w.map(order.index), kind="stable")
    each = {"Design": "{design}", "Program": "{workload}", "Gain": "{gain}"}
    return {
        **programs,
        "designs": _designs(points),
        "gains": tabulated(_with_gains(points), each),
        "on-cores": _changed(table, cores, ("One core", "Eight cores")),
        "mitigated": _changed(table, mitigated, ("Without", "With")),
        "suite-speedups": speedup_chart(drawn, f"{column}-wide"),
        "suite-pareto": pareto_chart(_means(points), width=column),
    }
