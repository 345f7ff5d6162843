"""The core on O3: the results of a simple CPU, the ordering of x86, and the table's times."""

import random
import re

import instruction_forms as forms
import pytest
from pytest import approx
from random_programs import differences, expand, in_rows, instructions, run_on_gem5, write_program

from bare_metal import run_bare

pytestmark = pytest.mark.gem5

COPIES, ROUNDS = 48, 8
# The first pass warms up, and the second, which is shorter, is taken from the third.
TIMER = rf"""
        .macro time body
        .irp rounds, 3, 6, 6 + {ROUNDS}
        mov %r14, %r13
        mov $\rounds, %r15d
        call now
        mov %rax, %r14
        call 8f
        call now
        sub %rax, %r14
        .endr
        sub %r14, %r13
        mov %r13, %rdi
        call note
        jmp 9f
8:      mov %rsp, %rbp
7:
        .rept {COPIES}
        \body
        .endr
        mov %rbp, %rsp; dec %r15d; jnz 7b; ret
9:
        .endm
now:    lfence; rdtsc; lfence; mov $place, %edi; ret
        .bss; .balign 64
place:  .skip 64
        .section .note.GNU-stack, "", @progbits
        .text; .globl test
test:   push %rbx; push %rbp; push %r13; push %r14; push %r15
"""
ORDERED = (
    "message",
    "message_in_vector",
    "message_in_string",
    "buffering_fenced",
    "buffering_locked",
    "buffering_exchanged",
    "load_buffering",
    "counting",
)


def cycles_of(folder, bodies, **setup):
    """What one copy of each body takes in a row of them."""
    lines = [TIMER, *(f'time "{body}"' for body in bodies)]
    lines.append("pop %r15; pop %r14; pop %r13; pop %rbp; pop %rbx; ret\n")
    (folder / "loops.S").write_text("\n".join(lines))
    notes = run_bare(folder, folder / "loops.S", "o3", **setup).notes
    return {body: note[0] / (COPIES * ROUNDS) for body, note in zip(bodies, notes, strict=True)}


@pytest.mark.parametrize(
    ("seed", "rounds", "overrides"),
    [
        (1, 1, {}),
        pytest.param(2, 12, {}, marks=pytest.mark.full),
        pytest.param(
            3,
            4,
            {f"core.{key}": False for key in ("stack_engine", "zero_idioms", "move_elimination")}
            | {"core.split_vectors": True, "core.width": 8, "core.rob_entries": 1024},
            marks=pytest.mark.full,
        ),
    ],
)
def test_rows_of_instructions_give_what_they_do_one_by_one(tmp_path, seed, rounds, overrides):
    chance, blocks = random.Random(seed), list(expand(forms.EVENTS))
    for _ in range(rounds):
        usual = forms.SIZED, forms.WIDE, forms.OTHER, forms.VECTOR, forms.PRIVILEGED
        # A division by what the row has left would mostly end it.
        mixed = [each for each in instructions(chance, *usual) if not re.match(r"i?div\w ", each)]
        blocks += in_rows(chance, mixed) + in_rows(
            chance, instructions(chance, forms.X87, forms.MMX)
        )
    program = write_program(tmp_path / "random.S", chance, blocks)
    got, got_states = run_on_gem5(tmp_path / "o3", program, "o3", overrides)
    # The CPU that boots has no pipeline, and its micro-ops are not regrouped.
    right, right_states = run_on_gem5(tmp_path / "boot", program, "boot")
    assert differences(blocks, got, right) == {}
    assert [state.vector for state in right_states] == [3, 3, 3]
    assert got_states == right_states


def test_rows_of_instructions_take_what_they_do_on_a_haswell(tmp_path):
    # From InstLatx64's Core i7-4770.
    measured = {
        "nop": 0.25,
        "xor %eax, %eax": 0.25,
        "mov %eax, (%rdi)": 1,
        "movaps %xmm0, (%rdi)": 1,
        "mov (%rdi), %eax": 0.5,
        "add %eax, (%rdi)": 6,
        "lock add %eax, (%rdi)": 19,
        "imul %eax, %eax": 3,
        "mulsd %xmm0, %xmm0": 5,
        "mfence": 33,
    }
    assert cycles_of(tmp_path, measured) == approx(measured, rel=0.1)


def test_each_key_reaches_its_instructions(tmp_path):
    overrides = {
        "units.fp_add_cycles": 7,
        "units.fp_multiply_cycles": 11,
        "units.fp_divide_cycles": 40,
        "instructions.fp_divide.interval": 15,
        "instructions.locked.cycles": 50,
        "instructions.add_carry.uops": 20,
        "core.forward_cycles": 9,
        "units.store": 2,
    }
    expected = {
        "addps %xmm0, %xmm0": 7,
        "mulsd %xmm0, %xmm0": 11,
        "divsd %xmm0, %xmm0": 40,
        "movaps %xmm1, %xmm0; divsd %xmm1, %xmm0": 15,
        "xchg %eax, (%rdi)": 50,
        "adc %eax, %eax": 20 / 4,
        "add %eax, (%rdi)": 9 + 1,
        "mov %eax, (%rdi)": 1 / 2,
    }
    assert cycles_of(tmp_path, expected, overrides=overrides) == approx(expected, rel=0.1)


@pytest.mark.full
def test_fusion_and_renaming_save_what_they_should(tmp_path):
    # With and without, worked out for a width of 4, two load ports and chains of one cycle.
    expected = {
        "cmp %eax, %eax; jne .; nop; nop; nop": (1, 5 / 4),
        "add (%rdi), %eax; nop; nop; nop": (1, 5 / 4),
        "mov %eax, %ebx; mov %ebx, %eax; inc %eax": (1, 3),
        "imul %eax, %eax; xor %eax, %eax": (1, 4),
        "pop %rax; nop; nop; nop": (1, 5 / 4),
    }
    switches = ("macro_fusion", "micro_fusion", "move_elimination", "zero_idioms", "stack_engine")
    for off in (False, True):
        overrides = {f"core.{name}": not off for name in switches}
        wanted = {body: cycles[off] for body, cycles in expected.items()}
        assert cycles_of(tmp_path, expected, overrides=overrides) == approx(wanted, rel=0.1)


@pytest.mark.full
@pytest.mark.parametrize(
    ("machine", "rounds", "seed"),
    [
        ("haswell", 100, 1),
        ("haswell", 3000, 2),
        ("golden-cove", 3000, 3),
    ],
)
def test_two_cores_keep_total_store_order(simulate, machine, rounds, seed):
    overrides = {"workload.rounds": rounds, "workload.seed": seed}
    seen = simulate("litmus", overrides, cores=2, machine=machine).guest
    assert {name: seen[name] for name in ORDERED} == dict.fromkeys(ORDERED, 0)
    # The cores did race, and closely enough to show the one reordering that x86 allows.
    assert min(seen[f"{name}_meetings"] for name in ORDERED) >= rounds / 25
    assert seen["buffering"] > 0


@pytest.mark.full
def test_a_cache_whose_sets_are_no_power_of_two_holds_its_size(tmp_path):
    # 96 sets of 8 ways. Each body chases a ring of lines, which fits or is an eighth too long.
    def ring(lines):
        links = ", ".join(f"1b + {64 * ((line + 1) % lines)}" for line in range(lines))
        return f".balign 64; 1: .irp to, {links}; .quad \\to; .skip 56; .endr"

    chase = "lfence; rdtsc; mov %rax, %r8; mov ${0}, %ecx; 2: mov (%rdi), %rdi; dec %ecx; jnz 2b"
    lines = ['.section .note.GNU-stack, "", @progbits; .text; .globl test; test:']
    for length in (760, 864):
        lines += [".data", ring(length), ".text; mov $1b, %edi", *[chase.format(length)] * 2]
        lines.append(
            f"lfence; rdtsc; sub %r8, %rax; mov %rax, %rdi; mov ${length}, %esi; call note"
        )
    (tmp_path / "rings.S").write_text("\n".join([*lines, "ret\n"]))
    notes = run_bare(
        tmp_path, tmp_path / "rings.S", "o3", overrides={"cache.l1d.size_kib": 48}
    ).notes
    assert [cycles / loads for cycles, loads, *_ in notes] == approx([4, 12], rel=0.1)


@pytest.mark.full
def test_a_wider_core_runs_the_handler_faster(simulate):
    haswell, golden_cove = (simulate(machine=name).faults for name in ("haswell", "golden-cove"))
    assert golden_cove.handler_cycles < 0.9 * haswell.handler_cycles
