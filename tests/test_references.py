"""The model's numbers move only together with its version."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from faultfloor.config.files import preset_names
from faultfloor.config.mechanisms import mechanism_names
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.resolve import resolve
from faultfloor.paths import ROOT
from faultfloor.provenance import MODEL_VERSIONS

from references import LONG, RUNS, entry_of, load_record, moved, with_entry

RECORD = load_record()
gem5 = pytest.mark.gem5


def marked(name):
    marks = [gem5] * name.startswith("gem5") + [pytest.mark.full] * (name in LONG)
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [*map(marked, RUNS)])
def test_a_reference_run_repeats_its_record(simulate, name):
    choices = dict(RUNS[name])
    now = entry_of(simulate(choices.pop("workload"), choices.pop("set"), **choices))
    assert RECORD[name]["version"] == now["version"], "record anew: python tests/references.py"
    assert moved(RECORD[name], now) == [], "undo the change, or raise MODEL_VERSIONS"


def test_the_runs_cover_each_mechanism_on_each_engine_and_each_machine_and_kernel():
    for engine in MODEL_VERSIONS:
        designs = {
            run.get("design", "baseline") for run in RUNS.values() if run["engine"] == engine
        }
        used = {m.name for name in designs for m in resolve("zero-page", design=name).mechanisms}
        assert used == set(mechanism_names())
    assert {run.get("machine", "haswell") for run in RUNS.values()} == {*preset_names("machine")}
    builds = set(PARAMETERS["kernel.build"].choices) - {"usual"}
    assert {f"qemu {build} kernel" for build in builds} <= RUNS.keys() == RECORD.keys()


def test_new_numbers_are_recorded_only_under_a_new_version():
    old = RECORD["qemu haswell"]
    new = old | {"cycles": old["cycles"] + 1}
    with pytest.raises(SystemExit, match="cycles went from"):
        with_entry(RECORD, "qemu haswell", new)
    raised = new | {"version": old["version"] + 1}
    assert with_entry(RECORD, "qemu haswell", raised)["qemu haswell"] == raised


# The file, its text and what breaks it; then a run that must notice.
BREAKS = {
    "the machine overrides the design": (
        "analysis/faultfloor/config/resolve.py",
        "layers[0].settings | layers[1].settings",
        "layers[1].settings | layers[0].settings",
        "qemu cheapest",
    ),
    "everything runs on the boot CPU": (
        "configs/gem5/simulate.py",
        'cpu="boot" if wants_checkpoint else None',
        'cpu="boot"',
        "gem5 haswell",
    ),
}
RUN_ONE = (
    "import json, sys, references as r; "
    "print(json.dumps(r.entry_of(r.api.run(**r.RUNS[sys.argv[1]]))))"
)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[gem5] * ("gem5" in b[3])) for n, b in BREAKS.items()]
)
def test_a_break_is_caught_even_within_the_margins_for_other_tools(tmp_path, name):
    file, old, new, run = BREAKS[name]
    for part in ("analysis", "configs", "src-models", "workloads", "setup"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "SConstruct", tmp_path)
    text = (tmp_path / file).read_text()
    assert text.count(old) == 1
    (tmp_path / file).write_text(text.replace(old, new))
    env = os.environ | {"PYTHONPATH": f"{tmp_path / 'analysis'}:{ROOT / 'tests'}"}
    broken = json.loads(subprocess.check_output([sys.executable, "-c", RUN_ONE, run], env=env))
    assert moved(RECORD[run], broken, exactly=False)
