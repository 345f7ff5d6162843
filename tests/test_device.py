"""The backing device: major faults wait for its latency, and reads share its bandwidth."""

import hashlib
import random

import pytest
from pytest import approx

from faultfloor import api

from support import LONG_ON_GEM5, faultfloor, nanoseconds, refused
from tiny_kernel import tiny_kernel

SMALL = {"device.files_mib": 8, "memory.size_mib": 512}
SWAP = SMALL | {"kernel.swap_mib": 16}


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_each_fault_of_a_mapped_file_waits_for_the_latency(simulate, engine):
    optane, flash = (
        simulate("mapped-file", SMALL | {"device.kind": kind}, engine)
        for kind in ("optane", "flash")
    )
    for result, latency in ((optane, 8900), (flash, 77_900)):
        assert result.guest["major_faults"] == 16
        # The rest is Linux's own work.
        assert 0 < nanoseconds(result) / 16 - latency < 0.1 * latency + 3000
    # A short wait is polled.
    assert optane.cycles.idle == 0 and flash.cycles.idle > 0.9 * flash.roi.cycles


@pytest.mark.parametrize("design", ["direct-fault", "fred", "hw-minor-fault", "sysret-return"])
def test_a_fault_that_waits_is_counted_as_major_on_each_path(simulate, design):
    result = simulate("mapped-file", SMALL | {"device.kind": "flash"}, "qemu", design=design)
    assert (result.guest["major_faults"], result.guest["minor_faults"]) == (16, 0)


@pytest.mark.parametrize("megabytes", [100, pytest.param(400, marks=pytest.mark.full)])
def test_a_long_read_takes_the_time_of_its_bandwidth(simulate, megabytes):
    values = {"device.kind": "optane", "device.bandwidth_mb": megabytes}
    result = simulate("mapped-file", values | {"workload.pages": 1000, "workload.ahead": 1}, "qemu")
    assert nanoseconds(result) == approx(1000 * 4096 * 1000 / megabytes, rel=0.05)


@pytest.mark.parametrize("engine", LONG_ON_GEM5)
def test_each_major_fault_of_swap_waits_for_the_latency(simulate, engine):
    short, long = (
        simulate("swapping", SWAP | {"device.kind": "flash", "device.latency_ns": latency}, engine)
        for latency in (100_000, 300_000)
    )
    faults = long.guest["major_faults"]
    assert faults == short.guest["major_faults"] > 4
    assert nanoseconds(long) - nanoseconds(short) == approx(faults * 200_000, rel=0.1)


@pytest.mark.full
def test_a_program_larger_than_the_memory_runs_on_the_device(simulate):
    values = {"device.kind": "optane", "device.files_mib": 8, "kernel.swap_mib": 128}
    sizes = {"memory.size_mib": 256, "workload.pages": 28_000, "workload.evict": 0}
    assert simulate("swapping", values | sizes, "qemu").guest["major_faults"] > 100


def test_a_programs_input_comes_whole_from_the_device(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deep").mkdir(parents=True)
    (tmp_path / "in/deep/data").write_bytes(data := random.Random(1).randbytes(300_001))
    given = {"shell": "md5sum in/deep/data; ls", "inputs": ["in"], "engine": "qemu"}
    memory = api.run(**given)
    device = api.run(**given, set={"device.kind": "flash"}, out="out")
    output = (tmp_path / "out/engine/stdout.txt").read_text()
    assert output.split() == [hashlib.md5(data).hexdigest(), "in/deep/data", "in"]
    assert nanoseconds(device) > nanoseconds(memory) + 2 * 77_900
    assert "P3700" in device.sources["device.latency_ns"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--set=device.latency_ns=5"], "device.kind=flash or optane"),
        (["--set=device.kind=disk"], "flash or optane"),
        (["--set=device.kind=flash", "--set=memory.size_mib=512"], "lie in the guest's memory"),
        (["--set=device.kind=flash", "--set=kernel.build=usual"], "needs the ordinary kernel"),
    ],
)
def test_a_device_that_could_not_work_is_refused(flags, words):
    refused(faultfloor("run", "swapping", "--engine=qemu", *flags), words)


def test_a_kernel_of_the_users_has_no_device(tmp_path):
    flags = ["--engine=qemu", "--set=device.kind=flash", "--kernel", tiny_kernel(tmp_path)]
    refused(faultfloor("run", "zero-fill", *flags), "the device's driver")
