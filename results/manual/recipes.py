"""The manual's results: how each is made anew, and what is drawn from them."""

from functools import partial

from faultfloor.experiments import investigations
from faultfloor.experiments.findings import FUNCTIONS_FILE, RUNS_FILE
from manual import (
    accuracy,
    chases,
    designs,
    engines,
    evidence,
    headlines,
    host,
    host_faults,
    loop,
    old_linux,
    paths,
    probes,
    replays,
    sampling,
    sharing,
    suite,
    sweeps,
    timing,
    twin,
    workloads,
)
from manual.workspace import (
    FULLER_32,
    FULLER_64,
    MINIMAL_32,
    MINIMAL_64,
    REPEATS,
    Recipe,
    Workspace,
)


def _investigate(name: str, workspace: Workspace) -> None:
    kept = {file: f"{name}/{file}" for file in (RUNS_FILE, FUNCTIONS_FILE)}
    workspace.make(name, investigations.study(name, full=True, repeats=REPEATS), kept)


def _sweep(name: str, minutes: int) -> dict[str, Recipe]:
    return {name: Recipe(partial(sweeps.store, name), minutes, False)}


RECIPES = {
    "floor": Recipe(loop.store, 1),
    "old-linux": Recipe(old_linux.store_floor, 1, kernels=(MINIMAL_64, MINIMAL_32)),
    "ladder": Recipe(
        old_linux.store_ladder, 1, False, (MINIMAL_64, MINIMAL_32, FULLER_64, FULLER_32)
    ),
    "paths": Recipe(paths.store, 3, False, (FULLER_64,)),
    "twin": Recipe(twin.store, 3, False),
    "sharing": Recipe(sharing.store_engines, 10),
    "interrupts": Recipe(sharing.store_interrupts, 1, False),
    "old-linux-directory": Recipe(old_linux.store_directory, 1, False, (MINIMAL_64,)),
    "old-linux-tree": Recipe(old_linux.store_tree, 20, False, (FULLER_64,), needs_tree=True),
    "chases": Recipe(chases.store, 1),
    "probes": Recipe(probes.store, 1),
    "evidence": Recipe(evidence.store, 10),
    "hardware": Recipe(engines.store_hardware, 2),
    "sampling": Recipe(sampling.store, 2),
    "replays": Recipe(replays.store, 1, False),
    "survey-quick": Recipe(partial(workloads.store, "quick"), 3, False),
    "survey-full": Recipe(partial(workloads.store, "full"), 8, False),
    "host-faults": Recipe(host_faults.store, 1, False),
    **_sweep("suite", 55),
    **_sweep("suite-cores", 8),
    **_sweep("suite-mitigations", 10),
    **_sweep("tails", 6),
    **_sweep("delivery", 1),
    **_sweep("short-entry", 3),
    **_sweep("vector-cache", 5),
    **_sweep("device", 2),
    **_sweep("virtualization", 3),
    "benchmarks": Recipe(timing.store_benchmarks, 10),
    "design-space": Recipe(partial(sweeps.store, "design-space"), 15),
    "clearing": Recipe(partial(_investigate, "clearing"), 6, False),
    "cores": Recipe(partial(_investigate, "cores"), 15, False),
    "mitigations": Recipe(partial(_investigate, "mitigations"), 25),
    "kernel-time": Recipe(partial(_investigate, "kernel-time"), 5),
    "host": Recipe(host.store, 20),
    "validation": Recipe(engines.store_validation, 20),
    "designs": Recipe(designs.store, 15),
}
DRAWINGS = (
    *(each.exhibits for each in (loop, chases, probes, sampling, replays, old_linux, host)),
    *(each.exhibits for each in (designs, paths, twin, sharing, evidence, suite, host_faults)),
    engines.hardware_exhibits,
    timing.tails,
    timing.benchmarks,
    headlines.exhibits,
    accuracy.exhibits,
)
