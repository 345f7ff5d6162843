"""Every experiment resumes, records its failures, and leaves the user's files alone."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from faultfloor import api
from faultfloor.build import guest
from faultfloor.errors import BadInputError, RunFailedError

from support import COMMAND, QUICK, QUICK_FLAGS, faultfloor, on_a_small_disk, once, refused

SURVEY = ["survey", "zero-page", "zero-fill"]


@pytest.fixture
def surveyed(shared_folder, tmp_path):
    out = shared_folder / "surveyed"
    once(out, lambda: api.survey(out, SURVEY[1:]))
    return shutil.copytree(out, tmp_path / "out")


def test_a_rerun_does_only_what_is_damaged_and_gives_the_same_table(surveyed):
    table = (surveyed / "survey.csv").read_bytes()
    trace = surveyed / "zero-fill-haswell-quick/faults.trace"
    trace.write_bytes(trace.read_bytes()[:-20])
    done = faultfloor(*SURVEY, "--jobs=1", "--out", surveyed)
    assert f"{trace} is damaged" in done.stderr and "[1/1, 0 failed" in done.stderr
    assert (surveyed / "survey.csv").read_bytes() == table
    assert not api.load_survey(surveyed / "survey.csv")["stale"].any()


def test_a_run_of_other_inputs_is_made_again_and_the_old_one_is_kept(surveyed):
    before = api.load_survey(surveyed / "survey.csv")["cycles"][0]
    after = api.survey(surveyed, ["zero-page"], set={"entry.assist.cycles": 0})["cycles"][0]
    old = api.load_result(surveyed / "zero-page-haswell-quick/replaced-1")
    assert after < before == old.roi.cycles


def test_a_failed_run_is_recorded_and_stops_no_other(tmp_path):
    broken = tmp_path / "broken.toml"
    broken.write_text('kernel.arguments = "rdinit=/missing"')
    out = tmp_path / "out"
    with pytest.raises(RunFailedError, match=r"(?s)1 of 2 runs failed.*the guest panicked"):
        api.compare(out, [broken], workloads=["zero-page"], engine="qemu", set=QUICK)
    assert "panicked" in (out / "haswell-broken-zero-page/log.txt").read_text()
    assert not (out / "designs.csv").exists()
    status = faultfloor("status", out, "--json")
    assert (status.returncode, json.loads(status.stdout)["status"]) == (1, {"done": 1, "failed": 1})


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (SURVEY, "survey.csv"),
        (SURVEY, "zero-page-haswell-quick/faults.trace"),
        (["compare", "fred", "--engine=qemu"], "designs.png"),
        (["reproduce", "--engine=qemu"], "floor.csv"),
        (["reproduce", "--engine=qemu"], "haswell-baseline/console.txt"),
        (["investigate", "kernel-time"], "report/kernel-time.tex"),
        (["run", "zero-page", "--engine=qemu"], "result.json"),
        (["run", "zero-page", "--engine=qemu"], "engine/notes.txt"),
        pytest.param(["validate", "zero-page"], "validation.csv", marks=pytest.mark.gem5),
    ],
)
def test_a_file_of_the_users_is_neither_replaced_nor_moved(tmp_path, words, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    refused(faultfloor(*words, "--out", tmp_path), "would be replaced", name.split("/")[0])
    assert [p.read_text() for p in tmp_path.rglob("*") if p.is_file()] == ["mine"]
    assert (tmp_path / name).exists()


def test_nor_is_a_table_of_ours_to_which_the_user_has_added(surveyed):
    with (surveyed / "survey.csv").open("a") as table:
        table.write("My note\n")
    with pytest.raises(BadInputError, match=r"survey\.csv would be replaced"):
        api.survey(surveyed, SURVEY[1:])


def test_prepare_replaces_only_a_setup(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    refused(faultfloor("prepare", "zero-page", "--out", tmp_path / "mine.json"), "exists")


@pytest.mark.full
def test_a_cut_file_in_the_cache_is_made_again(tmp_path, simulate):
    # The kernel and the plug-in take long to build, and are checked as the rest is.
    (tmp_path / "cache").mkdir()
    for kind in ("kernel", "plugin"):
        (tmp_path / "cache" / kind).symlink_to(guest.kernel(64).parents[2] / kind)

    def run(name):
        words = ["run", "zero-page", "--engine=qemu", *QUICK_FLAGS, "--out", tmp_path / name]
        done = faultfloor(*words, env={"FAULTFLOOR_CACHE": str(tmp_path / "cache")})
        assert done.returncode == 0, done.stderr
        return api.flat_profile(api.load_profile(tmp_path / name)[1])

    whole = run("before")
    kinds = ("functions/*/functions", "initramfs/*/*.cpio", "job/*/job", "program/*/program")
    for pattern in (*kinds, "objects/*/" + "[0-9a-f]" * 32):
        files = list(tmp_path.glob(f"cache/{pattern}"))
        assert files, pattern
        for path in files:
            os.truncate(path, path.stat().st_size // 2)
    assert run("after").equals(whole)


@pytest.mark.parametrize("kib", [4, 16])
def test_a_full_disk_is_named_as_that(tmp_path, kib):
    words = ["run", "zero-page", "--engine=qemu", *QUICK_FLAGS, "--out=disk/out"]
    done = on_a_small_disk(tmp_path, kib, '"$@"', words)
    assert done.returncode == 1 and "disk/out is full" in done.stderr, done.stderr


def has_handlers(process):
    """Python's own start comes before any line of ours."""
    caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("delay", [0, 0.1, 0.3, 0.7, 1.5])
def test_ctrl_c_prints_no_traceback_whenever_it_comes(tmp_path, delay):
    command = [*COMMAND, *SURVEY, "--full", "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as child:
        while not has_handlers(child):
            time.sleep(0.002)
        time.sleep(delay)
        # A terminal sends it to the whole group, and an impatient user sends it twice.
        for _ in range(2):
            os.killpg(child.pid, signal.SIGINT)
            time.sleep(0.01)
        said = child.stderr.read()
    # A shell shows an end by SIGINT as 130 too.
    assert child.returncode in (130, -signal.SIGINT), said
    assert said.endswith("faultfloor: interrupted\n") and not re.search("Traceback|panick", said)


def test_ctrl_c_inside_generated_code_gives_the_usual_status(tmp_path):
    (tmp_path / "interrupted.py").write_text(
        "import signal, sys\n"
        "from faultfloor.cli import main\n"
        "main._command = lambda *_: exec('signal.raise_signal(signal.SIGINT)')\n"
        "sys.exit(main.main())\n"
    )
    done = subprocess.run([COMMAND[0], "-m", "interrupted"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"faultfloor: interrupted\n")
