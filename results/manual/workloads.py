"""Every workload at its quick and at its full size."""

from faultfloor.config.workloads import prepared_names
from faultfloor.experiments import catalog, survey
from manual.workspace import Workspace

# Its tree takes an hour to build, and its full size has 57 billion instructions.
QUICK_ONLY = "kbuild-noop"


def names(size: str) -> list[str]:
    usual = [each.name for each in catalog.workloads()]
    return [name for name in (*usual, *prepared_names()) if (name, size) != (QUICK_ONLY, "full")]


def store(size: str, workspace: Workspace) -> None:
    study = survey.study(workspace.engines, names(size), "haswell", {}, size == "full")
    workspace.make(f"survey-{size}", study, {survey.SURVEY_FILE: f"survey-{size}.csv"})
