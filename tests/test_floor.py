"""The zero-page loop on gem5, against the published totals and the guest's own counters."""

import pytest
from pytest import approx

from faultfloor.config.resolve import resolve
from faultfloor.config.stages import STAGES
from faultfloor.paths import RESULTS
from faultfloor.results import load_result

from support import per_fault

pytestmark = pytest.mark.gem5

ALL_STAGES = [f"{path}.{stage}" for path, stages in STAGES.items() for stage in stages]
CPUS = ("o3", "timing")


def plus(cycles, *stages, machine="haswell"):
    preset = resolve("zero-page", machine)
    return {f"{stage}.cycles": preset[f"{stage}.cycles"] + cycles for stage in stages}


@pytest.mark.parametrize(
    ("machine", "entry", "back"),
    [("haswell", 715, 330), pytest.param("core-duo", 700, 240, marks=pytest.mark.full)],
)
def test_presets_meet_the_published_totals(simulate, machine, entry, back):
    faults = simulate(machine=machine).faults
    assert faults.entry_cycles == approx(entry, rel=0.02)
    assert faults.return_cycles == approx(back, rel=0.02)


def test_core_duo_says_that_it_ran_a_64_bit_kernel(simulate):
    assert any("64-bit" in caveat for caveat in simulate(machine="core-duo").caveats)
    assert simulate().caveats == []


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("design", ["baseline", "stock"])
def test_the_meter_agrees_with_the_guest(simulate, design, cpu):
    result = simulate(design=design, cpu=cpu)
    assert result.faults.count == result.guest["minor_faults"] == 100
    assert result.roi.cycles == approx(result.guest["tsc_cycles"], rel=0.01)
    assert sum(result.cycles.model_dump().values()) == result.roi.cycles


def test_the_parts_of_a_fault_add_up(simulate):
    result = simulate()
    faults = result.faults
    assert sum(faults.entry_stages.values()) == approx(faults.entry_cycles)
    assert sum(faults.return_stages.values()) == approx(faults.return_cycles)
    whole = faults.entry_cycles + faults.handler_cycles + faults.return_cycles
    assert whole == approx(per_fault(result), rel=0.01)
    floor = faults.entry_cycles + faults.return_cycles
    assert faults.floor_share == approx(floor / per_fault(result), rel=0.01)


@pytest.mark.parametrize("cpu", CPUS)
def test_cycles_added_to_all_stages_reach_the_guest_and_their_own_stage(simulate, cpu):
    before, after = simulate(cpu=cpu), simulate(overrides=plus(200, *ALL_STAGES), cpu=cpu)
    # No stage can add more than it was given, so this leaves each at most 5% of 200 short.
    assert per_fault(after) - per_fault(before) == approx(200 * len(ALL_STAGES), abs=10)
    for path in STAGES:
        old, new = (getattr(each.faults, f"{path}_stages") for each in (before, after))
        assert {stage: new[stage] - old[stage] for stage in old} == approx(
            dict.fromkeys(STAGES[path], 200), rel=0.05
        )


@pytest.mark.full
@pytest.mark.parametrize(
    ("machine", "cpu"), [("haswell", "o3"), ("haswell", "timing"), ("core-duo", "o3")]
)
@pytest.mark.parametrize("stage", ALL_STAGES)
def test_cycles_added_to_one_stage_reach_the_guest(simulate, stage, cpu, machine):
    before = simulate(cpu=cpu, machine=machine)
    after = simulate(overrides=plus(200, stage, machine=machine), cpu=cpu, machine=machine)
    assert per_fault(after) - per_fault(before) == approx(200, rel=0.05)


@pytest.mark.full
def test_a_stage_that_had_no_cycles_takes_what_it_is_given(simulate):
    before = simulate(design="cheapest")
    after = simulate(design="cheapest", overrides={"entry.assist.cycles": 200})
    assert per_fault(after) - per_fault(before) == approx(200, rel=0.05)


@pytest.mark.full
def test_added_micro_ops_take_a_cycle_each(simulate):
    after = simulate(overrides={"entry.assist.uops": 150, "return.segment.uops": 50})
    assert per_fault(after) - per_fault(simulate()) == approx(200, rel=0.05)


@pytest.mark.full
def test_a_serializing_stage_costs_more(simulate):
    before = simulate(design="cheapest").faults
    after = simulate(design="cheapest", overrides={"entry.segment.serialize": True}).faults
    assert after.entry_stages["segment"] > before.entry_stages["segment"] + 2
    assert after.return_cycles == approx(before.return_cycles, abs=1)


@pytest.mark.parametrize("cpu", CPUS)
def test_the_cheapest_stages_beat_stock_gem5(simulate, cpu):
    ours, stock = (simulate(design=design, cpu=cpu).faults for design in ("cheapest", "stock"))
    assert ours.entry_cycles + ours.return_cycles < stock.entry_cycles + stock.return_cycles


def test_the_same_inputs_give_the_same_cycles(simulate):
    # The limit has no effect on the simulation; it only makes this a second run.
    first, second = simulate(), simulate(overrides={"limits.host_seconds": 7000})
    assert (first.roi, first.faults, first.guest) == (second.roi, second.faults, second.guest)


def test_detection_retry_and_squashed_work_are_reported_apart(simulate):
    usual = simulate().faults
    slow = simulate(overrides={"mmu.stlb.latency": 57}).faults
    assert slow.detection_cycles - usual.detection_cycles == approx(50, abs=15)
    assert slow.retry_cycles - usual.retry_cycles == approx(50, abs=15)
    # Fetch goes on until the fault is known.
    assert 0 < usual.squashed_uops < slow.squashed_uops
    assert simulate(cpu="timing").faults.squashed_uops == 0


@pytest.mark.full
def test_sleep_counts_as_idle_and_ends_with_interrupts(simulate):
    result = simulate("misbehave")
    assert result.cycles.idle == approx(0.030 * 3.4e9, rel=0.35)
    assert result.cycles.idle > 0.99 * result.roi.cycles
    assert sum(result.cycles.model_dump().values()) == result.roi.cycles
    (timer,) = (events for vector, events in result.vectors.items() if vector >= 32)
    # The sleep before an interrupt is no part of its entry.
    assert 600 < timer.entry_cycles < 5000


@pytest.mark.full
def test_priced_instructions_meet_their_targets(simulate):
    priced = simulate("crossings").priced
    expected = {"syscall": 49, "sysret": 40, "cr3_write": 206, "verw": 610}
    assert {name: priced[name].cycles for name in expected} == approx(expected, rel=0.03)
    assert (priced["verw"].count, priced["syscall"].count) == (20, 20 * 12)


@pytest.mark.full
@pytest.mark.parametrize("cpu", CPUS)
def test_every_priced_instruction_charges_the_guest(simulate, cpu):
    """Both runs stall, since the first cycles of a stall in `swapgs` hide a refill."""
    names = simulate("crossings", cpu=cpu).priced
    before, after = (simulate("crossings", plus(more, *names), cpu=cpu) for more in (100, 200))
    for name, timed in before.priced.items():
        assert after.priced[name].cycles - timed.cycles == approx(100, rel=0.1), name
    expected = 100 * sum(timed.count for timed in before.priced.values())
    assert after.guest["tsc_cycles"] - before.guest["tsc_cycles"] == approx(expected, rel=0.05)


@pytest.mark.full
@pytest.mark.parametrize("cpu", CPUS)
def test_linux_boots_on_the_new_microcode_without_a_checkpoint(simulate, cpu):
    result = simulate(overrides={"boot.checkpoint": False}, cpu=cpu)
    assert "checkpoint" not in result.provenance
    assert result.faults.count == result.guest["minor_faults"] == 100
    # Only the failing walk differs, since after a checkpoint the page tables are in no cache.
    booted, restored = (each.faults for each in (result, simulate(cpu=cpu)))
    assert booted.entry_cycles - booted.detection_cycles == approx(
        restored.entry_cycles - restored.detection_cycles, rel=0.02
    )
    assert booted.return_cycles == approx(restored.return_cycles, rel=0.02)


@pytest.mark.full
def test_the_stored_floor_is_repeated_to_the_cycle(simulate):
    stored = load_result(RESULTS / "floor" / "haswell-baseline")
    new = simulate(
        "zero-page",
        {f"workload.{k}": n for k, n in stored.config["workload"].items() if k != "name"},
    )
    guest = ("kernel_sha256", "initramfs_sha256", "job_sha256")
    same_guest = all(new.provenance[key] == stored.provenance[key] for key in guest)
    assert new.roi.cycles == approx(stored.roi.cycles, rel=0 if same_guest else 0.02)
