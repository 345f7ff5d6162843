"""The two shipped studies: the design space, and how cheap delivery must be."""

import tempfile
from pathlib import Path

from faultfloor.metrics.archive import archive_sweep
from faultfloor.metrics.axes import system_axes
from faultfloor.metrics.inverse import required_floor
from faultfloor.metrics.pareto import error_summary, screening_errors
from faultfloor.metrics.sensitivity import sensitivity
from faultfloor.paths import STUDIES
from faultfloor.report import space
from faultfloor.report.exhibit import Exhibits, tabulated
from faultfloor.report.gallery import Gallery, first_of
from faultfloor.report.labels import row_labels
from faultfloor.studies.expansion import load_study
from faultfloor.tables.files import load_sweep
from manual.workspace import Workspace

TARGETS = (1.05, 1.25, 2.0)


def _column(width: str) -> str:
    return width.removesuffix("-wide")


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
    members = {"Point": "{label}", "Kind": "{kind}", "Storage (bits)": "{storage_bits:,}"}
    members |= {"Screened by": "{screened_maker}", "Screened": "{screened_speedup:.3f}"}
    members |= {"On gem5": "{speedup:.3f}", "Error": "{error_percent:+z.1f}%"}
    means = wide.means.query("role == 'screen' and design == 'baseline'")
    means = first_of(means, system_axes(means))
    kinds = front["what_if"].map({False: "on the front", True: "what if"})
    charts = {
        "pareto": wide.pareto(),
        "screening": narrow.screening(),
        "latency": narrow.latency(),
        "sensitivity": space.sensitivity_chart(sensitivity(means), _column(width)),
    }
    return {
        "points": tabulated(counts.reset_index(), points),
        "errors": tabulated(error_summary(screening_errors(table)), errors),
        "front": tabulated(front.assign(label=row_labels(front), kind=kinds), members),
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
    templates |= {
        f"Floor for a speed-up of {target:g}": f"{{need{n}:,.0f}}"
        for n, target in enumerate(TARGETS)
    }
    templates["Speed-up if it were free"] = "{limit_speedup:.2f}"
    heatmap = Gallery(table, folder, _column(width)).heatmap()
    return {"required": tabulated(rows, templates), **({"heatmap": heatmap} if heatmap else {})}


def store(name: str, workspace: Workspace) -> None:
    study = load_study(STUDIES / f"{name}.toml", workspace.engines)
    if workspace.make(name, study, {}):
        with tempfile.TemporaryDirectory() as archive:
            archive_sweep(workspace.work / name, archive)
            for file in Path(archive).iterdir():
                workspace.keep(file, Path(name, file.name))
