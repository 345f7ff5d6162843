"""`measure` and `calibrate`."""

import itertools
import json
import platform
import random

import pytest
from pytest import approx

from faultfloor.calibration.calibrate import HELD_BACK, calibrate, simulate_probes
from faultfloor.calibration.fit import divide, fit
from faultfloor.calibration.machine_file import write_machine
from faultfloor.cli.main import main
from faultfloor.config import files
from faultfloor.config.files import Setting
from faultfloor.config.resolve import resolve
from faultfloor.engines.engine import choose_engine
from faultfloor.errors import BadInputError
from faultfloor.hardware import measurement
from faultfloor.hardware.host import describe_host
from faultfloor.hardware.probes import FIGURES, estimate

from support import ENGINES, LONG_ON_GEM5, faultfloor, refused

# In TSC ticks for one run, on a core that is twice as fast as its TSC.
TICKS = {
    "empty": 2,
    "additions": 512,
    "page_fault": 1002,
    "populate_absent": 402,
    "populate_present": 152,
    "syscall": 52,
    "iret": 152,
    "ud": 2002,
    "int3": 1502,
    "clear_page": 82,
    "copy_page": 92,
}


def reports(noise=0.0, repeats=measurement.REPEATS):
    chance = random.Random(1)
    return {
        f"{name}.{sample}": round(repeats * ticks * (1 + chance.uniform(0, noise)))
        for sample in range(30)
        for name, ticks in TICKS.items()
    }


def test_the_estimates_of_a_hand_computed_case():
    found = {name: each.value for name, each in estimate(reports(), measurement.REPEATS).items()}
    assert (found["cycles_per_tick"], found["page_fault"], found["return"]) == (2, 2000, 300)
    # 2000, less 500 for the kernel's work, 100 for its entry and exit code, and the return.
    assert found["entry"] == 1100


def test_a_noisy_host_writes_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(measurement, "run_natively", lambda config: reports(noise=3))
    monkeypatch.setattr(measurement, "PAUSE_SECONDS", 0)
    assert main(["measure", "--out", str(tmp_path / "host.json")]) == 1
    assert "too noisy to tell" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_an_interval_covers_processes_that_disagree(monkeypatch):
    """Each is sure of its own median, as three runs on one host were of 978, 1,162 and 946."""
    entries = itertools.cycle([978, 1162, 946])

    def process(config):
        faster = (1100 - next(entries)) * measurement.REPEATS // 2
        return {k: n - faster * k.startswith("page_fault") for k, n in reports().items()}

    monkeypatch.setattr(measurement, "run_natively", process)
    monkeypatch.setattr(measurement, "PAUSE_SECONDS", 0)
    entry = measurement.measure().cycles["entry"]
    assert (entry.low, entry.value, entry.high) == (946, 978, 1162)


def test_another_architecture_writes_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert main(["measure", "--out", str(tmp_path / "host.json")]) == 2
    assert "aarch64, not Linux on x86-64" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_the_probes_run_on_this_host():
    done = faultfloor("native", "probes", "--set=workload.samples=15", "--json")
    found = estimate(json.loads(done.stdout), 16)
    assert 0 < found["syscall"].value < found["ud"].value
    assert 0 < found["iret"].value < found["page_fault"].value
    assert 0 < found["far_jump"].value < found["far_call_lret"].value


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_the_probes_run_on_each_engine(engine):
    found = simulate_probes(choose_engine(engine), resolve("zero-page"))
    assert 0 < found["far_jump"] < found["far_call_lret"] < found["iret"]
    assert ("segment_load" in found) == (engine == "qemu")


def test_the_zero_page_loop_runs_on_this_host():
    assert json.loads(faultfloor("native", "zero-page", "--json").stdout)["minor_faults"] == 1000


@pytest.mark.parametrize("seed", range(10))
def test_a_total_is_divided_without_loss(seed):
    chance = random.Random(seed)
    shares, total = {str(i): chance.uniform(0, 30) for i in range(8)}, chance.randrange(2000)
    parts = divide(total, shares)
    assert sum(parts.values()) == total
    assert parts == approx({k: total * v / sum(shares.values()) for k, v in shares.items()}, abs=1)


def test_a_target_below_what_simulation_reaches_is_refused():
    with pytest.raises(BadInputError, match="with nothing added it takes 90 cycles"):
        fit(resolve("zero-page"), {"entry": 70}, lambda config: {"entry": 90})


def test_a_target_below_the_pipelines_bound_is_refused_before_any_run(tmp_path):
    done = faultfloor("calibrate", "--entry=20", "--return=300", "--out", tmp_path / "m.toml")
    refused(done, "target.entry = 20 is below what the pipeline can reach")


def test_fitting_in_place_keeps_the_rest_of_the_file(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('# my core\nextends = "haswell"\n[entry]\ngate.cycles = 1 # old\n')
    new = {key: Setting(9, "fitted", 'a "note"') for key in ("entry.gate.cycles", "verw.cycles")}
    write_machine(files.load("machine", str(path)), path, new)
    assert "# my core" in path.read_text()
    inherited = files.without_evidence(files.load("machine", "haswell")).settings
    assert files.load("machine", str(path)).settings == inherited | new


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_calibrated_machine_meets_its_totals(tmp_path, simulate, engine):
    out = tmp_path / "mine.toml"
    unpriced = [f"--set=target.{name}=none" for name in ("syscall", "sysret", "cr3_write", "verw")]
    done = faultfloor(
        "calibrate", f"--engine={engine}", "--entry=400", "--return=150", *unpriced, "--out", out
    )
    assert done.returncode == 0, done.stderr
    faults = simulate(machine=str(out), engine=engine).faults
    assert (faults.entry_cycles, faults.return_cycles) == approx((400, 150), rel=0.02)


@pytest.mark.full
@pytest.mark.parametrize("engine", ENGINES)
def test_a_known_machine_is_recovered_from_its_own_probes(tmp_path, engine):
    haswell, more = resolve("zero-page"), {"entry.assist.cycles": 400, "return.mode.cycles": 100}
    costs = {key: haswell[key] + cycles for key, cycles in more.items()}
    # Two totals, timed from user mode, say nothing of the parts that other crossings skip.
    costs |= {"return.segment.privilege_cycles": 0, "entry.assist.fault_cycles": 0}
    seen = simulate_probes(choose_engine(engine), resolve("zero-page", overrides=costs))
    cycles = {name: dict.fromkeys(("value", "low", "high"), seen[name]) for name in FIGURES}
    file = measurement.Measurement(provenance={}, host=describe_host(), method="", cycles=cycles)
    (tmp_path / "host.json").write_text(file.model_dump_json())

    out = tmp_path / "mine.toml"
    done = faultfloor(
        "calibrate", f"--engine={engine}", "--from", tmp_path / "host.json", "--out", out
    )
    assert done.returncode == 0, done.stderr
    fitted = resolve("zero-page", str(out))
    assert (fitted["target.entry"], fitted["target.return"]) == approx((1115, 430), rel=0.02)
    rows = [line.split() for line in done.stdout.split("Held back")[1].splitlines()]
    errors = {row[0]: float(row[-1]) for row in rows if row and row[0] in HELD_BACK}
    assert errors == approx(dict.fromkeys(HELD_BACK, 0), abs=3)


@pytest.mark.full
def test_a_far_jump_that_no_machine_can_match_leaves_the_other_probes_fitted():
    """A Zen 5 gave about these cycles. A real far jump of 20 would be far below the pipeline's."""
    engine, config = choose_engine("qemu"), resolve("probes", "zen4")
    measured = {"entry": 471, "return": 153, "iret": 153, "lret_same_level": 85, "far_jump": 20}
    values = simulate_probes(engine, config) | measured
    cycles = {name: dict.fromkeys(("value", "low", "high"), each) for name, each in values.items()}
    host = measurement.Measurement(provenance={}, host=describe_host(), method="", cycles=cycles)
    done = calibrate(engine, config, host)
    fitted = config.with_values({key: each.value for key, each in done.settings.items()})
    seen = simulate_probes(engine, fitted)
    for name in ("entry", "return", "lret_same_level"):
        assert seen[name] == approx(measured[name], rel=0.04)
    assert fitted["entry.segment.cycles"] + fitted["entry.redirect.cycles"] <= 1
    assert any("quicker than this machine's pipeline" in note for note in done.notes)
