"""The designs that give Linux another path into or out of a page fault."""

import re
import subprocess

import pytest
from pytest import approx

from faultfloor.build import guest
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.repricing import reprice

from support import faultfloor, guest_folder, refused

gem5, full = pytest.mark.gem5, pytest.mark.full
RETURNS = ("sysret-return", "lret-return")


def check_state(simulate, design, engine, rounds, **choices):
    """The same program on this host is the reference."""
    # At this clock, the timer ticks every million cycles.
    overrides = {"workload.rounds": rounds, "core.clock_mhz": 100}
    result = simulate("fault-state", overrides, engine, design=design, **choices)
    program = guest.program(resolve(guest_folder("fault-state")).workload.folder)
    done = subprocess.run([program, f"rounds={rounds}"], capture_output=True, text=True, check=True)
    host = {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", done.stdout + done.stderr)}
    # Three threads meet four protected pages in each round, and one more comes with the fork.
    wanted = {"mismatches": 0, "refused": 10, "denials": 12 * rounds + 1}
    wanted["checksum"] = host["checksum"]
    assert {name: result.guest[name] for name in wanted} == wanted
    return result


@pytest.mark.parametrize("design", [RETURNS[0], pytest.param(RETURNS[1], marks=full)])
def test_a_return_without_iret_keeps_every_register(simulate, design):
    check_state(simulate, design, "qemu", 5)


@gem5
@full
@pytest.mark.parametrize("design", ["direct-fault+user-fault+early-detect", *RETURNS])
def test_two_cores_keep_every_register_among_signals_and_forks(simulate, design):
    result = check_state(simulate, design, "gem5", 2, cores=2)
    if direct := result.mechanisms.get("direct-fault"):
        # Some faults fell back to `iret`, and most did not.
        assert direct["deliveries"] / 2 < direct["returns"] < direct["deliveries"]
        own = result.mechanisms["user-fault"]
        assert own["deliveries"] == result.guest["own_faults"] == result.guest["denials"]
        # The forked child returns from its parent's handler too.
        assert own["returns"] == own["deliveries"] + 1


@gem5
@full
def test_direct_fault_returns_as_sysret_does_and_has_a_range(simulate):
    result, haswell = simulate(design="direct-fault"), resolve("zero-page")
    faults = result.faults
    assert result.mechanisms["direct-fault"] == {"deliveries": 100, "returns": 100}
    assert result.guest["minor_faults"] == 100 and result.priced["swapgs"].count == 0
    # It is no cheaper than `sysret`, and dearer by less than its own two stalls.
    beyond = faults.return_cycles - faults.retry_cycles - haswell["target.sysret"]
    assert 0 <= beyond < haswell["return.mode.cycles"] + haswell["return.redirect.cycles"]
    assert faults.handler_instructions < simulate().faults.handler_instructions
    # The evidence allows `flush`, `mode` and `redirect` no stall at all.
    stages = ("entry.flush", "entry.mode", "entry.redirect", "return.mode", "return.redirect")
    stalls = sum(haswell[f"{stage}.cycles"] for stage in stages)
    floor = faults.entry_cycles + faults.return_cycles
    assert faults.floor_range[0] == approx(floor - stalls, abs=1)


@gem5
@full
@pytest.mark.parametrize(
    ("design", "skipped"),
    [
        ("sysret-return", {"frame", "segment", "mode", "serialize", "redirect"}),
        ("lret-return", {"serialize"}),
    ],
)
def test_a_return_without_iret_is_timed_as_the_faults_return(simulate, design, skipped):
    before, after = simulate(), simulate(design=design)
    assert after.faults.return_waived == dict.fromkeys(skipped, 100)
    assert after.faults.entry_cycles == approx(before.faults.entry_cycles, abs=3)
    assert after.faults.retry_cycles > 0 and after.roi.cycles < before.roi.cycles
    parts = after.faults.entry_cycles + after.faults.handler_cycles + after.faults.return_cycles
    assert 100 * parts == approx(after.roi.cycles, rel=0.02)


@gem5
@full
@pytest.mark.parametrize(
    ("workload", "served", "most"),
    [("barrier-mprotect", "dirty_pages", 0.7), ("lazy-restore", "restored_pages", 0.6)],
)
def test_a_program_serves_the_same_faults_sooner_by_itself(simulate, workload, served, most):
    before, after = (simulate(workload, design=name) for name in ("baseline", "user-fault"))
    assert after.mechanisms["user-fault"]["returns"] == after.guest[served] == before.guest[served]
    assert after.roi.cycles < most * before.roi.cycles


@full
def test_a_restore_by_signals_restores_the_same_pages(simulate):
    result = simulate("lazy-restore", {"workload.signals": 1}, "qemu")
    assert result.guest["restored_pages"] == result.guest["failed_faults"] == 256 // 4


@gem5
@full
def test_a_stall_that_early_detect_shortens_cannot_be_repriced(simulate):
    result = simulate(design="early-detect")
    with pytest.raises(BadInputError, match="shortens that stall"):
        reprice(result, {"entry.assist.cycles": 0})
    assert reprice(result, {"entry.gate.cycles": 156}).roi.cycles == result.roi.cycles + 100 * 100


def test_boot_options_cannot_change_the_return_behind_the_key():
    flags = ["--design=sysret-return", "--set=kernel.arguments=faultfloor.return=iret"]
    refused(faultfloor("run", "zero-page", "--engine=qemu", *flags), "kernel.fault_return")
