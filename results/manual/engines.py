"""The QEMU engine against gem5, and both against hardware on loops of instructions."""

from pathlib import Path

from faultfloor.calibration.loops import WORKLOAD
from faultfloor.config.files import preset_names
from faultfloor.experiments import catalog, instructions, validation
from faultfloor.experiments.catalog import LOOPS
from faultfloor.experiments.instructions import HARDWARE_FILE
from faultfloor.report.exhibit import Exhibits
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace

SAMPLED_CASE = "kbuild-compile"
# The cases, the machines and the keys of each stored table.
STORED: dict[str, tuple[list[str] | None, list[str], dict[str, object]]] = {
    "haswell": (None, ["haswell"], {}),
    "sampled": ([SAMPLED_CASE], ["haswell"], {"sampling.period": 400_000}),
    "others": ([LOOPS, "zero-fill", "zero-page"], ["core-duo", "skylake"], {}),
}


def store_validation(workspace: Workspace) -> None:
    whole = [each.name for each in catalog.presets() if each.name not in (SAMPLED_CASE, WORKLOAD)]
    for part, (names, machines, keys) in STORED.items():
        study = validation.study(workspace.engines, catalog.named(names or whole), machines, keys)
        kept = {validation.VALIDATION_FILE: f"validation-{part}.csv"}
        workspace.make(f"validation-{part}", study, kept)


def store_hardware(workspace: Workspace) -> None:
    loops, machines = catalog.named([WORKLOAD]), preset_names("machine")
    study = validation.study(workspace.engines, loops, machines, {})
    workspace.make("hardware", study, {HARDWARE_FILE: HARDWARE_FILE})


def hardware_exhibits(results: Path, width: str) -> Exhibits:
    means = instructions.mean_errors(instructions.load_hardware_errors(results))
    return {"hardware": stored_table(means, BOTH, instructions.SUMMARY)}
