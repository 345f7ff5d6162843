"""What the README and the findings show, from the stored results of the other experiments."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from faultfloor.config.mechanisms import STAGE_KEYS
from faultfloor.config.stages import STAGES
from faultfloor.experiments import catalog, comparison, floor, survey
from faultfloor.metrics.gains import gains
from faultfloor.metrics.speedups import speedups
from faultfloor.report.exhibit import Exhibits, Table, formatted, table_of, tabulated
from faultfloor.report.grouped import speedup_chart
from faultfloor.results import Result, flatten
from manual import designs, evidence
from manual.designs import COMPARED
from manual.floor_charts import floors_chart, stages_chart
from manual.loop import baseline_of

MACHINE = "haswell"
BOUNDS = ("baseline", "ideal")
MICROBENCHMARKS = ("zero-page", "zero-fill", "exec-dynamic", "alloc-churn")


def _facts(values: Mapping[str, object], runs: pd.DataFrame) -> Table:
    """Values for sentences, by their names."""
    return table_of(pd.DataFrame(values.items(), columns=["What", "Value"]).astype(str), runs)


def _stages(result: Result) -> pd.DataFrame:
    """A row for each stage of the mean fault, and for its handler, in their order."""
    parts, config = floor.breakdown_table([result]).query("part != 'rest'"), flatten(result.config)
    names = (parts["part"] + "." + parts["stage"]).str.removesuffix(".whole")
    work = {f"{path}.{name}": text for path in STAGES for name, text in STAGES[path].items()}
    return parts.assign(
        stage=names,
        work=names.map(work).fillna("Linux maps the page"),
        stall=[config.get(f"{name}.cycles", 0) for name in names],
        maker=result.maker,
    )


def _stages_table(stages: pd.DataFrame) -> Table:
    totals = stages[stages["part"] != "handler"][["cycles", "stall"]].sum().to_frame().T
    rows = pd.concat([stages, totals.assign(stage="floor", work="Entry and return together")])
    templates = {"Stage": "{stage}", "Work": "{work}", "Cycles": "{cycles:,.0f}"}
    return table_of(formatted(rows, templates | {"Fitted stall": "{stall:,.0f}"}), stages)


def _floors(results: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The single designs, from the highest floor down, and how much of each stall each skips."""
    runs = comparison.load_comparison(results / evidence.FLOORS_FILE)
    runs = runs[(runs["machine"] == MACHINE) & ~runs["design"].str.contains("+", regex=False)]
    runs = runs.reset_index(drop=True)
    rows = gains(runs).join(runs[["entry_cycles", "return_cycles"]])
    rows = rows.assign(is_other=rows["design"] != "baseline")
    rows = rows.sort_values(["is_other", "floor"], ascending=[True, False])
    forms = {
        "plain": "{floor:,.0f}",
        "ranged": "{floor:,.0f} ({floor_least:,.0f} to {floor_most:,.0f})",
    }
    texts = formatted(rows, forms).set_axis(rows.index)
    rows["floor_text"] = texts["ranged"].where(
        rows["floor_most"] - rows["floor_least"] >= 1, texts["plain"]
    )
    paid = pd.DataFrame({s: runs[f"cost.{s}"] * runs[f"paid_by_faults.{s}"] for s in STAGE_KEYS})
    paid = paid.div(runs["faults"], axis=0).loc[rows.index]
    return rows.drop(columns="is_other"), (1 - paid / paid.iloc[0]).fillna(0).clip(0, 1)


def _floor_facts(floors: pd.DataFrame) -> Table:
    best = floors[~floors["design"].isin(BOUNDS)].iloc[-1]
    values = dict(zip(floors["design"], floors["floor_text"], strict=True))
    return _facts(
        values | {"best design": best["design"], "best floor": best["floor_text"]}, floors
    )


def _programs(results: Path) -> Exhibits:
    """By Amdahl's law, the floor share bounds what a shorter entry and return can give."""
    rows = survey.load_survey(results / "survey-full.csv").set_index("workload")
    real = rows.loc[[name for name in catalog.LONG if name in rows.index]].assign(kind="program")
    rows = pd.concat([rows.loc[list(MICROBENCHMARKS)].assign(kind="microbenchmark"), real])
    rows = rows.sort_values("floor_percent", ascending=False).reset_index()
    rows = rows.assign(
        gap=rows["cycles"] / rows["faults"],
        limit=100 / (100 - rows["floor_percent"]),
        maker=rows["engine"],
    )
    templates = {"Workload": "{workload}", "Kind": "{kind}", "Cycles per fault": "{gap:,.0f}"}
    templates |= {"Floor share": "{floor_percent:.1f}%", "Speed-up with no floor": "{limit:.3f}"}
    real = rows[rows["kind"] == "program"]
    shares = real["floor_percent"]
    values = {
        "count": len(real),
        "floor share": f"{shares.min():.1f}% to {shares.max():.1f}%",
        "limit": f"{real['limit'].max():.2f}",
    }
    return {"worth": tabulated(rows, templates), "programs": _facts(values, real)}


def _speedups(name: str, file: Path, width: str) -> Exhibits:
    runs = comparison.load_comparison(file)
    rows = speedups(runs[runs["machine"] == MACHINE])
    rows = rows[rows["design"].isin(COMPARED) & (rows["workload"] != "zero-page")]
    rows = rows.sort_values("design", key=lambda names: names.map(COMPARED.index), kind="stable")
    templates = {"Design": "{design}", "Workload": "{workload}", "Speed-up": "{speedup:.3f}"}
    templates["Range"] = "{speedup_least:.3f} to {speedup_most:.3f}"
    return {name: tabulated(rows, templates), f"{name}-speedups": speedup_chart(rows, width)}


def exhibits(results: Path, width: str) -> Exhibits:
    stages = _stages(baseline_of(floor.load_results(results / "floor"), MACHINE))
    floors, skipped = _floors(results)
    return {
        "fault-stages": _stages_table(stages),
        "fault-time-line": stages_chart(
            stages, skipped, floors, f"{width.removesuffix('-wide')}-wide"
        ),
        "floor-of": _floor_facts(floors),
        "design-floors": floors_chart(
            floors.drop(columns="floor_text"), width.removesuffix("-wide")
        ),
        **_programs(results),
        **_speedups("compared", results / comparison.DESIGNS_FILE, width),
        **_speedups("real", results / designs.PROGRAMS_FILE, width),
    }
