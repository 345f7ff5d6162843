"""The guest's clocks and timers follow the model's cycles."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from faultfloor import api

from support import LONG_ON_GEM5, guest_folder, nanoseconds

CLOCKS = ("monotonic", "realtime", "cputime", "rusage")
TIMER = 0x30
MANY = {"workload.pages": 3000}
gem5, full = pytest.mark.gem5, pytest.mark.full


def check_clocks(result, names=CLOCKS):
    assert result.guest["tsc"] == approx(result.roi.cycles, rel=0.01)
    assert [result.guest[name] for name in names] == approx(
        [nanoseconds(result)] * len(names), rel=0.01
    )


@pytest.mark.parametrize(
    ("engine", "values", "choices"),
    [
        ("qemu", {}, {}),
        ("qemu", {}, {"design": "direct-fault"}),
        ("qemu", {}, {"design": "fred"}),
        ("qemu", {"core.clock_mhz": 1234}, {}),
        ("qemu", {}, {"machine": "core-duo"}),
        pytest.param("gem5", {"workload.pages": 500}, {}, marks=gem5),
    ],
)
def test_each_clock_of_a_program_gives_the_regions_time(simulate, engine, values, choices):
    check_clocks(simulate("clocks", MANY | values, engine, **choices))


@pytest.mark.parametrize(("bits", "machine"), [(64, "haswell"), (32, "core-duo")])
def test_so_does_that_of_a_linux_of_2014(simulate, old_linux, bits, machine):
    kernel = old_linux(f"{bits}/vmlinux")
    check_clocks(simulate("clocks", MANY, "qemu", kernel, machine=machine), CLOCKS[:3])


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
@pytest.mark.parametrize("design", ["baseline", "direct-fault"])
def test_the_estimate_drives_the_clock_of_a_sampled_run(simulate, engine, design):
    sampled = {"sampling.period": 30_000, "sampling.window": 3000}
    result = simulate("clocks", MANY | sampled, engine, design=design)
    check_clocks(result)
    assert "windows" not in result.provenance


@pytest.mark.parametrize("design", ["baseline", "ideal"])
def test_linux_ticks_a_hundred_times_in_a_second_of_the_model(simulate, design):
    result = simulate(
        "clocks", {"workload.pages": 30_000, "core.clock_mhz": 100}, "qemu", design=design
    )
    assert result.vectors[TIMER].count == approx(nanoseconds(result) / 1e7, abs=1.01)
    assert result.vectors[TIMER].count > 10


def waiting(simulate, engine, kind):
    count = 200 if engine == "qemu" else 6
    result = simulate("clocks", {"workload.pages": 0, f"workload.{kind}": count}, engine)
    assert result.latency.count == count
    return result


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_timer_interrupts_within_two_microseconds_of_its_deadline(simulate, engine):
    assert waiting(simulate, engine, "alarms").latency.p99_ns < 2000


SLOW_WAKE = pytest.mark.xfail(strict=True, reason="on gem5, Linux's wake-up ends 2.5 µs after it")


@pytest.mark.parametrize("engine", [pytest.param("gem5", marks=[gem5, full, SLOW_WAKE]), "qemu"])
def test_a_sleeper_runs_within_two_microseconds_of_its_deadline(simulate, engine):
    assert waiting(simulate, engine, "sleeps").latency.p99_ns < 2000


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_a_sleep_is_idle_time_on_the_same_clock(simulate, engine):
    result = waiting(simulate, engine, "sleeps")
    check_clocks(result, CLOCKS[:2])
    assert result.cycles.idle > 0.8 * result.roi.cycles
    assert result.guest["cputime"] < 0.2 * result.guest["monotonic"]


def test_timers_fire_at_the_same_instruction_however_busy_the_host_is():
    values = {"workload.alarms": 100, "workload.sleeps": 100}

    def run(_):
        result = api.run(guest_folder("clocks"), engine="qemu", set=values)
        return result.roi, result.latency

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(run, range(4)))) == 1
