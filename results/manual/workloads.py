"""Every workload at its quick and at its full size."""

from pathlib import Path

from faultfloor.experiments import survey
from faultfloor.experiments.survey import load_survey, workloads_figure
from faultfloor.report.exhibit import Exhibits
from faultfloor.report.paper import Chart
from manual.pages import stored_table
from manual.workspace import Workspace


def store(size: str, workspace: Workspace) -> None:
    study = survey.study(workspace.engines, [], "haswell", {}, size == "full")
    workspace.make(f"survey-{size}", study, {survey.SURVEY_FILE: f"survey-{size}.csv"})


def exhibits(results: Path, width: str) -> Exhibits:
    quick, full = (load_survey(results / f"survey-{size}.csv") for size in ("quick", "full"))
    rows = quick.merge(full, on="workload", suffixes=("", "_full"))
    rows = rows.assign(
        millions=rows["instructions"] / 1e6,
        millions_full=rows["instructions_full"] / 1e6,
        stale=rows["stale"] | rows["stale_full"],
    )
    templates = {
        "Workload": "{workload}",
        "Quick: instructions": "{millions:.2f}",
        "Quick: faults": "{faults:,}",
        "Quick: floor share": "{floor_percent:.1f}",
        "Full: instructions": "{millions_full:,.0f}",
        "Full: faults": "{faults_full:,}",
        "Full: floor share": "{floor_percent_full:.1f}",
        "Full: system share": "{system_percent_full:.1f}",
    }
    return {
        "workloads": stored_table(rows, "qemu", templates),
        "workload-shares": Chart(workloads_figure(full, width), full),
    }
