"""The crossings on both engines, `evidence`, calibration to evidence, and results' ranges."""

import json
import random

import pytest
from pytest import approx

from faultfloor import api
from faultfloor.calibration.solve import own_work
from faultfloor.config import files
from faultfloor.config.evidence import PROBES, UNKNOWNS
from faultfloor.config.resolve import resolve
from faultfloor.costs.feasible import form
from faultfloor.costs.ranges import feasible_set, keys_of
from faultfloor.engines.engine import choose_engine
from faultfloor.hardware import bare
from faultfloor.hardware.host import cpu_flags, run_natively
from faultfloor.hardware.measurement import read_bare_log
from faultfloor.tables.rows import table_of_results

from support import ENGINES, LONG_ON_GEM5, faultfloor, guest_folder, refused

UNPRICED = [f"--set=target.{name}=none" for name in ("syscall", "sysret", "cr3_write", "verw")]


def row(probe, value, tolerance=5):
    fields = f'probe = "{probe}"\nvalue = {value}\ntolerance = {tolerance}\n'
    return f'[[evidence]]\n{fields}cpu = "mine"\nsource = "a test"\n'


def log_of(cycles, cpu="A CPU", samples=3):
    """As the bare kernel would print it, on a core that is twice as fast as its TSC."""
    cycles = cycles | {"int_lret": cycles["int_iret"] - cycles["iret_less_lret"]}
    ticks = {name: round(100 * cycles[name]) + 30 for name in bare.TIMED}
    lines = [f"{name} {n}" for name, n in (ticks | {"empty": 30, "additions": 102_400}).items()]
    return "\r\n".join(
        ["", "faultfloor bare 1, repeats 200", f"cpu {cpu}", *lines * samples, "end", ""]
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_each_probe_pays_the_stages_that_it_is_said_to(engine):
    chance, works = random.Random(1), []
    for _ in range(2):
        stalls = {name: chance.randrange(30, 300) for name in UNKNOWNS}
        config = resolve("zero-page", overrides=keys_of(stalls))
        works.append(own_work(config, bare.simulate(choose_engine(engine), config)))
    assert works[0] == approx(works[1], abs=8)


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_far_transfers_do_what_this_hosts_do(simulate, engine):
    def transfers(reports):
        return {name: value for name, value in reports.items() if name.startswith("far_")}

    native = transfers(run_natively(resolve(guest_folder("far"))))
    assert len(native) == 32 and transfers(simulate("far", engine=engine).guest) == native


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
@pytest.mark.parametrize("machine", ["haswell", pytest.param("skylake", marks=pytest.mark.full)])
def test_a_preset_agrees_with_its_evidence(engine, machine):
    rows = api.evidence(machine, engine=engine).set_index("probe")
    measured = rows.loc[[each.probe for each in files.load("machine", machine).evidence]]
    # The presets are fitted on gem5. QEMU's probes may differ from those by a few cycles.
    slack = 0 if engine == "gem5" else 0.05 * measured["measured"]
    assert (measured["simulated"] <= measured["most"] + slack).all()
    assert not (measured["simulated"] < measured["least"] - slack).any()
    assert rows["predicted"].count() == 5


@pytest.mark.gem5
@pytest.mark.full
def test_the_engines_agree_on_far_transfers_with_short_words():
    """Read as 8 bytes, such a word would span two stores, and wait until both had retired."""
    gem5, qemu = (
        bare.simulate(choose_engine(name), resolve("zero-page")) for name in ("gem5", "qemu")
    )
    for probe in ("far_jump", "far_call_lret"):
        assert qemu[probe] == approx(gem5[probe], rel=0.05)


def test_evidence_prints_its_figures_as_json():
    done = faultfloor("evidence", "--engine=qemu", "--json")
    found = json.loads(done.stdout)
    assert [each["probe"] for each in found["probes"]] == ["entry", "return", *PROBES]
    assert found["conflict"] == [] and found["engine"] == "qemu"
    assert all(each["least"] <= each["cycles"] <= each["most"] for each in found["stages"])


def test_evidence_that_contradicts_itself_is_reported_with_its_rows(tmp_path):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "haswell"\n' + row("int_iret", 500) + row("gate_lret", 600))
    shown = faultfloor("evidence", "--engine=qemu", "--machine", mine)
    fitted = faultfloor("calibrate", "--engine=qemu", *UNPRICED, "--machine", mine, "--out", mine)
    assert (shown.returncode, fitted.returncode) == (1, 2)
    for said in (shown.stderr, fitted.stderr):
        assert "int_iret = 500 ± 5" in said and "gate_lret = 600 ± 5" in said
        assert said.count("±") == 2


@pytest.mark.full
def test_a_measurement_of_the_users_narrows_a_range_once_it_is_fitted(tmp_path, simulate):
    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "haswell"\n' + row("int_iret", 700))
    assert "has not been fitted" not in " ".join(simulate(engine="qemu").caveats)
    done = faultfloor("calibrate", "--engine=qemu", *UNPRICED, "--machine", mine, "--out", mine)
    assert done.returncode == 0, done.stderr
    rows = api.evidence(mine, engine="qemu").set_index("probe")
    assert rows["simulated"]["int_iret"] == approx(700, abs=5)
    baseline = simulate(machine=str(mine), engine="qemu").faults
    assert (baseline.entry_cycles, baseline.return_cycles) == approx((715, 330), rel=0.005)
    (least, most), (wider_least, wider_most) = (
        simulate(machine=name, design="fred", engine="qemu").faults.floor_range
        for name in (str(mine), "haswell")
    )
    assert most - least < 0.9 * (wider_most - wider_least)


@pytest.mark.full
@pytest.mark.parametrize("engine", ENGINES)
def test_a_target_that_is_only_inherited_does_not_fail_the_fit(tmp_path, engine):
    flags = [f"--engine={engine}", "--set=core.width=6", "--set=core.frontend_depth=20"]
    done = faultfloor("calibrate", *flags, "--out", tmp_path / "wide.toml")
    assert done.returncode == 0, done.stderr
    assert "target.sysret = 40 is out of this machine's reach" in done.stdout
    asked = faultfloor("calibrate", *flags, "--set=target.sysret=40", "--out", tmp_path / "no.toml")
    assert asked.returncode == 2 and "target.sysret = 40 is below" in asked.stderr


def range_of(baseline, design):
    found = api.speedups(table_of_results([baseline, design]))
    return found.loc[0, ["speedup_least", "speedup_most"]].tolist()


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_the_ends_of_a_range_are_what_simulating_them_gives(simulate, engine):
    baseline, design = (simulate(design=n, engine=engine) for n in ("baseline", "descriptor-cache"))
    floor = baseline.faults.entry_cycles + baseline.faults.return_cycles
    assert baseline.faults.floor_range == approx((floor, floor), abs=0.01)

    feasible, speedups = feasible_set(design.division), range_of(baseline, design)
    for end, sign in enumerate((1, -1)):
        corner = feasible.lowest(sign * form(design.division.floor))
        # A stall of under six cycles would cost six.
        stalls = {n: round(c) * (c >= 3) for n, c in zip(UNKNOWNS, corner, strict=False)}
        there = simulate(design="descriptor-cache", overrides=keys_of(stalls), engine=engine)
        floor = there.faults.entry_cycles + there.faults.return_cycles
        assert floor == approx(design.faults.floor_range[end], abs=25)
        assert baseline.roi.cycles / there.roi.cycles == approx(speedups[1 - end], rel=0.03)


def test_a_cost_that_the_user_sets_does_not_vary(simulate):
    fast = simulate(design="fast-iret", engine="qemu")
    costs = {f"return.{name}.cycles": 20 for name in ("frame", "mode", "redirect")}
    pinned = simulate(design="fast-iret", overrides=costs, engine="qemu")
    assert fast.faults.floor_range[0] < fast.faults.floor_range[1]
    for faults in (pinned.faults, api.reprice(fast, costs).faults):
        floor = faults.entry_cycles + faults.return_cycles
        assert faults.floor_range == approx((floor, floor), abs=0.01)


def test_run_and_a_sweep_give_a_speed_ups_range(tmp_path, simulate):
    study = tmp_path / "study.toml"
    study.write_text(
        'engine = "qemu"\nworkloads = ["zero-page"]\ndesigns = ["fred"]\nreference = "baseline"\n'
        "repeats = 1\n[set]\nworkload.faults = 100\nworkload.warmup = 100\n"
    )
    assert faultfloor("sweep", study, "--out", tmp_path / "out").returncode == 0
    means = api.geomeans(api.speedups(api.load_sweep(tmp_path / "out" / "results.csv")))
    expected = range_of(*(simulate(design=n, engine="qemu") for n in ("baseline", "fred")))
    assert list(means.loc[0, ["speedup_least", "speedup_most"]]) == approx(expected)
    assert expected[0] < means["speedup"][0] < expected[1]

    flags = ["--engine=qemu", "--design=baseline", "--design=fred", "--out", tmp_path / "run"]
    flags += ["--repeats=1"]
    sizes = ["--set=workload.faults=100", "--set=workload.warmup=100"]
    assert (
        "{:.3f} to {:.3f}".format(*expected)
        in faultfloor("run", "zero-page", *flags, *sizes).stdout
    )


def test_the_multiboot_image_runs_every_probe_under_emulation():
    boot = bare.boot_image("tcg")
    assert boot.cpu.startswith("QEMU") and len(boot.ticks) == 40
    assert set(boot.ticks) == {*PROBES, "empty", "additions"} - {"tsx_abort"}


def test_measure_writes_the_image_and_names_what_kvm_lacks(tmp_path):
    assert faultfloor("measure", "--bare", "--image", tmp_path / "image").returncode == 0
    assert (tmp_path / "image").read_bytes().startswith(bytes.fromhex("02b0ad1b"))
    refused(faultfloor("measure", "--bare", "--image", tmp_path / "image"), "exists")
    if cpu_flags().isdisjoint({"vmx", "svm"}):
        refused(faultfloor("measure", "--bare"), "neither VMX nor SVM", "--image")


@pytest.mark.parametrize("seed", range(5))
def test_a_serial_log_reads_the_same_however_it_was_captured(tmp_path, seed):
    chance = random.Random(seed)
    cycles = {name: chance.randrange(400, 900) for name in PROBES} | {"iret_less_lret": 99}
    whole = log_of(cycles)
    cut = whole[: chance.randrange(len(whole) - 6)]
    text = chance.choice(["", "GRUB\x1b[0m\r\n", cut + "\r\n"]) + whole + chance.choice(["", cut])
    text = text.replace("\r\n", chance.choice(["\n", "\r\n", "\r\r\n"]))
    (tmp_path / "log").write_bytes(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
    found = read_bare_log(tmp_path / "log")
    del cycles["tsx_abort"]
    assert {name: found.cycles[name].value for name in cycles} == approx(cycles)
    assert found.provenance["runs"] == "1"


def test_a_log_without_one_whole_report_of_one_cpu_is_refused(tmp_path):
    cycles = dict.fromkeys(PROBES, 500) | {"iret_less_lret": 99}
    for text, words in (
        (log_of(cycles)[:-9], "no whole report"),
        (log_of(cycles) + log_of(cycles, "Another"), "two CPUs"),
    ):
        (tmp_path / "log").write_text(text)
        refused(faultfloor("measure", "--bare", "--log", tmp_path / "log"), words)


@pytest.mark.full
def test_a_known_machine_is_recovered_from_its_bare_kernels_log(tmp_path):
    chance, engine = random.Random(2), choose_engine("qemu")
    stalls = {name: chance.randrange(10, 90) for name in UNKNOWNS} | {"entry.stack": 0}
    stalls |= dict.fromkeys(("entry.mode", "entry.redirect", "return.mode", "return.redirect"), 7)
    stalls["entry.assist.fault"] = 200
    truth = bare.simulate(engine, resolve("zero-page", overrides=keys_of(stalls)))
    (tmp_path / "log").write_text(log_of(truth))
    measured, out = tmp_path / "bare.json", tmp_path / "mine.toml"
    assert (
        faultfloor("measure", "--bare", "--log", tmp_path / "log", "--out", measured).returncode
        == 0
    )
    done = faultfloor("calibrate", "--engine=qemu", *UNPRICED, "--from", measured, "--out", out)
    assert done.returncode == 0 and "left out" not in done.stdout, done.stdout + done.stderr
    seen = bare.simulate(engine, resolve("zero-page", str(out)))
    exact = [name for name, probe in PROBES.items() if probe.relation == "is"]
    assert [seen[name] for name in exact] == approx([truth[name] for name in exact], abs=8)
