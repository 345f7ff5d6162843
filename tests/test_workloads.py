"""The shipped workloads, and the user's own programs."""

import random
import subprocess

import pytest
from pytest import approx

from faultfloor.config.resolve import resolve
from faultfloor.engines.stats import read_stats
from faultfloor.experiments.survey import FAULT_KINDS, load_survey, workloads_figure
from faultfloor.paths import RESULTS
from faultfloor.profiles.store import load_profile

from support import LONG_ON_GEM5, all_faults, faultfloor, refused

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
    "redis-latency": None,
    "redis-snapshot": None,
    "python-start": None,
    "kbuild-noop": None,
    "gups": 2**16 * 8 // 4096,
    "graph-search": None,
    "sqlite": None,
    "barrier-mprotect": approx(2 * 256 * (1 - (255 / 256) ** 32), abs=4),
    "barrier-userfaultfd": approx(2 * 256 * (1 - (255 / 256) ** 32), abs=4),
    "lazy-restore": 256 // 4,
    "swapping": 32,
}
SUM = """
#include <math.h>
#include <stdio.h>
int main(int argc, char **argv) {
    double number;
    if (fscanf(fopen(argv[1], "r"), "%lf", &number) != 1) return 1;
    printf("root %.0f, argument <%s>\\n", cbrt(number), argv[argc - 1]);
}
"""


def entries(profile, caller, callee):
    contexts = profile.contexts
    names = [profile.functions[function][0] for function in contexts.function]
    rows = zip(names, contexts.caller, contexts.entries, strict=True)
    return sum(count for name, outer, count in rows if (names[outer], name) == (caller, callee))


def checked(folder):
    """Linux leaves out faults that fail, and counts pages that it maps with no exception."""
    result, profile = load_profile(folder)
    counted = all_faults(result.guest)
    assert counted - result.faults.count == entries(profile, "__get_user_pages", "handle_mm_fault")
    return result


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_workload_faults_as_the_guest_counts(simulate_in, workload):
    result = checked(simulate_in(workload, engine="qemu"))
    assert WORKLOADS[workload] in (None, result.faults.count)


@pytest.mark.gem5
@pytest.mark.full
@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_engines_agree_on_a_workload(simulate, simulate_in, workload):
    theirs, ours = checked(simulate_in(workload)), simulate(workload, engine="qemu")
    assert ours.roi.cycles == approx(theirs.roi.cycles, rel=0.15)
    assert ours.faults.floor_share == approx(theirs.faults.floor_share, rel=0.15)


@pytest.mark.gem5
@pytest.mark.parametrize(
    ("cores", "processes"),
    [(2, 1), (2, 0), (8, 0), (8, 1)],
)
@pytest.mark.full
def test_each_core_does_its_share(simulate_in, cores, processes):
    sizes = {"workload.pages": 200 // cores, "workload.processes": processes}
    folder = simulate_in("zero-fill", sizes, cores=cores)
    result, stats = checked(folder), read_stats(folder / "engine/stats.txt")
    assert 200 <= result.faults.count <= 200 + 10 * cores
    each = [count for name, count in stats.items() if name.endswith("vector14.entry.count")]
    assert len(each) == cores and min(each) >= 200 // cores
    assert sum(load_profile(folder)[1].contexts.cycles) == cores * result.roi.cycles


def test_without_fault_around_every_page_faults(simulate):
    assert simulate("file-map", {"workload.around": 1}, "qemu").faults.count == 512


@pytest.mark.parametrize("allocator", range(3))
def test_each_allocator_keeps_faulting(simulate, allocator):
    few, many = (
        simulate("alloc-churn", {"workload.allocator": allocator, "workload.rounds": n}, "qemu")
        for n in (4, 8)
    )
    assert many.faults.count - few.faults.count > 4 * 25


@pytest.mark.full
def test_redis_copies_the_pages_that_it_writes_during_a_save(simulate_in):
    few, many = (
        load_profile(
            simulate_in("redis-snapshot", {"workload.keys": 2000, "workload.writes": n}, "qemu")
        )
        for n in (1, 1000)
    )
    # So many writes reach every page of the values, which jemalloc rounds up to 320 bytes.
    assert many[0].faults.count - few[0].faults.count > 2000 * 320 / 4096
    assert ("lzf_compress", "redis-check-rdb") in many[1].functions


@pytest.mark.parametrize(
    ("workload", "compiled", "programs"),
    [
        ("kbuild-noop", 0, {"make"}),
        pytest.param("kbuild-compile", 1, {"make", "sh", "cc1", "as"}, marks=pytest.mark.full),
    ],
)
def test_a_build_runs_the_real_tools(simulate_in, workload, compiled, programs):
    folder = simulate_in(workload, engine="qemu")
    assert checked(folder).guest["built"] == compiled
    assert programs <= {file for _, file in load_profile(folder)[1].functions}
    assert "not found" not in (folder / "console.txt").read_text()


def test_a_workload_raises_what_it_needs_unless_told_otherwise():
    assert resolve("kbuild-noop")["memory.size_mib"] == 256
    assert resolve("kbuild-noop", full=True)["memory.size_mib"] > 2000
    assert resolve("kbuild-noop", overrides={"memory.size_mib": 99})["memory.size_mib"] == 99


def test_a_survey_tells_the_kinds_of_fault(tmp_path):
    kinds = {"zero-page": "zero page", "zero-fill": "zero-fill", "cow": "copy-on-write"}
    kinds |= {"file-map": "file read", "signal": "signal"}
    done = faultfloor("survey", *kinds, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    table = load_survey(tmp_path / "survey.csv").set_index("workload")
    assert table[list(FAULT_KINDS)].idxmax(axis=1).to_dict() == kinds
    assert table[list(FAULT_KINDS)].sum(axis=1).equals(table["faults"])
    assert not table["stale"].any() and (tmp_path / "survey.png").is_file()


def test_the_survey_s_figure_calls_no_fault_from_swap_a_zero_page():
    table = load_survey(RESULTS / "survey-quick.csv")
    swapping = table[table["workload"] == "swapping"]
    kinds = workloads_figure(swapping).axes[1].containers
    assert [bars.get_label() for bars in kinds if bars[0].get_width()] == ["anonymous read"]


def build(tmp_path, source, *flags):
    (tmp_path / "main.c").write_text(source)
    subprocess.run(["gcc", "-O1", "main.c", "-o", "my program", *flags], cwd=tmp_path, check=True)


def run_program(tmp_path, engine, *arguments):
    command = ["run", "--program=my program", f"--engine={engine}", "--json", "--out=out"]
    return faultfloor(*command, *arguments, cwd=tmp_path)


@pytest.mark.parametrize(
    ("engine", "link"),
    [
        ("qemu", "-static"),
        ("qemu", "-pie"),
        pytest.param("gem5", "-pie", marks=[pytest.mark.gem5, pytest.mark.full]),
    ],
)
def test_a_program_gets_its_libraries_arguments_and_files(tmp_path, engine, link):
    build(tmp_path, SUM, link, "-lm")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "n.txt").write_text("343")
    done = run_program(tmp_path, engine, "--input=data", "--", "data/n.txt", "--a b; $c é")
    assert done.returncode == 0, done.stderr
    assert "root 7, argument <--a b; $c é>" in (tmp_path / "out" / "console.txt").read_text()


def test_an_input_may_be_a_program_that_could_not_run(tmp_path):
    build(tmp_path, "int main() {}")
    code, chance = (tmp_path / "my program").read_bytes(), random.Random(1)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "lacking").write_bytes(code.replace(b"libc.so.6", b"libx.so.6"))
    for number in range(40):
        damaged = bytearray(code)
        for _ in range(8):
            damaged[chance.randrange(-2000, 1000)] = chance.randrange(256)
        (tmp_path / "data" / str(number)).write_bytes(damaged)
    done = run_program(tmp_path, "qemu", "--input=data")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_avx_fails_and_does_not_run_as_something_else(tmp_path, engine):
    build(tmp_path, 'int main() { __asm__("vaddps %ymm0, %ymm1, %ymm2"); }', "-static")
    done = run_program(tmp_path, engine, "--set=identity.isa=v2")
    assert done.returncode == 1 and "SIGILL" in done.stderr and "-march=x86-64" in done.stderr
    assert "on `vaddps %ymm0,%ymm1,%ymm2` (c5 f4 58 d0)" in done.stderr


def test_a_program_that_cannot_run_is_refused(tmp_path):
    build(tmp_path, "int gone() { return 0; }", "-shared")
    (tmp_path / "my program").rename(tmp_path / "libgone.so")
    build(tmp_path, "int gone(); int main() { return gone(); }", "-L.", "-lgone")
    refused(run_program(tmp_path, "qemu"), "libgone.so", "LD_LIBRARY_PATH")
    refused(run_program(tmp_path, "qemu", "--input=absent"), "absent")

    code = bytearray((tmp_path / "my program").read_bytes())
    (tmp_path / "my program").write_bytes(code[:5000])
    refused(run_program(tmp_path, "qemu"), "not a whole ELF program")
    code[18] = 183
    (tmp_path / "my program").write_bytes(code)
    refused(run_program(tmp_path, "qemu"), "EM_AARCH64")
    (tmp_path / "my program").write_text("#!/bin/absent\n")
    refused(run_program(tmp_path, "qemu"), "no such interpreter")
