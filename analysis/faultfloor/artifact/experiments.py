"""The experiments of docs/figures.md that have no command of their own. Each gives a table."""

import tempfile
from pathlib import Path

import pandas as pd

from faultfloor.calibration.calibrate import calibrate, simulate_probes
from faultfloor.cases import Case, cases
from faultfloor.config.resolve import resolve
from faultfloor.engines.engine import Engine, choose_engine, run_aside
from faultfloor.hardware.measurement import load_measurement
from faultfloor.processes import in_parallel
from faultfloor.results import Result, model_version

FORMAT = 1
# Machine, level, pages, passes of warm-up, and the published cycles (InstLatx64).
CACHE_RINGS = (
    ("haswell", "L1", 4, 2, "4"),
    ("haswell", "L2", 32, 2, "12"),
    ("haswell", "L3", 256, 1, "36 to 43"),
    ("haswell", "memory", 256, 0, "about 210"),
    ("core-duo", "L1", 4, 2, "3"),
    ("core-duo", "L2", 32, 2, "14"),
    ("core-duo", "memory", 256, 0, "about 200"),
)
# On either side of each TLB's reach.
TLB_RINGS = {"haswell": (64, 80, 1024, 1152), "core-duo": (128, 160)}
# The period and the window of each workload.
SAMPLED = {
    "zero-fill": (12_000, 2200),
    "alloc-churn": (20_000, 3000),
    "exec-dynamic": (18_000, 3000),
}
SAMPLING_WARMUP = 5000


def _origin(result: Result) -> dict[str, object]:
    hashes = {key: result.provenance[key] for key in ("model", "kernel_sha256", "config_sha256")}
    version = result.provenance[result.engine]
    return {"format": FORMAT, "engine": result.engine, "version": version, **hashes}


def chases(gem5: Engine) -> pd.DataFrame:
    """Cycles for each load of a ring that fills a cache, or that has one line in each page."""
    rings = [(*ring, 64) for ring in CACHE_RINGS]
    rings += [(name, "TLB", pages, 2, "", 1) for name, each in TLB_RINGS.items() for pages in each]

    def chase(ring: tuple[str, str, int, int, str, int]) -> dict[str, object]:
        machine, level, pages, warmup, published, lines = ring
        sizes = {"pages": pages, "lines": lines, "warmup": warmup, "loads": 4096}
        result = run_aside(gem5, Case(level, "pointer-chase", sizes).config(machine, {}))
        cycles = result.guest["tsc_cycles"] / result.guest["loads"]
        row = {"machine": machine, "level": level, "pages": pages, "cycles": cycles}
        return row | {"published": published} | _origin(result)

    return pd.DataFrame(in_parallel(chase, rings))


def probes(gem5: Engine, measured: Path) -> pd.DataFrame:
    """A host's probes, those of skylake once it is fitted to them, and haswell's on gem5."""
    fitted = calibrate(
        choose_engine("qemu"), resolve("zero-page", "skylake"), load_measurement(measured)
    )
    pairs = {
        each.name: ("fitted", each.target, each.reached)
        for each in fitted.fitted
        if each.name in ("entry", "return")
    }
    pairs |= {name: ("held back", *pair) for name, pair in fitted.held_back.items()}
    haswell = simulate_probes(gem5, resolve("zero-page"))
    table = pd.DataFrame(
        [(name, *row, haswell[name]) for name, row in pairs.items()],
        columns=["probe", "use", "measured", "qemu", "gem5"],
    )
    models = {f"{name}_model": model_version(name) for name in ("gem5", "qemu")}
    return table.assign(format=FORMAT, measurement=measured.name, **models)


def sampling(gem5: Engine) -> pd.DataFrame:
    """Sampled runs beside the whole ones."""

    def pair(workload: str) -> dict[str, object]:
        period, window = SAMPLED[workload]
        sizes = {"period": period, "window": window, "warmup": SAMPLING_WARMUP}
        whole = run_aside(gem5, resolve(workload))
        overrides = {f"sampling.{key}": size for key, size in sizes.items()}
        part = run_aside(gem5, resolve(workload, overrides=overrides))
        assert part.sampled
        low, high = part.sampled.cycles
        figures = {"whole": whole.roi.cycles, "estimate": part.roi.cycles, "low": low, "high": high}
        return {"workload": workload, **sizes, **figures, **_origin(part)}

    return pd.DataFrame(in_parallel(pair, SAMPLED))


def replays() -> pd.DataFrame:
    """Each case that faults, beside a replay of its trace."""

    def pair(case: Case) -> dict[str, object] | None:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "faults.trace"
            original = run_aside(choose_engine("qemu", trace=trace), case.config("haswell", {}))
            if not original.faults.count:
                return None
            config = resolve("replay", overrides={"workload.trace": str(trace)})
            replay = run_aside(choose_engine("qemu"), config)
        row: dict[str, object] = {"case": case.name}
        for prefix, each in (("", original), ("replay_", replay)):
            row[f"{prefix}faults"] = each.faults.count
            row[f"{prefix}floor_percent"] = 100 * each.faults.floor_share
        return row | _origin(original)

    chosen = [case for case in cases() if case.is_workload and case.workload != "replay"]
    return pd.DataFrame([row for row in in_parallel(pair, chosen) if row])
