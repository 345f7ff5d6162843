"""What the README and the findings show, from the stored results of the other experiments."""

from pathlib import Path

import pandas as pd

from faultfloor.config.mechanisms import STAGE_KEYS
from faultfloor.config.stages import STAGES
from faultfloor.experiments import comparison, floor
from faultfloor.metrics.gains import gains
from faultfloor.report.exhibit import Exhibits, Table, formatted, table_of
from faultfloor.results import Result, flatten
from manual import evidence
from manual.floor_charts import floors_chart, stages_chart
from manual.loop import baseline_of
from manual.pages import facts

MACHINE = "haswell"
BOUNDS = ("baseline", "ideal")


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
    return facts(values | {"best design": best["design"], "best floor": best["floor_text"]}, floors)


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
    }
