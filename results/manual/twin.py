"""Whole programs on the host that stores the results, beside its twin and the shipped machines."""

from pathlib import Path

from faultfloor.experiments import host_programs
from faultfloor.experiments.host_programs import HOST_FILE, load_host_errors
from faultfloor.report.exhibit import Exhibits
from manual.pages import stored_table
from manual.workspace import Workspace

TWIN = "twin"
TWIN_FILE = f"{TWIN}.toml"


def store(workspace: Workspace) -> None:
    """The twin must be of this host, from `measure` and `calibrate --from`."""
    machines = [str(workspace.results / TWIN_FILE), "zen4", "skylake"]
    workspace.make(TWIN, host_programs.study("qemu", [], machines, {}), {HOST_FILE: HOST_FILE})


def exhibits(results: Path, width: str) -> Exhibits:
    rows = load_host_errors(results / HOST_FILE)
    means = host_programs.mean_errors(rows).assign(stale=bool(rows["stale"].any()))
    templates = {"Machine": "{machine}", "Programs": "{programs} {kind}"}
    templates |= {"Mean error": "{mean:.1f}%", "Worst": "{worst:.0f}%"}
    return {"twin": stored_table(means, "qemu", templates)}
