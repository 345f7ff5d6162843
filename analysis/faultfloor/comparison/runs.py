"""Simulates designs on workloads, and gives a row for each run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from faultfloor.cases import Case
from faultfloor.config.mechanisms import STAGE_KEYS
from faultfloor.config.parameters import COSTS, PRICED, STAGES
from faultfloor.config.resolve import Config
from faultfloor.engines.engine import Engine
from faultfloor.errors import BadInputError
from faultfloor.processes import in_parallel
from faultfloor.profiles.store import load_profile
from faultfloor.results import Events, Result, flatten

FORMAT = 1
DELIVERY = ("descriptor-cache", "fast-iret", "frame-buffer", "early-redirect", "fred")
SOFTWARE = ("fault-around", "folios", "huge-pages", "prefault")
WITH_TABLES = "descriptor-cache+fast-iret+frame-buffer+early-redirect"
WITH_FRED = "fred+frame-buffer+early-redirect"
COMBINATIONS = (WITH_TABLES, WITH_FRED, f"{WITH_FRED}+hw-minor-fault", f"{WITH_FRED}+folios")
DESIGNS = {
    "haswell": (*DELIVERY, "hw-minor-fault", "ideal", *SOFTWARE, *COMBINATIONS),
    "skylake": COMBINATIONS[1:],
}
# Whole page tables, so that a huge page fits and none reaches from the warm-up into the region.
WORKLOADS = (
    Case("zero-page", "zero-page", {"faults": 1024, "warmup": 512}),
    Case("zero-fill", "zero-fill", {"pages": 512}),
    Case("exec-dynamic", "exec-dynamic", {"execs": 2}),
    Case("alloc-churn", "alloc-churn"),
    Case("replay-kbuild-noop", "replay", {"trace": "kbuild-noop"}),
)
POOL_WORK = {
    "ff_refill": "refill",
    **dict.fromkeys(("ff_lend", "ff_book", "ff_recall_table", "ff_recall_area"), "bookkeeping"),
    "ff_recall_all": "bookkeeping",
}


def _pool_cycles(folder: Path) -> Counter[str]:
    """Of our kernel code for `hw-minor-fault`, with all that it calls."""
    profile = load_profile(folder)[1]
    kinds: list[str | None] = [None]
    totals: Counter[str] = Counter()
    contexts = profile.contexts
    for row in range(1, len(contexts.caller)):
        name = profile.functions[contexts.function[row]][0].split(".")[0]
        kinds.append(kind := POOL_WORK.get(name, kinds[contexts.caller[row]]))
        if kind:
            totals[kind] += contexts.cycles[row]
    return totals


def _paid(*events: Events) -> Counter[str]:
    """How often each stage's added cycles were spent."""
    counts: Counter[str] = Counter()
    for each in events:
        for path, stages in STAGES.items():
            crossings = sum(getattr(each, f"{path}_kinds").values())
            waived = getattr(each, f"{path}_waived")
            counts.update({f"{path}.{name}": crossings - waived.get(name, 0) for name in stages})
    return counts


def row_of(workload: str, result: Result, folder: Path) -> dict[str, object]:
    config, faults, others = flatten(result.config), result.faults, result.other_returns
    _check(config)
    paid, by_faults = _paid(*result.vectors.values()), _paid(faults)
    paid.update({f"return.{n}": others.count - others.waived.get(n, 0) for n in STAGES["return"]})
    walker = result.mechanisms.get("hw-minor-fault", {})
    kernel = _pool_cycles(folder) if walker else Counter()
    return {
        "format": FORMAT,
        "machine": config["machine"],
        "design": config["design"],
        "workload": workload,
        "cycles": result.roi.cycles,
        "instructions": result.roi.instructions,
        "faults": faults.count,
        "fault_returns": sum(faults.return_kinds.values()),
        "entry_cycles": faults.entry_cycles,
        "return_cycles": faults.return_cycles,
        "storage_bits": result.storage_bits,
        "allocated_pages": result.guest.get("allocated_pages"),
        "walker_pages": int(walker.get("pages", 0) + walker.get("zero_pages", 0)),
        "walker_cycles": int(walker.get("walker_cycles", 0)),
        "refill_cycles": kernel["refill"],
        "bookkeeping_cycles": kernel["bookkeeping"],
        "priced_cycles": sum(result.priced[n].count * config[f"{n}.cycles"] for n in PRICED),
        **{f"cost.{stage}": config[f"{stage}.cycles"] for stage in STAGE_KEYS},
        **{f"paid.{stage}": paid[stage] for stage in STAGE_KEYS},
        **{f"paid_by_faults.{stage}": by_faults[stage] for stage in STAGE_KEYS},
        "engine": result.engine,
        "made_by": result.maker,
        "version": result.provenance[result.engine],
        **{key: result.provenance[key] for key in ("model", "kernel_sha256", "config_sha256")},
    }


def _check(config: Mapping[str, Any]) -> None:
    """A gain is divided by counting stalls, so each stage must have one price."""
    cannot = [key for key in COSTS if key.endswith("_cycles") and config[key] is not None]
    cannot += [key for key in COSTS if key.endswith((".overlap", ".uops")) and config[key]]
    cannot += ["sampling.period"] * bool(config["sampling.period"])
    cannot += ["stock microcode"] * (config["microcode"] == "stock")
    if cannot:
        raise BadInputError(
            f"compare cannot divide the gain of {config['design']}, which has {cannot[0]}. "
            "`run` takes several designs too."
        )


def folder_of(workload: str, config: Config, out: Path) -> Path:
    return out / f"{config.machine.name}-{config.design.name}-{workload}"


def compare(engine: Engine, runs: Sequence[tuple[str, Config]], out: Path) -> pd.DataFrame:
    """`runs` name their workloads. They stay in `out`, and are reused while their inputs hold."""
    for _, config in runs:
        _check(config.flat())
    runs = [(name, engine.check(config)) for name, config in runs]
    folders = [folder_of(*run, out) for run in runs]
    if repeated := [folder for folder, count in Counter(folders).items() if count > 1]:
        raise BadInputError(f"two runs would share the folder {repeated[0]}")

    def simulate(index: int) -> dict[str, object]:
        (name, config), folder = runs[index], folders[index]
        return row_of(name, engine.run_unless_done(config, folder), folder)

    return pd.DataFrame(in_parallel(simulate, range(len(runs))))
