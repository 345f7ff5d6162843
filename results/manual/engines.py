"""The QEMU engine against gem5, and both against hardware on loops of instructions."""

from pathlib import Path

import pandas as pd

from faultfloor.calibration.loops import WORKLOAD
from faultfloor.config.files import preset_names
from faultfloor.experiments import catalog, instructions, validation
from faultfloor.experiments.catalog import KERNELS, LOOPS
from faultfloor.experiments.instructions import HARDWARE_FILE
from faultfloor.experiments.validation import load_validation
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


def validation_exhibits(results: Path, width: str) -> Exhibits:
    found = pd.concat(load_validation(results / f"validation-{part}.csv") for part in STORED)
    is_kernel = found["case"].isin([case.name for case in KERNELS])
    names = {"cycles": "cycles", "faults": "faults", "floor share (%)": "share"}
    wide = found[~is_kernel & found["figure"].isin(list(names))].replace({"figure": names})
    wide = wide.pivot(
        index=["machine", "case"], columns="figure", values=["gem5", "qemu", "error_percent"]
    )
    wide.columns = wide.columns.map("{0[1]}_{0[0]}".format)
    rows = wide.reset_index().sort_values(
        "machine", key=lambda machines: machines != "haswell", kind="stable"
    )
    templates = {
        "Machine": "{machine}",
        "Case": "{case}",
        "Faults, gem5 / QEMU": "{faults_gem5:,.0f} / {faults_qemu:,.0f}",
        "Cycles on gem5": "{cycles_gem5:,.0f}",
        "QEMU's error": "{cycles_error_percent:+z.1f}%",
        "Floor share on gem5 (%)": "{share_gem5:.1f}",
        "QEMU's relative error": "{share_error_percent:+z.1f}%",
    }
    return {
        "validation": stored_table(rows.assign(stale=bool(found["stale"].any())), BOTH, templates)
    }
