"""Designs under Linux, against the baseline and the guest's own counters."""

import pytest
from pytest import approx

from faultfloor.config.mechanisms import STAGE_KEYS, load_mechanism, mechanism_names
from faultfloor.config.resolve import resolve
from faultfloor.profiles.store import load_profile
from faultfloor.profiles.tables import flat_profile
from faultfloor.repricing import reprice

from support import QUICK, QUICK_FLAGS, faultfloor

FOUR = "descriptor-cache+early-redirect+fast-iret+frame-buffer"
WITH_FRED = "fred+frame-buffer+early-redirect"
SMALL_FILL = {"workload.pages": 100}
TIMER, CALL_BETWEEN_CORES = 0x30, 0xFB
gem5, full = pytest.mark.gem5, pytest.mark.full


def full_but(names, *quick):
    return [pytest.param(name, marks=[full] * (name not in quick)) for name in names]


def checksums(result):
    return [result.guest[name] for name in ("s0", "s1", "s2", "denials")]


def check_stress(simulate, design, overrides=None, **choices):
    # At this clock, the timer ticks every million cycles.
    overrides = {"core.clock_mhz": 100} | (overrides or {})
    baseline, result = (
        simulate("stress", overrides, design=name, cores=2, **choices)
        for name in ("baseline", design)
    )
    assert checksums(result) == checksums(baseline)
    assert (result.guest["mismatches"], result.guest["denials"]) == (0, 2)
    assert result.vectors[TIMER].count and result.vectors[CALL_BETWEEN_CORES].count
    return result


@gem5
@full
@pytest.mark.parametrize(
    "design", [FOUR, *FOUR.split("+"), "ideal", "fred", "hw-minor-fault", "direct-fault"]
)
def test_two_cores_under_stress_compute_the_baselines_checksums(simulate, design):
    counts = check_stress(simulate, design).mechanisms
    at_work = {
        "descriptor-cache": ["gates.hits", "gates.misses"],
        "direct-fault": ["deliveries", "returns"],
        "early-redirect": ["prefetches", "entries.hits", "returns.hits", "returns.misses"],
        "fast-iret": ["returns.hits"],
        "frame-buffer": ["frames.hits"],
        "fred": ["events", "system_calls", "user_returns.hits", "kernel_returns", "gs_loads"],
        "hw-minor-fault": ["pages", "zero_pages"],
        "ideal": ["crossings"],
    }
    assert all(counts[each][name] for each in design.split("+") for name in at_work[each]), counts
    if cache := counts.get("descriptor-cache"):
        # A fast return needs no descriptor.
        assert bool(cache["returns.hits"]) != ("fast-iret" in counts)


@gem5
@full
@pytest.mark.parametrize(
    ("design", "choices"),
    [
        (f"{WITH_FRED}+hw-minor-fault", {}),
        ("ideal+hw-minor-fault", {}),
        ("hw-minor-fault", {"cpu": "timing"}),
    ],
)
def test_combinations_do_so_too_in_a_longer_run(simulate, design, choices):
    result = check_stress(simulate, design, {"workload.ticks": 4, "workload.seed": 7}, **choices)
    if walker := result.mechanisms.get("hw-minor-fault"):
        assert walker["pages"] == result.guest["pool_pages"]


@gem5
@pytest.mark.parametrize("design", full_but(FOUR.split("+"), "fast-iret"))
def test_a_mechanism_saves_its_stages_and_little_else(simulate, design):
    haswell, waived = resolve("zero-page"), load_mechanism(design).declared.waives
    entry, back = (
        sum(haswell[f"{stage}.cycles"] for stage in waived if stage.startswith(path))
        for path in ("entry", "return")
    )
    before, after = simulate().faults, simulate(design=design).faults
    assert before.entry_cycles - after.entry_cycles == approx(entry + 8, abs=10)
    assert before.return_cycles - after.return_cycles == approx(back + 6, abs=8)
    assert after.handler_instructions == before.handler_instructions


@gem5
@full
def test_the_ideal_is_below_every_other_way_of_delivery(simulate):
    ideal, cheapest = (simulate(design=name).faults for name in ("ideal", "cheapest"))
    assert (
        ideal.entry_cycles < cheapest.entry_cycles and ideal.return_cycles < cheapest.return_cycles
    )


@gem5
@full
def test_early_redirect_hides_the_misses_of_a_cold_handler(simulate):
    # Between these faults, `exec` pushes the entry code out of L1I.
    baseline, design = (
        simulate("exec-dynamic", design=name) for name in ("baseline", "early-redirect")
    )
    before, after = baseline.faults, design.faults
    stall = design.config["entry"]["redirect"]["cycles"]
    waived = stall * after.entry_waived["redirect"] / after.count
    assert after.entry_stages["redirect"] < before.entry_stages["redirect"] - waived


@gem5
def test_linux_runs_its_own_fred_entry_code(simulate_in):
    folder = simulate_in(design="fred")
    result, profile = load_profile(folder)
    entries = flat_profile(profile).set_index("function")["entries"]
    assert entries["fred_entry_from_user"] == result.guest["minor_faults"] == 100
    assert "asm_fred_entrypoint_user" in entries and "asm_exc_page_fault" not in entries
    assert result.mechanisms["fred"]["events"] == 100 and result.priced["swapgs"].count == 0


@gem5
def test_the_walker_maps_the_pages_and_the_kernel_books_and_replaces_each(simulate):
    baseline, result = (
        simulate("zero-fill", SMALL_FILL, design=name) for name in ("baseline", "hw-minor-fault")
    )
    pages, guest = result.mechanisms["hw-minor-fault"]["pages"], result.guest
    assert pages + result.faults.count == baseline.faults.count == 100
    # Loans of 8, 16, 32 and 64 pages each follow one fault.
    assert result.faults.count == guest["minor_faults"] == guest["pool_loans"] in (4, 5)
    assert pages == guest["pool_pages"] == guest["pool_refilled_pages"]
    assert guest["allocated_pages"] == baseline.guest["allocated_pages"]


@gem5
@full
def test_an_empty_pool_falls_back_to_the_handler(simulate):
    small = SMALL_FILL | {"hw_minor_fault.entries": 3}
    result = simulate("zero-fill", small, design="hw-minor-fault")
    counts = result.mechanisms["hw-minor-fault"]
    # Each fault maps a page and refills three. The first finds no loan, nor may one in a new table.
    assert result.faults.count in (25, 26) and counts["pages"] == 100 - result.faults.count
    assert counts["empty_pool"] in (23, 24) and result.guest["allocated_pages"] in (100, 101)


@gem5
@full
@pytest.mark.parametrize("design", [FOUR, "fred"])
def test_repricing_counts_only_the_stages_that_a_design_pays(simulate, design):
    moved = {"entry.gate.cycles": 400, "entry.assist.cycles": 0, "return.segment.cycles": 300}
    predicted = reprice(simulate(design=design), moved)
    assert predicted.roi.cycles == approx(
        simulate(overrides=moved, design=design).roi.cycles, rel=0.01
    )


@gem5
@full
def test_a_sampled_run_keeps_its_mechanisms_across_both_cpus(simulate):
    design = f"{WITH_FRED}+hw-minor-fault"
    sampling = {"sampling.period": 18_000, "sampling.window": 3000}
    whole = simulate("exec-dynamic", design=design)
    sampled = simulate("exec-dynamic", sampling, design=design)
    assert sampled.sampled.cycles[0] < whole.roi.cycles < sampled.sampled.cycles[1]
    assert sampled.mechanisms["fred"]["system_calls"] == whole.mechanisms["fred"]["system_calls"]


@gem5
@full
@pytest.mark.parametrize(
    ("design", "argument"), [("fred", "fred=off"), ("hw-minor-fault", "faultfloor.pool=0")]
)
def test_a_mechanism_that_the_guest_left_off_fails_the_run(tmp_path, design, argument):
    flags = [f"--design={design}", f"--set=kernel.arguments={argument}", f"--out={tmp_path}"]
    done = faultfloor("run", "zero-page", *QUICK_FLAGS, *flags)
    assert done.returncode == 1 and f"did not turn on {design}" in done.stderr
    assert not (tmp_path / "result.json").exists()


def test_a_software_answer_that_the_guest_left_off_fails_the_run(tmp_path):
    flags = ["--design=prefault", "--set=kernel.arguments=faultfloor.prefault=0", "--engine=qemu"]
    done = faultfloor("run", "zero-page", *QUICK_FLAGS, *flags, f"--out={tmp_path}")
    assert done.returncode == 1 and "did not turn on kernel.prefault_pages = 63" in done.stderr
    assert not (tmp_path / "result.json").exists()


@pytest.mark.parametrize(
    ("design", "faults"),
    [
        ("baseline", [512]),
        ("prefault", [8, 9]),
        # These two build a second kernel.
        pytest.param("folios", [32], marks=full),
        pytest.param("huge-pages", [1], marks=full),
    ],
)
def test_a_software_answer_maps_many_pages_with_one_fault(simulate, design, faults):
    result = simulate("zero-fill", {"workload.pages": 512}, "qemu", design=design)
    assert result.faults.count in faults
    assert 512 <= result.guest["allocated_pages"] <= 516


def test_fault_around_takes_a_quarter_of_the_faults(simulate):
    before, after = (
        simulate("file-map", engine="qemu", design=name).faults.count
        for name in ("baseline", "fault-around")
    )
    assert (before - 1) / 4 <= after <= (before - 1) / 4 + 1


def test_qemu_prices_a_design_and_says_so(simulate):
    result = simulate(overrides={"qemu.prices": True}, engine="qemu", design="fast-iret")
    by_hand = {"return.segment.cycles": 0, "return.serialize.cycles": 0}
    by_hand["return.serialize.serialize"] = False
    assert result.roi.cycles == simulate(overrides=by_hand, engine="qemu").roi.cycles
    assert result.maker == "qemu (priced)" and not result.mechanisms
    assert any("Priced, not executed" in caveat for caveat in result.caveats)
    assert result.faults.return_waived == dict.fromkeys(
        ("segment", "serialize"), QUICK["workload.faults"]
    )
    assert reprice(result, {"return.segment.cycles": 500}).roi.cycles == result.roi.cycles


@gem5
@pytest.mark.parametrize("name", full_but(mechanism_names(), "fast-iret", "fred"))
def test_a_mechanism_declares_as_waived_the_stages_that_it_really_skips(simulate, name):
    """Every stage is made so dear that its time shows whether it was paid."""
    dear = {f"{stage}.cycles": 1000 for stage in STAGE_KEYS}
    # The walker would leave no fault of anonymous memory, and a program must ask for its own.
    workloads = {"hw-minor-fault": "file-map", "user-fault": "barrier-mprotect"}
    workload = workloads.get(name, "zero-page")
    faults = simulate(workload, dear, design=name).faults
    paths = {"entry": faults.entry_stages, "return": faults.return_stages}
    means = {f"{path}.{stage}": n for path in paths for stage, n in paths[path].items()}
    skipped = {stage for stage in STAGE_KEYS if means.get(stage, 0) < 500}
    assert faults.count and skipped == set(load_mechanism(name).declared.waives)
