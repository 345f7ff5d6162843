"""The zero-page loop beside its published measurement."""

from collections.abc import Iterable
from pathlib import Path

from faultfloor.experiments.floor import (
    floor_figure,
    floor_table,
    load_results,
    study,
)
from faultfloor.report.exhibit import Exhibits
from faultfloor.report.paper import Chart
from faultfloor.results import RESULT_FILE, Result
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace


def baseline_of(results: Iterable[Result], machine: str) -> Result:
    """The stored runs have one for each machine."""
    wanted = machine, "baseline"
    return next(
        each for each in results if (each.config["machine"], each.config["design"]) == wanted
    )


def store(workspace: Workspace) -> None:
    for engine, name in (("gem5", "floor"), ("qemu", "floor-qemu")):
        planned = study(engine, {})
        files = (f"{point.folder}/{RESULT_FILE}" for point in planned.points)
        workspace.make(name, planned, {file: f"{name}/{file}" for file in files})


def exhibits(results: Path, width: str) -> Exhibits:
    gem5 = floor_table(load_results(results / "floor"))
    qemu = floor_table(load_results(results / "floor-qemu"))
    both = gem5.assign(qemu=qemu["simulated"], stale=gem5["stale"] | qemu["stale"])
    templates = {"Machine": "{machine}", "Figure": "{figure}", "Basis": "{basis}"}
    templates |= {"Published": "{published:g}", "gem5": "{simulated:.1f}", "QEMU": "{qemu:.1f}"}
    return {
        "floor": stored_table(both, BOTH, templates | {"Stock microcode": "{stock:.1f}"}),
        "floor-share": Chart(floor_figure(gem5, width), gem5),
    }
