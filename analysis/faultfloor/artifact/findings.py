"""The tables and figures of designs.md, design-space.md and investigations.md, from stored runs."""

from pathlib import Path

from faultfloor.artifact.exhibit import Exhibits, Table, tabulated
from faultfloor.comparison.gains import gains
from faultfloor.investigations.exhibits import EXHIBITS
from faultfloor.investigations.runs import load_findings
from faultfloor.metrics.inverse import required_floor
from faultfloor.metrics.pareto import error_summary, screening_errors
from faultfloor.metrics.sensitivity import sensitivity
from faultfloor.report import designs, space
from faultfloor.report.gallery import Gallery
from faultfloor.report.labels import row_labels
from faultfloor.report.paper import Chart
from faultfloor.sweep.table import load_sweep

TARGETS = (1.05, 1.25, 2.0)


def _column(width: str) -> str:
    return width.removesuffix("-wide")


def the_designs(results: Path, width: str) -> Exhibits:
    runs = designs.load_comparison(results / "designs.csv")
    source = ", ".join(runs["made_by"].unique()), bool(runs["stale"].any())
    tables = {
        "designs": designs.summary_table(runs).drop(columns="made by"),
        "gains": designs.gains_table(runs),
        "walker": designs.walker_table(runs),
        "memory": designs.memory_table(runs),
        "ranking": designs.ranking_table(runs),
        "leaders": designs.leaders_table(runs),
    }
    return {
        "mechanisms": Table(designs.mechanisms_table()),
        **{name: Table(cells, *source) for name, cells in tables.items()},
        "time-saved": Chart(designs.designs_figure(runs, width), gains(runs)),
    }


def design_space(results: Path, width: str) -> Exhibits:
    table = load_sweep(folder := results / "design-space")
    wide, narrow = (Gallery(table, folder, each) for each in (width, _column(width)))
    counts = table.groupby(["role", "maker", "status"], sort=False).agg(
        points=("run", "size"), runs=("run", "nunique"), stale=("stale", "any")
    )
    front = wide.front()
    points = {"Role": "{role}", "Made by": "{maker}", "Status": "{status}"}
    points |= {"Points": "{points:,}", "Simulations": "{runs:,}"}
    errors = {"Chosen": "{role}", "Screened by": "{screened_maker}", "Points": "{points}"}
    errors["Cycles: mean, worst"] = "{cycles_mean_percent:.2f}%, {cycles_worst_percent:.2f}%"
    errors["Speed-up: mean, worst"] = "{speedup_mean_percent:.2f}%, {speedup_worst_percent:.2f}%"
    members = {"Point": "{label}", "Storage (bits)": "{storage_bits:,}"}
    members |= {"Screened by": "{screened_maker}", "Screened": "{screened_speedup:.3f}"}
    members |= {"On gem5": "{speedup:.3f}", "Error": "{error_percent:+z.1f}%"}
    means = wide.means.query("role == 'screen' and design == 'baseline'")
    means = means[means["core.rob_entries"] == means["core.rob_entries"].max()]
    charts = {
        "pareto": wide.pareto(),
        "screening": narrow.screening(),
        "latency": narrow.latency(),
        "sensitivity": space.sensitivity_chart(sensitivity(means), _column(width)),
    }
    return {
        "points": tabulated(counts.reset_index(), points),
        "errors": tabulated(error_summary(screening_errors(table)), errors),
        "front": tabulated(front.assign(label=row_labels(front)), members),
        **{name: chart for name, chart in charts.items() if chart},
    }


def delivery(results: Path, width: str) -> Exhibits:
    table = load_sweep(folder := results / "delivery")
    references = table[table["role"] == "reference"].drop_duplicates("workload")
    answers = required_floor(references, *TARGETS)
    needs = answers.pivot(index="workload", columns="target_speedup", values="required_cycles")
    rows = answers.drop_duplicates("workload").join(
        needs.set_axis([f"need{n}" for n in range(len(TARGETS))], axis=1), on="workload"
    )
    templates = {"Workload": "{workload}", "Floor": "{floor_cycles:,.0f}"}
    templates |= {f"For {target:g}": f"{{need{n}:,.0f}}" for n, target in enumerate(TARGETS)}
    templates["Speed-up if it were free"] = "{limit_speedup:.2f}"
    heatmap = Gallery(table, folder, _column(width)).heatmap()
    return {"required": tabulated(rows, templates), **({"heatmap": heatmap} if heatmap else {})}


def investigations(results: Path, width: str) -> Exhibits:
    drawn = (draw(load_findings(results / name, name), width) for name, draw in EXHIBITS.items())
    return {name: exhibit for each in drawn for name, exhibit in each.items()}


DRAWINGS = (the_designs, design_space, delivery, investigations)
