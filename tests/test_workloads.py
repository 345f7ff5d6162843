"""The shipped workloads, and the user's own programs."""

import json
import subprocess

import pytest
from pytest import approx

from faultfloor.paths import GUEST

from support import ENGINES, faultfloor, refused

# The faults that each must cause, where that is known beforehand.
WORKLOADS = {
    "zero-fill": 200,
    "cow": 200,
    "file-map": approx(512 / 16, abs=1),
    "shared-map": approx(4 * 64, abs=50),
    "exec-static": None,
    "exec-dynamic": None,
    "signal": 64,
    "null-syscall": 0,
    "alloc-churn": approx(1000 * 256 / 4096, rel=0.15),
}
SUM = """
#include <math.h>
#include <stdio.h>
int main(int argc, char **argv) {
    double number;
    if (fscanf(fopen(argv[1], "r"), "%lf", &number) != 1) return 1;
    printf("faultfloor: root=%.0f\\nargument <%s>\\n", cbrt(number), argv[argc - 1]);
}
"""


def check_counts(result):
    """Linux leaves out faults that fail, and counts a page that exec maps for its arguments."""
    counted = result.guest["minor_faults"] + result.guest.get("failed_faults", 0)
    execs = result.config["workload"].get("execs", 0) + ("command" in result.config)
    assert counted - result.faults.count == execs


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_workload_faults_as_the_guest_counts(simulate, workload):
    result = simulate(workload, engine="qemu")
    check_counts(result)
    assert WORKLOADS[workload] in (None, result.faults.count)


@pytest.mark.gem5
@pytest.mark.full
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_engines_agree_on_a_workload(simulate, workload):
    theirs, ours = simulate(workload), simulate(workload, engine="qemu")
    check_counts(theirs)
    assert ours.roi.cycles == approx(theirs.roi.cycles, rel=0.15)
    assert ours.faults.floor_share == approx(theirs.faults.floor_share, rel=0.15)


@pytest.mark.gem5
@pytest.mark.parametrize("processes", [pytest.param(0, marks=pytest.mark.full), 1])
def test_each_core_does_its_share(simulate, processes):
    sizes = {"workload.pages": 100, "workload.processes": processes}
    assert simulate("zero-fill", sizes, cores=2).faults.count == approx(200, abs=20)


def test_without_fault_around_every_page_faults(simulate):
    assert simulate("file-map", {"workload.around": 1}, "qemu").faults.count == 512


@pytest.mark.parametrize("allocator", range(3))
def test_each_allocator_keeps_faulting(simulate, allocator):
    few, many = (
        simulate("alloc-churn", {"workload.allocator": allocator, "workload.rounds": n}, "qemu")
        for n in (4, 8)
    )
    assert many.faults.count - few.faults.count > 4 * 25


def test_python_starts(simulate):
    result = simulate("python-start", engine="qemu")
    check_counts(result)
    assert result.roi.instructions > 10**7


def build(tmp_path, source, *flags):
    (tmp_path / "main.c").write_text(source)
    subprocess.run(["gcc", "-O1", "main.c", "-o", "my program", *flags], cwd=tmp_path, check=True)


def run_program(tmp_path, engine, *arguments):
    command = ["run", "--program=my program", f"--engine={engine}", "--json", "--out=out"]
    return faultfloor(*command, *arguments, cwd=tmp_path)


@pytest.mark.parametrize(
    ("engine", "link"),
    [("qemu", "-static"), ("qemu", "-pie"), pytest.param("gem5", "-pie", marks=pytest.mark.gem5)],
)
def test_a_program_gets_its_libraries_arguments_and_files(tmp_path, engine, link):
    build(tmp_path, SUM, link, "-lm")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "n.txt").write_text("343")
    done = run_program(tmp_path, engine, "--input=data", "--", "data/n.txt", "--a b; $c é")
    assert json.loads(done.stdout)["guest"]["root"] == 7
    assert "argument <--a b; $c é>" in (tmp_path / "out" / "console.txt").read_text()


def test_a_program_can_mark_its_own_region(tmp_path):
    body = (
        "char *p = ff_map(99 * FF_PAGE); ff_ready(); ff_begin(); ff_write_pages(p, 33); ff_end();"
    )
    build(tmp_path, f'#include "faultfloor.h"\nint main() {{ {body} }}', f"-I{GUEST / 'include'}")
    assert json.loads(run_program(tmp_path, "qemu").stdout)["faults"]["count"] == 33


@pytest.mark.parametrize("engine", ENGINES)
def test_avx_fails_and_does_not_run_as_something_else(tmp_path, engine):
    build(tmp_path, 'int main() { __asm__("vaddps %ymm0, %ymm1, %ymm2"); }', "-static")
    done = run_program(tmp_path, engine)
    assert done.returncode == 1 and "SIGILL" in done.stderr and "-march=x86-64" in done.stderr


def test_a_program_that_fails_leaves_no_result(tmp_path):
    build(tmp_path, "int main() { return 3; }")
    done = run_program(tmp_path, "qemu")
    assert done.returncode == 1 and "exited with status 3" in done.stderr
    assert not (tmp_path / "out" / "result.json").exists()


def test_a_program_that_cannot_run_is_refused(tmp_path):
    build(tmp_path, "int gone() { return 0; }", "-shared")
    (tmp_path / "my program").rename(tmp_path / "libgone.so")
    build(tmp_path, "int gone(); int main() { return gone(); }", "-L.", "-lgone")
    refused(run_program(tmp_path, "qemu"), "libgone.so", "LD_LIBRARY_PATH")
    refused(run_program(tmp_path, "qemu", "--input=absent"), "absent")

    code = bytearray((tmp_path / "my program").read_bytes())
    code[18] = 183
    (tmp_path / "my program").write_bytes(code)
    refused(run_program(tmp_path, "qemu"), "EM_AARCH64")
    (tmp_path / "my program").write_text("#!/bin/sh\n")
    refused(run_program(tmp_path, "qemu"), "is a script")
