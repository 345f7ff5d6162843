"""A result goes stale with its engine's model version and the user's files, and nothing else."""

import os
import shutil
import subprocess
import sys

import pytest

from faultfloor import api
from faultfloor.config.resolve import resolve
from faultfloor.paths import BENCHMARKS, MECHANISMS, ROOT
from faultfloor.provenance import MODEL_VERSIONS, Staleness, as_text, from_text, inputs_of, joined

from support import QUICK


def inputs(engine="qemu", workload="zero-page", kernel=None, **choices):
    return as_text(inputs_of(resolve(workload, **choices), engine, kernel, {}))


def test_a_new_model_version_makes_only_its_own_engines_results_stale(monkeypatch):
    ours, theirs = inputs("qemu"), inputs("gem5")
    monkeypatch.setitem(MODEL_VERSIONS, "qemu", MODEL_VERSIONS["qemu"] + 1)
    causes = Staleness().causes
    assert causes(ours) == ("the model of the qemu engine has changed",)
    assert causes(joined(ours, theirs)) and not causes(theirs)


def test_an_edit_to_our_own_files_leaves_a_result_fresh(tmp_path, simulate_in):
    for name in ("analysis", "configs", "src-models", "workloads"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name, added in {
        "analysis/faultfloor/engines/base.py": 'CAVEAT = "reworded"',
        "src-models/cost/stages.hh": "int unused;",
        "configs/machines/haswell.toml": "# more",
    }.items():
        (tmp_path / name).write_text(f"{(tmp_path / name).read_text()}\n{added}\n")
    code = (
        "import sys, faultfloor.results as r; print(r.__file__, r.load_result(sys.argv[1]).stale)"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "analysis")}
    command = [sys.executable, "-c", code, simulate_in(engine="qemu")]
    file, stale = subprocess.check_output(command, env=env, text=True).split()
    assert file.startswith(str(tmp_path)) and stale == "False"


def test_a_users_own_file_counts_while_it_can_be_seen(tmp_path):
    machine = tmp_path / "my machine.toml"
    machine.write_text('extends = "haswell"\nentry.assist.cycles = 20')
    result = api.run("zero-page", machine=machine, engine="qemu", set=QUICK, out=tmp_path / "run")
    assert not result.stale
    machine.write_text('extends = "haswell"\nentry.assist.cycles = 21')
    with pytest.warns(api.StaleResultWarning, match="my machine.toml has changed"):
        assert api.load_result(tmp_path / "run").stale
    with pytest.warns(api.StaleResultWarning, match="my machine.toml has changed"):
        assert api.load_sweep(tmp_path / "run")["stale"].all()
    machine.unlink()
    assert not result.stale


@pytest.mark.parametrize("edited", ["mine/main.c", "own.cc", "own.toml", "vmlinux"])
def test_each_kind_of_a_users_file_counts(tmp_path, edited):
    shutil.copytree(BENCHMARKS / "zero-page", tmp_path / "mine")
    shutil.copy(MECHANISMS / "fast-iret.cc", tmp_path / "own.cc")
    (tmp_path / "own.toml").write_text('mechanisms = ["./own.cc"]')
    (tmp_path / "vmlinux").write_text("a kernel")
    own = {"design": str(tmp_path / "own.toml"), "kernel": tmp_path / "vmlinux"}
    recorded = inputs("gem5", str(tmp_path / "mine"), **own)
    assert not Staleness().causes(recorded)
    with (tmp_path / edited).open("a") as file:
        file.write("\n")
    (cause,) = Staleness().causes(recorded)
    assert cause.endswith(f"{edited} has changed")


def test_a_result_without_a_version_is_stale():
    assert Staleness().causes("") and Staleness().causes(joined(inputs(), ""))


@pytest.mark.parametrize("name", ["a b", "a=b", "100%", "é\n", "\udcff"])
def test_any_file_name_survives_in_a_cell(name):
    assert from_text(as_text({f"file:/{name}": "1"})) == [(f"file:/{name}", "1")]
