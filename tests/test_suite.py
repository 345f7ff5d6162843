"""The suite's programs: their packages, their faults beside the host's, and their stored runs."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from faultfloor import api
from faultfloor.build import packages
from faultfloor.config.workloads import prepared_names
from faultfloor.paths import RESULTS, ROOT
from manual import host_faults, suite

from support import all_faults, faultfloor

# The host's programs and libraries lie on a disk, where a fault maps other neighbours.
MARGIN = 0.1


def test_each_prepared_program_has_packages_of_its_own_and_is_in_the_suite():
    lines = (ROOT / "debian-packages.txt").read_text().splitlines()
    groups = {line.split()[1] for line in lines if line and not line.startswith("#")}
    assert set(prepared_names()) <= groups & set(host_faults.programs())
    assert len(host_faults.programs()) >= 12


def test_a_missing_package_is_named_with_the_command_that_installs_it(monkeypatch):
    missing = [packages.Missing("mold", "link", "the program mold")]
    monkeypatch.setattr(packages, "missing_in", lambda *groups: missing)
    monkeypatch.delenv(packages.MAY_INSTALL, raising=False)
    with pytest.raises(api.BadInputError, match=r"program mold\. Run `\./run setup link`"):
        api.run("link", engine="qemu")


def test_a_prepared_program_does_its_job_and_its_result_names_no_file(tmp_path):
    result = api.run("git-status", engine="qemu", out=tmp_path)
    assert (tmp_path / "engine/stdout.txt").read_text().count("modified:") == 1
    assert "file" not in result.inputs


def test_a_build_on_this_host_leaves_the_current_folder_alone(tmp_path):
    (mine := tmp_path / "lib/math/lcm.o").parent.mkdir(parents=True)
    mine.write_text("mine")
    done = faultfloor("native", "kbuild-compile", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["built"] == 1 and mine.read_text() == "mine"


@pytest.mark.full
def test_a_bundle_carries_a_prepared_program(tmp_path):
    bundle = tmp_path / "git.zip"
    assert faultfloor("prepare", "git-status", "--engine=qemu", "--bundle", bundle).returncode == 0
    variables = {"FAULTFLOOR_BUNDLE": str(bundle), "FAULTFLOOR_CACHE": str(tmp_path / "cache")}
    done = faultfloor(
        "run", "git-status", "--engine=qemu", "--out", tmp_path / "out", env=variables
    )
    assert done.returncode == 0, done.stderr
    assert not list(tmp_path.glob("cache/input/*"))
    assert api.load_result(tmp_path / "out").roi == api.run("git-status", engine="qemu").roi


@pytest.mark.full
def test_a_compiler_gets_more_headers_than_there_are_trials(tmp_path, monkeypatch):
    names = sorted(path.name for path in Path("/usr/include/linux").glob("[a-e]*.h"))
    assert len(names) > 100
    (tmp_path / "all.c").write_text("".join(f"#include <linux/{name}>\n" for name in names[:110]))
    monkeypatch.chdir(tmp_path)
    api.run(shell="gcc -M all.c", engine="qemu", out="out")
    assert names[109] in (tmp_path / "out/engine/stdout.txt").read_text()


@pytest.mark.full
@pytest.mark.parametrize("name", prepared_names())
def test_a_program_faults_as_it_does_on_this_host(name):
    # At its quick size, Apache's count on the host itself varies by a tenth.
    size = "full" if name == "web-server" else "quick"
    result = api.run(name, engine="qemu", full=size == "full")
    assert all_faults(result.guest) == approx(host_faults.on_host(name, size), rel=MARGIN)


def test_the_stored_means_are_those_of_the_stored_speedups():
    table = api.load_sweep(RESULTS / "suite")
    assert set(table["status"]) == {"done"}
    assert set(table["workload"]) == set(host_faults.programs())
    cycles = pd.read_csv(RESULTS / "suite/results.csv.gz").pivot(
        index="workload", columns="design", values="roi.cycles"
    )
    mean = math.prod(cycles["baseline"] / cycles["fred"]) ** (1 / len(cycles))
    shown = suite.exhibits(RESULTS, "acm")["designs"].cells.set_index("Design")["Mean"]["fred"]
    assert float(shown.partition("%")[0]) == approx(100 * (mean - 1), abs=0.06)
