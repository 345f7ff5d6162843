"""Each form of instruction gives on both engines what it gives on this host."""

import random
import re
import subprocess
from pathlib import Path

import instruction_forms as forms
import pytest
from random_programs import (
    DISTANCES,
    LINK,
    ZF,
    at_the_edge,
    differences,
    instructions,
    records,
    run_on_gem5,
    write_program,
)

from faultfloor.config.resolve import resolve
from faultfloor.config.workloads import program_workload
from faultfloor.engines.engine import choose_engine
from faultfloor.errors import BadInputError, RunFailedError

from bare_metal import run_bare
from support import GUESTS, LONG_ON_GEM5

V2 = (forms.SIZED, forms.WIDE, forms.OTHER, forms.VECTOR, forms.MMX, forms.X87)
HOST_HAS_AVX2 = " avx2 " in Path("/proc/cpuinfo").read_text()
MISALIGNED, FAULT_OF_A_READ, FAULT_OF_A_WRITE = 0x8D00, 0x8E00, 0x8E02
# As docs/gem5.md and docs/qemu.md list them.
BEYOND_GEM5 = r"movaps .*hidden-0"
BEYOND_QEMU = r"punpckl\w+ hid.*%mm|(cvtdq2pd|vfnmsub132sd|fbstp) hid|sh[lr]d\w \$.*(rip|hid)"


def printed(text):
    lines = re.findall(r"^record (.*)", text, re.MULTILINE)
    return records([int(word, 16) for line in lines for word in line.split()])


def link(folder, *sources):
    subprocess.run(["gcc", "-O1", "-static", *sources, "-o", folder / "program"], check=True)
    return folder / "program"


def run_linux(engine, program, *arguments, **overrides):
    out = program.parent / "out"
    config = resolve(program_workload(program, arguments, []), overrides=overrides)
    return choose_engine(engine).run(config, out), (out / "console.txt").read_text()


def on_the_host(folder, chance, blocks):
    source = write_program(folder / "forms.S", chance, blocks)
    program = link(folder, LINK, GUESTS / "hosted" / "main.c", source)
    return printed(subprocess.run([program], capture_output=True, text=True, check=True).stdout)


def compare(blocks, got, right):
    """Neither engine checks every alignment. A scan of zero leaves its result undefined."""
    assert {FAULT_OF_A_READ, FAULT_OF_A_WRITE} <= {record.event for record in right}
    rows = [
        (block, mine, theirs)
        for block, mine, theirs in zip(blocks, got, right, strict=True)
        if theirs.event != MISALIGNED
        and not (re.search(r"\bbs[fr]", block) and mine.flags & theirs.flags & ZF)
    ]
    assert len(rows) > 0.75 * len(blocks)
    assert differences(*zip(*rows, strict=True)) == {}


@pytest.mark.gem5
@pytest.mark.parametrize(
    ("cpu", "rounds", "distances"),
    [
        ("o3", 1, (4,)),
        pytest.param("o3", 6, DISTANCES, marks=pytest.mark.full),
        pytest.param("timing", 3, DISTANCES, marks=pytest.mark.full),
        pytest.param("boot", 18, DISTANCES, marks=pytest.mark.full),
    ],
)
def test_gem5_computes_and_faults_as_the_host_does(tmp_path, cpu, rounds, distances):
    chance, groups = random.Random(rounds), (*V2, forms.APPROXIMATE, forms.TRAPPING)
    blocks = [each for _ in range(rounds) for each in instructions(chance, *groups)]
    at_edge = at_the_edge(chance, *V2, distances=distances)
    blocks += [block for block in at_edge if not re.search(BEYOND_GEM5, block)]
    right = on_the_host(tmp_path, chance, blocks)
    compare(blocks, run_on_gem5(tmp_path / "bare", tmp_path / "forms.S", cpu)[0], right)


@pytest.mark.parametrize("engine", ["qemu", pytest.param("gem5", marks=pytest.mark.gem5)])
def test_a_pop_into_memory_faults_only_on_its_destination(simulate, engine):
    result = simulate("pops", engine=engine)
    assert result.guest["wrong"] == 0
    assert result.faults.count == result.guest["minor_faults"] >= 20


def without_what_qemu_lacks(block, record):
    """The flags for a denormal operand, and the x87 unit's C0, C1 and tags other than empty.

    After `fprem1`, C3 is a bit of the quotient, which QEMU does not always round to the nearest.
    After `fsqrt`, C2 is undefined, and QEMU sets it for a negative operand.
    """
    lacking = 0x302 | (0x4000 if "fprem1" in block else 0) | (0x400 if "fsqrt" in block else 0)
    return record._replace(
        mxcsr=record.mxcsr & ~0x2,
        x87_status=record.x87_status & ~lacking,
        x87_tags=record.x87_tags & record.x87_tags >> 1 & 0x5555,
    )


@pytest.mark.parametrize("distances", [(4,), pytest.param(DISTANCES, marks=pytest.mark.full)])
def test_qemu_computes_and_faults_as_the_host_does(tmp_path, distances):
    chance, groups = random.Random(len(distances)), (*V2, *[forms.AVX2] * HOST_HAS_AVX2)
    blocks = instructions(chance, *groups) + at_the_edge(chance, *groups, distances=distances)
    blocks = [block for block in blocks if not re.search(BEYOND_QEMU, block)]
    right = on_the_host(tmp_path, chance, blocks)
    _, console = run_linux("qemu", tmp_path / "program", **{"identity.isa": "avx2"})
    got = printed(console)
    assert len(got) == len(right) == len(blocks)
    got, right = ([*map(without_what_qemu_lacks, blocks, each)] for each in (got, right))
    compare(blocks, got, right)


@pytest.fixture
def ordinary(tmp_path):
    return link(tmp_path, GUESTS / "hosted" / "ordinary.c", "-lm", "-pthread")


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_program_has_v2_and_long_double_with_no_key(ordinary, engine):
    right = subprocess.run([ordinary], capture_output=True, text=True, check=True).stdout
    result, console = run_linux(engine, ordinary)
    assert result.config["identity"]["isa"] == "v2"
    assert all("the ordinary kernel" in caveat for caveat in result.caveats)
    assert right.startswith("y=1.50 ")
    assert right.strip() in console


def test_qemu_gives_avx2_to_a_program_that_needs_it_unless_a_key_forbids(ordinary):
    result, console = run_linux("qemu", ordinary, "avx2")
    assert result.config["identity"]["isa"] == "avx2"
    assert "sum=14" in console
    with pytest.raises(RunFailedError, match="SIGILL"):
        run_linux("qemu", ordinary, "avx2", **{"identity.isa": "v2"})


@pytest.mark.full
def test_qemu_stops_at_the_instruction_that_it_runs_wrongly(ordinary):
    with pytest.raises(RunFailedError, match="`shld` or `shrd`"):
        run_linux("qemu", ordinary, "shld")


@pytest.mark.gem5
def test_gem5_stops_at_an_instruction_that_it_would_skip(tmp_path):
    source = tmp_path / "skipped.S"
    source.write_text('.globl test; test: lar %ax, %eax; ret; .section .note.GNU-stack, ""\n')
    with pytest.raises(AssertionError, match=r"fatal: the guest ran the instruction `lar`"):
        run_bare(tmp_path, source, "o3")


@pytest.mark.gem5
def test_gem5_reads_descriptor_tables_and_lacks_what_cpuid_denies(tmp_path):
    run = run_bare(tmp_path, "lacking.c", "o3")
    # The limits of two segments; then a null selector, and one beyond the table.
    assert [note[:2] for note in run.notes[:4]] == [(0xFFFFFFFF, 1), (0x12345, 1), (7, 0), (7, 0)]
    assert run.notes[4:] == [(10 * 8 - 1, 0, 256 * 16 - 1, 0)]
    assert [state.vector for state in run.states] == [6] * 4


@pytest.mark.parametrize(
    ("engine", "machine", "level", "words"),
    [
        pytest.param("gem5", "haswell", "avx2", "gem5 has no AVX", marks=pytest.mark.gem5),
        ("qemu", "core-duo", "v2", "needs identity.ssse3"),
    ],
)
def test_a_level_that_cannot_be_had_is_refused(engine, machine, level, words):
    config = resolve("zero-page", machine, overrides={"identity.isa": level})
    with pytest.raises(BadInputError, match=words):
        choose_engine(engine).check(config)
