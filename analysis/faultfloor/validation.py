"""Both engines on the same work, and the fit of the QEMU engine's core to gem5's."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from faultfloor.cases import KERNELS, LOOPS, Case
from faultfloor.config.parameters import QEMU, SAMPLING
from faultfloor.engines.engine import Engine, run_aside
from faultfloor.processes import in_parallel
from faultfloor.results import Result

# Each constant of the core, and the one loop that it is fitted to. Earlier ones affect later ones.
FITTED = {
    "qemu.fetch_line_cycles": "far_jumps",
    "qemu.store_cycles": "stores",
    "qemu.forward_cycles": "forwarding",
    "qemu.redirect_cycles": "random_branches",
    "qemu.divide_cycles": "divide",
    "qemu.head_cycles": "locked_adds",
    "qemu.serialize_cycles": "serializing",
}


def _figures(case: Case, result: Result) -> dict[str, float | None]:
    if case.workload == LOOPS:
        counters = ("minor_faults", "tsc_cycles")
        return {name: cycles for name, cycles in result.guest.items() if name not in counters}
    if case in KERNELS:
        return {"cycles": result.roi.cycles}
    faults = result.faults
    return {
        "cycles": result.roi.cycles,
        "instructions": result.roi.instructions,
        "faults": faults.count,
        "entry": faults.entry_cycles,
        "handler": faults.handler_cycles,
        "return": faults.return_cycles,
        "floor share (%)": 100 * faults.floor_share if faults.count else None,
    }


def compare(case: Case, reference: Result, fast: Result) -> Iterator[dict[str, object]]:
    theirs, ours = _figures(case, reference), _figures(case, fast)
    for figure, expected in theirs.items():
        if expected and (found := ours[figure]) is not None:
            yield {
                "machine": reference.config["machine"],
                "case": case.name,
                "figure": figure,
                "basis": "fitted" if figure in FITTED.values() else "check",
                "gem5": float(expected),
                "qemu": float(found),
                "error_percent": 100 * (found / expected - 1),
                "gem5_version": reference.provenance["gem5"]
                + " (sampled)" * bool(reference.sampled),
                "qemu_version": fast.provenance["qemu"],
                "gem5_model": reference.provenance["model"],
                "qemu_model": fast.provenance["model"],
                "kernel": reference.provenance["kernel"],
            }


def validate(
    gem5: Engine,
    qemu: Engine,
    chosen: Sequence[Case],
    machines: Sequence[str],
    overrides: Mapping[str, object],
    out: Path,
) -> pd.DataFrame:
    """A row for each figure of each case on each machine. The runs stay in `out`, for reuse."""
    shared = {key: value for key, value in overrides.items() if key not in QEMU}
    unsampled = {key: value for key, value in overrides.items() if key not in SAMPLING}
    pairs = [(case, machine) for case in chosen for machine in machines]
    jobs = [
        (engine, engine.check(case.config(machine, values)), case.name)
        for engine, values in ((qemu, unsampled), (gem5, shared))
        for case, machine in pairs
    ]
    results = in_parallel(
        lambda job: job[0].run_unless_done(
            job[1], out / f"{job[2]}-{job[1].machine.name}-{job[0].name}"
        ),
        jobs,
    )
    return pd.DataFrame(
        row
        for (case, _), fast, reference in zip(pairs, results, results[len(pairs) :], strict=False)
        for row in compare(case, reference, fast)
    )


def fit_core(gem5: Engine, qemu: Engine, machines: Sequence[str]) -> dict[str, int]:
    """The whole numbers at which each constant's loop errs least, over all `machines`."""
    configs = [KERNELS[0].config(machine, {}) for machine in machines]
    targets = in_parallel(lambda config: run_aside(gem5, config).guest, configs)
    values: dict[str, int] = {key: configs[0][key] for key in FITTED}
    seen: dict[tuple[int, ...], list[dict[str, int]]] = {}

    def error(key: str, value: int) -> float:
        trial, loop = values | {key: value}, FITTED[key]
        low, high = QEMU[key].bounds or (0, 0)
        if not low <= value <= high:
            return float("inf")
        if (point := tuple(trial.values())) not in seen:
            seen[point] = in_parallel(
                lambda config: run_aside(qemu, config.with_values(trial)).guest, configs
            )
        pairs = zip(seen[point], targets, strict=True)
        return sum((ours[loop] / theirs[loop] - 1) ** 2 for ours, theirs in pairs)

    for key in FITTED:
        for step in (1, -1):
            while error(key, values[key] + step) < error(key, values[key]):
                values[key] += step
    return values
