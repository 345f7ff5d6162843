"""The keys of the backing device, and the real devices whose figures they can take."""

from typing import NamedTuple

from faultfloor.config.parameter import Parameter


class Device(NamedTuple):
    latency_ns: int
    bandwidth_mb: int
    source: str


REVIEW = "AnandTech's review of the P4800X (2017), the mean 4 KiB read at queue depth 1"
DEVICES = {
    "flash": Device(77_900, 2800, f"Intel SSD DC P3700: {REVIEW}; Intel's sequential read"),
    "optane": Device(8900, 2400, f"Intel Optane SSD DC P4800X: {REVIEW}; Intel's sequential read"),
}
KIND, FILES, SWAP = "device.kind", "device.files_mib", "kernel.swap_mib"
DEVICE = {
    KIND: Parameter(
        None,
        "The device that holds swap and the working folder. Unset: they are in memory",
        choices=tuple(DEVICES),
        optional=str,
    ),
    "device.latency_ns": Parameter(
        None, "A read of one page. Unset: its kind's", "ns", (0, 10**9), optional=int
    ),
    "device.bandwidth_mb": Parameter(
        None, "Of reads and writes together. Unset: its kind's", "MB/s", (1, 10**6), optional=int
    ),
    FILES: Parameter(
        None,
        "Its room for files. Unset: 64 MiB beyond the workload's",
        "MiB",
        (8, 8192),
        optional=int,
    ),
}
