"""Sweeps on a real Slurm."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from faultfloor import api
from faultfloor.runner.points import Slurm
from faultfloor.runner.slurm import task_mib

from one_node_slurm import one_node_slurm
from support import faultfloor, refused, wait_until
from sweep_support import SMALL, finished, swept, write_study


@pytest.fixture
def slurm():
    with one_node_slurm() as env:
        yield env


def status(out, env):
    return json.loads(faultfloor("status", out, "--json", env=env).stdout)


def await_the_queue(out, env):
    def queue():
        return subprocess.check_output(
            ["squeue", "--noheader"], env=env, executable="/usr/bin/squeue"
        )

    wait_until(lambda: not queue(), 600, lambda: [p.read_text() for p in out.rglob("*.out")])


def test_a_sweep_outlives_its_command_and_gives_the_local_table(tmp_path, shared_folder, slurm):
    local, out = swept(shared_folder, "small", SMALL), tmp_path / "out $x"
    sweep = ["sweep", write_study(tmp_path), "--out", out, "--slurm", "--jobs=2", "--json"]
    # Nothing can start before the command that submitted it has ended.
    partition = ["/usr/bin/scontrol", "update", "PartitionName=main"]
    subprocess.run([*partition, "State=DOWN"], env=slurm, check=True)
    done = faultfloor(*sweep, env=slurm)
    assert done.returncode == 0 and len(json.loads(done.stdout)["jobs"]) == 2, done.stderr
    queued = status(out, slurm)
    assert (queued["status"], queued["slurm"]) == ({"missing": 4}, {"pending": 3})

    asked = subprocess.check_output(["/usr/bin/squeue", "--noheader", "--format=%m"], env=slurm)
    assert set(asked.split()) == {b"2G"}

    subprocess.run([*partition, "State=UP"], env=slurm, check=True)
    await_the_queue(out, slurm)
    assert status(out, slurm)["status"] == {"done": 4}, [p.read_text() for p in out.rglob("*.out")]
    assert (out / "results.csv").read_bytes() == (local / "results.csv").read_bytes()
    before = finished(out)
    assert json.loads(faultfloor(*sweep, env=slurm).stdout) == {"jobs": []}
    assert finished(out) == before

    study = write_study(tmp_path, f'{SMALL}slurm.partition = "absent"')
    done = faultfloor("sweep", study, "--out", tmp_path / "other", "--slurm", env=slurm)
    assert done.returncode == 1 and "Slurm refused a job" in done.stderr
    assert "partition" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.gem5
@pytest.mark.full
def test_slurm_confirms_on_gem5_what_it_has_screened(tmp_path, slurm):
    study = write_study(tmp_path, f"{SMALL}reprice = true\nconfirm = {{ random = 1 }}")
    assert (
        faultfloor("sweep", study, "--out", tmp_path / "out", "--slurm", env=slurm).returncode == 0
    )
    await_the_queue(tmp_path / "out", slurm)
    table = api.load_sweep(tmp_path / "out/results.csv")
    assert table.equals(api.run_sweep(study, tmp_path / "local"))
    assert list(api.screening_errors(table)["role"]) == ["front", "random"]


def test_without_slurm_the_flag_is_refused(tmp_path):
    (tmp_path / "bin").mkdir()
    env = {"PATH": str(tmp_path / "bin"), "QEMU": "/usr/bin/qemu-system-x86_64"}
    refused(faultfloor("sweep", write_study(tmp_path), "--slurm", env=env, cwd=tmp_path), "sbatch")


def test_a_task_has_room_for_its_largest_guest():
    jobs = [SimpleNamespace(guest_mib=size) for size in (128, 2560)]
    assert task_mib(Slurm(), jobs[:1]) == 2048
    assert task_mib(Slurm(), jobs) == 4096 == task_mib(Slurm(cpus=2), jobs) / 2
    assert task_mib(Slurm(memory_mib=300), jobs) == 300


@pytest.mark.full
def test_an_experiment_goes_to_slurm_with_a_program_that_the_node_lacks(tmp_path, slurm):
    words = ["survey", "sqlite", "--out", tmp_path / "out", "--slurm"]
    assert "Submitted the jobs" in faultfloor(*words, env=slurm).stdout
    await_the_queue(tmp_path / "out", slurm)
    assert status(tmp_path / "out", slurm)["status"] == {"done": 1}
    table = api.load_survey(tmp_path / "out/survey.csv")
    assert table.equals(api.survey(tmp_path / "local", ["sqlite"]))
    assert "simulated by qemu" in faultfloor(*words, env=slurm).stdout
