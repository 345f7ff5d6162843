"""Python does what the command line does, and a study can name a program."""

import json
import subprocess

import numpy as np
import pytest

from faultfloor import api
from faultfloor.config.workloads import load_workload
from faultfloor.errors import BadInputError
from faultfloor.paths import GUEST

from support import QUICK, faultfloor
from sweep_support import ASSIST, SMALL, finished, write_study

# It touches as many fresh pages as its argument says.
TOUCH = """
#include "faultfloor.h"
int main(int argc, char **argv) {
    long pages = atol(argv[argc - 1]);
    volatile char *memory = mmap(0, 1 << 22, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ff_ready();
    ff_begin();
    for (long page = 0; page < pages; page++)
        memory[page * 4096] = 1;
    ff_end();
}
"""


@pytest.fixture
def touch(tmp_path):
    flags = ["-static", "-O2", "-D_GNU_SOURCE", f"-I{GUEST / 'include'}", "-o", tmp_path / "touch"]
    subprocess.run(["gcc", "-xc", "-", *flags], input=TOUCH, text=True, check=True)
    return tmp_path / "touch"


def test_run_gives_what_the_command_gives_and_keeps_files_only_if_asked(
    tmp_path, monkeypatch, simulate
):
    monkeypatch.chdir(tmp_path)
    result = api.run("zero-page", design="fast-iret", engine="qemu", set=QUICK)
    assert result.roi == simulate(engine="qemu", design="fast-iret").roi
    assert not list(tmp_path.iterdir())


def test_run_takes_a_program_and_paths_as_text(tmp_path, touch):
    out = str(tmp_path / "out")
    result = api.run(program=str(touch), args=[30], engine="qemu", out=out)
    assert 30 <= result.faults.count <= 32 and api.load_result(out) == result
    api.save_table(api.flat_profile(api.load_profile(out)[1]), str(tmp_path / "paper/profile"))
    assert (tmp_path / "paper/profile.tex").exists()
    with pytest.raises(BadInputError, match="args takes a list"):
        api.run(program=touch, args="30")


def test_a_study_in_a_dict_sweeps_a_programs_argument(tmp_path, touch, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.txt").write_text("input")
    mine = {
        "name": "mine",
        "program": "./touch",
        "args": ["{{a}}", "{size}"],
        "inputs": ["data.txt"],
    }
    study = {"workloads": [mine], "engine": "qemu", "grid": {"workload.size": np.array([10, 50])}}
    table = api.run_sweep(study, "out")
    assert list(table["workload.size"]) == [10, 50] and table["faults.count"].diff()[1] == 40
    command = api.load_result(f"out/points/{table['run'][1]}").config["command"]
    assert command == "PATH=/usr/bin:/bin /work/touch '{a}' 50"
    with pytest.raises(BadInputError, match=r"\{size\} has no value"):
        api.run_sweep({"workloads": [mine], "engine": "qemu"}, "other")


def manifest(folder, command):
    size = 'parameters.size = { default = 5, min = 1, max = 99, meaning = "Pages" }'
    (folder / "workload.toml").write_text(
        f'description = ""\ncommand = {json.dumps(command)}\n{size}'
    )
    return str(folder)


def test_a_manifests_command_takes_its_parameters(tmp_path, touch):
    own = manifest(tmp_path, [str(touch), "{size}"])
    assert 70 <= api.run(own, engine="qemu", set={"workload.size": 70}).faults.count <= 72
    for words, cause in ((["{sise}"], "nearest is 'workload.size'"), ([], "size has no effect")):
        with pytest.raises(BadInputError, match=cause):
            load_workload(manifest(tmp_path, [str(touch), *words]))


def test_a_sweep_works_inside_its_workloads_folder(tmp_path):
    (tmp_path / "main.c").write_text(TOUCH.replace("atol(argv[argc - 1])", "argc + !argv"))
    (tmp_path / "workload.toml").write_text('description = "Mine"')
    write_study(tmp_path, f'workloads = ["."]\nengine = "qemu"\ngrid."{ASSIST}" = [0, 9]')
    done = faultfloor("sweep", "study.toml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        "2 simulations are done already" in faultfloor("sweep", "study.toml", cwd=tmp_path).stderr
    )


def test_a_dry_run_counts_the_simulations_that_then_run(tmp_path):
    # The re-priced points and their reference are all one simulation.
    study = write_study(tmp_path, f'{SMALL}reprice = true\nreference = "baseline"\nrepeats = 1')
    dry = faultfloor("sweep", study, "--dry-run", "--json", "--out", tmp_path / "out")
    api.run_sweep(study, tmp_path / "out")
    assert json.loads(dry.stdout)["simulations"] == {"qemu": len(finished(tmp_path / "out"))}
    assert len(finished(tmp_path / "out")) == 1
