"""A sampled run from checkpoints of its windows, which one fast-forward makes for many runs."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from faultfloor.build.cache import cached
from faultfloor.config.mechanisms import Mechanism
from faultfloor.config.resolve import Config
from faultfloor.engines.gem5.launch import GEM5, launch
from faultfloor.engines.gem5.prepare import Prepared, boot_config
from faultfloor.engines.sampling import Window, has_rare_faults
from faultfloor.engines.stats import PAGE_FAULT, Meter, read_stats
from faultfloor.engines.watch import Outcome
from faultfloor.engines.work import BETTER, has_fixed_work
from faultfloor.locks import is_held, locked
from faultfloor.provenance import hash_mechanism

KIND, FOLDER, OUTCOME_FILE = "windows", "windows", "outcome.json"
# Beside what the guest can see, these decide where the windows lie and what is warm in them.
SHAPING_STARTS = ("sampling.", "predictor.", "mmu.nested", "mmu.host_page", "mmu.accessed_dirty")
SHAPING_ENDS = (".entries", ".ways")
# As in configs/gem5/faultfloor_gem5/sampling.py.
PLACES = "fault_places"
# The share of the measured faults that may meet a cold mechanism.
MOST_COLD = 0.1
# `ff_begin` and `ff_end` each read the TSC inside the region.
MARKERS_READS = 2


def _is_shaping(key: str) -> bool:
    is_tlb = key.startswith("mmu.") and key.endswith(SHAPING_ENDS)
    return is_tlb or key.startswith(SHAPING_STARTS) or key.endswith(".port_lines")


def fast_config(config: Config) -> tuple[dict[str, Any], list[str]]:
    """What the fast-forward takes of `config`, and the hashes of its mechanisms."""
    # Their buffers are among the caches.
    ported = [each for each in config.mechanisms if "port_lines" in each.declared.parameters]
    values = boot_config(config, ported) | {"cpu": config.cpu}
    values |= {key: config[key] for key in values if _is_shaping(key)}
    return values, [hash_mechanism(each) for each in ported]


def _absent(config: Config) -> list[Mechanism]:
    """The mechanisms that the fast-forward lacks."""
    present = fast_config(config)[0]["mechanisms"].split()
    return [each for each in config.mechanisms if each.name not in present]


def prune(newest: Path, most_bytes: int) -> None:
    """Removes those that were used longest ago, and that no run is using."""
    sizes = {}
    for entry in newest.parent.iterdir():
        with suppress(OSError):
            if not entry.suffix:
                size = sum(path.stat().st_size for path in entry.glob(f"{FOLDER}/*/*"))
                sizes[entry.stat().st_mtime, entry] = size
    total = sum(sizes.values())
    for (_, entry), size in sorted(sizes.items()):
        if total > most_bytes and entry != newest:
            with suppress(OSError), locked(entry.with_suffix(".lock"), wait=False) as ours:
                if ours and not any(map(is_held, entry.parent.glob(f"{entry.name}.user-*"))):
                    shutil.rmtree(entry)
                    total -= size


@contextmanager
def in_use(entry: Path) -> Iterator[bool]:
    """Keeps `entry` from being pruned, and says whether it is still there."""
    mark = entry.with_suffix(f".user-{secrets.token_hex(8)}")
    try:
        with locked(mark):
            with locked(entry.with_suffix(".lock")):
                exists = entry.is_dir()
            yield exists
    finally:
        mark.unlink(missing_ok=True)


@contextmanager
def _saved(config: Config, prepared: Prepared) -> Iterator[tuple[Path, bool]]:
    """The folder of the fast-forward, which is kept from pruning meanwhile, and if it is new."""
    values, hashes = fast_config(config)
    limits = {key: value for key, value in config.flat().items() if key.startswith("limits.")}
    # The run's names and sizes let the fast-forward estimate its time.
    named = {k: v for k, v in config.flat().items() if k.startswith(("workload.", "command"))}
    values |= {key: places for key, places in prepared.setup["config"].items() if key == PLACES}
    setup, made = prepared.setup | {"config": values | limits | named}, []

    def make(folder: Path) -> None:
        title = f"Fast-forwarding {config.workload.name} (once)"
        try:
            made.append(launch(setup, "exit", folder, title, windows=["save"]))
        finally:
            if not made:
                shutil.rmtree(folder / FOLDER, ignore_errors=True)

    while True:
        entry = cached(KIND, [prepared.checkpoint, values, hashes], make)
        with in_use(entry) as exists:
            if exists:
                os.utime(entry)
                if made:
                    prune(entry, config["limits.windows_mib"] << 20)
                yield entry, bool(made)
                return


def _needs_true_time(config: Config, entry: Path) -> bool:
    """Whether what the program does or says may depend on the clock."""
    totals = Meter(read_stats(entry / "stats.txt")).totals
    reads = totals["clockReads"] > MARKERS_READS and not has_fixed_work(config)
    return reads or totals["cycles::idle"] > 0 or bool(config[BETTER])


def meets_cold(config: Config, windows: Sequence[Window]) -> bool:
    """Where no lead-in holds a page fault, a mechanism meets a window's first one empty."""
    first, faults = (
        sum(window.get(name, 0) for window in windows)
        for name in ("firstFaults", f"vector{PAGE_FAULT}.entry.count")
    )
    has_state = any(each.storage_bits(config.flat()) for each in _absent(config))
    return has_state and first > MOST_COLD * faults


def wants_fault_windows(prepared: Prepared, region: Mapping[str, Any]) -> bool:
    """Whether the run must be repeated with further windows, at the faults that it has met."""
    is_first = PLACES not in prepared.setup["config"]
    return is_first and bool(region.get(PLACES)) and has_rare_faults(region["windows"])


def simulate_windows(
    config: Config, prepared: Prepared, work: Path, title: str, options: Sequence[str], jobs: int
) -> tuple[Outcome, str] | None:
    """Leaves `work` as a run would that took turns. Also returns the name of the checkpoints.

    The fast-forward serves many designs, so its clock is that of none. For a program that minds,
    and for a mechanism that too many faults would meet empty, this returns None.
    """
    with _saved(config, prepared) as (entry, is_new):
        outcome: Outcome = json.loads((entry / OUTCOME_FILE).read_text())
        if outcome["regions"] and _needs_true_time(config, entry):
            return None
        for path in entry.iterdir():
            if path.suffix in (".txt", ".bin", ".log") or path.name == GEM5.console_file:
                shutil.copyfile(path, work / path.name)
        if len(outcome["regions"]) != 1:
            return outcome, entry.name
        (work / FOLDER).mkdir(exist_ok=True)
        # These descriptions of the machine take as long to write as several windows to simulate.
        options = ["--dump-config=", "--json-config=", *options]
        arguments = [str(entry), str(jobs), "lead-in" if _absent(config) else "direct"]
        own = launch(prepared.setup, "exit", work / FOLDER, title, options, arguments)
    region = outcome["regions"][0]
    region |= {name: own[name] + is_new * region[name] for name in ("seconds", "cpu_seconds")}
    region["windows"] = own["windows"]
    # Taking turns now would find the faults at other places than the baseline's run does.
    if meets_cold(config, own["windows"]) and not wants_fault_windows(prepared, region):
        return None
    outcome["peak_rss_bytes"] = max(own["peak_rss_bytes"], is_new * outcome["peak_rss_bytes"])
    return outcome, entry.name
