"""A server's tail, and benchmarks that time themselves."""

import tomllib
from pathlib import Path

import pandas as pd

from faultfloor.metrics.means import intervals
from faultfloor.metrics.speedups import speedups
from faultfloor.metrics.tails import PERCENTILES
from faultfloor.outputs import TABLE_FILE
from faultfloor.paths import STUDIES
from faultfloor.provenance import MODEL_VERSIONS
from faultfloor.report.exhibit import Exhibits, formatted, table_of, tabulated
from faultfloor.runner.points import Study
from faultfloor.studies.expansion import load_study
from faultfloor.tables.files import load_sweep
from manual.workspace import Workspace

ENGINES = ("qemu", "gem5")


def tails(results: Path, width: str) -> Exhibits:
    """Each design is paired with the baseline of the same seed, which has the same requests."""
    table = load_sweep(results / "tails").query("`workload.snapshot` == 1")
    is_baseline, cells = table["role"] == "reference", {}
    # The last is the maximum, which is a single request.
    for column, title in list(PERCENTILES.items())[:-1]:
        times = table[column] / 1000
        before = table["seed"].map(times[is_baseline].set_axis(table["seed"][is_baseline]))
        values = times.where(is_baseline, 100 * (times / before - 1))
        means = intervals(table.assign(value=values), "value")
        forms = {"own": "{value:.0f} µs ±{half:.0f}", "change": "{value:+z.1f}% ±{half:.1f}"}
        texts = formatted(means.assign(half=means["high"] - means["value"]), forms)
        cells[title.capitalize()] = texts["own"].where(
            means["role"] == "reference", texts["change"]
        )
    return {"tails": table_of(pd.DataFrame({"Design": means["design"], **cells}), table)}


def store_benchmarks(workspace: Workspace) -> None:
    """The engines are compared on the same single run, with no perturbation."""
    described = tomllib.loads((STUDIES / "benchmarks.toml").read_text()) | {"repeats": 1}
    studies = (load_study(described | {"engine": name}, workspace.engines) for name in ENGINES)
    both = Study([point for study in studies for point in study.points])
    workspace.make("benchmarks", both, {TABLE_FILE: f"benchmarks/{TABLE_FILE}"})


def printed(table: pd.DataFrame) -> pd.DataFrame:
    """For each benchmark, what it printed on each engine, and its speed-up by that figure."""
    plain, gains = table[table["role"] == "reference"], speedups(table)
    scores = plain.pivot(index="workload", columns="engine", values="work.score")
    gains = gains.pivot(index="workload", columns="engine", values="speedup").add_suffix("_gain")
    rows = plain[plain["engine"] == "gem5"].join(scores, on="workload")
    # This host may have other releases of the benchmarks, which says nothing of the stored runs.
    is_stale = table["provenance.model"] != table["engine"].map(MODEL_VERSIONS).astype(str)
    rows = rows.join(gains, on="workload").assign(maker="gem5, qemu", stale=any(is_stale))
    return rows.assign(error=100 * (rows["qemu"] / rows["gem5"] - 1))


def benchmarks(results: Path, width: str) -> Exhibits:
    templates = {"Benchmark": "{workload}", "On gem5": "{gem5:,.5g}", "On QEMU": "{qemu:,.5g}"}
    templates["Difference"] = "{error:+z.1f}%"
    templates |= {"FRED on gem5": "{gem5_gain:.3f}", "FRED on QEMU": "{qemu_gain:.3f}"}
    return {"benchmarks": tabulated(printed(load_sweep(results / "benchmarks")), templates)}
