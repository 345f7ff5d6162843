"""The tables and figures of docs/figures.md, from the stored results."""

from pathlib import Path

import pandas as pd

from faultfloor.artifact.exhibit import Exhibits, Table, formatted
from faultfloor.artifact.experiments import FORMAT
from faultfloor.cases import KERNELS
from faultfloor.errors import BadInputError
from faultfloor.hardware.probes import FIGURES
from faultfloor.report import floor, plots
from faultfloor.report.paper import Chart
from faultfloor.report.workloads import load_survey
from faultfloor.results import model_version

BOTH = "gem5, qemu"


def _stored(path: Path) -> pd.DataFrame:
    """With `stale`, by whichever columns name a model."""
    texts = dict.fromkeys(("model", "gem5_model", "qemu_model", "published"), str)
    try:
        rows = pd.read_csv(path, dtype=texts).dropna(how="all")
    except (OSError, ValueError) as error:
        raise BadInputError(f"{path}: {getattr(error, 'strerror', 'it is damaged')}") from error
    if "format" in rows and set(rows["format"]) != {FORMAT}:
        raise BadInputError(f"{path}: this release reads format {FORMAT} of such a table")
    if "model" in rows:
        return rows.assign(stale=rows["model"] != rows["engine"].map(model_version))
    differ = [rows[f"{name}_model"] != model_version(name) for name in ("gem5", "qemu")]
    return rows.assign(stale=differ[0] | differ[1])


def _table(rows: pd.DataFrame, maker: str, templates: dict[str, str]) -> Table:
    return Table(formatted(rows, templates), maker, bool(rows["stale"].any()))


def the_floor(results: Path, width: str) -> Exhibits:
    runs = floor.load_results(results / "floor")
    gem5, parts = floor.floor_table(runs), floor.breakdown_table(runs)
    qemu = floor.floor_table(floor.load_results(results / "floor-qemu"))
    both = gem5.assign(qemu=qemu["simulated"], stale=gem5["stale"] | qemu["stale"])
    templates = {"Machine": "{machine}", "Figure": "{figure}", "Basis": "{basis}"}
    templates |= {"Published": "{published:g}", "gem5": "{simulated:.1f}", "QEMU": "{qemu:.1f}"}
    return {
        "floor": _table(both, BOTH, templates | {"Stock microcode": "{stock:.1f}"}),
        "floor-share": Chart(plots.floor_figure(gem5, width), gem5),
        "floor-parts": Chart(plots.breakdown_figure(parts, width), parts),
    }


def chases(results: Path, width: str) -> Exhibits:
    rows = _stored(results / "chases.csv")
    caches = {"Level": "{level}", "Cycles": "{cycles:.1f}", "Published": "{published}"}
    tlbs = {"Pages": "{pages}", "Cycles": "{cycles:.1f}"}
    is_tlb = rows["level"] == "TLB"
    return {
        "caches": _table(rows[~is_tlb], "gem5", {"Machine": "{machine}"} | caches),
        "tlbs": _table(rows[is_tlb], "gem5", {"Machine": "{machine}"} | tlbs),
    }


def probes(results: Path, width: str) -> Exhibits:
    rows = _stored(results / "probes.csv")
    rows = rows.assign(title=rows["probe"].map(FIGURES), error=rows["qemu"] / rows["measured"] - 1)
    templates = {"Probe": "{title}", "Use": "{use}", "Measured": "{measured:,.0f}"}
    templates |= {"Fitted machine": "{qemu:,.0f}", "Error": "{error:+z.0%}"}
    return {"probes": _table(rows, BOTH, templates | {"haswell": "{gem5:,.0f}"})}


def workloads(results: Path, width: str) -> Exhibits:
    quick, full = (load_survey(results / f"survey-{size}.csv") for size in ("quick", "full"))
    rows = quick.merge(full, on="workload", suffixes=("", "_full"))
    rows = rows.assign(
        millions=rows["instructions"] / 1e6,
        millions_full=rows["instructions_full"] / 1e6,
        stale=rows["stale"] | rows["stale_full"],
    )
    templates = {
        "Case": "{workload}",
        "Quick: instructions": "{millions:.2f}",
        "Quick: faults": "{faults:,}",
        "Quick: floor share": "{floor_percent:.1f}",
        "Full: instructions": "{millions_full:,.0f}",
        "Full: faults": "{faults_full:,}",
        "Full: floor share": "{floor_percent_full:.1f}",
        "Full: system share": "{system_percent_full:.1f}",
    }
    return {
        "workloads": _table(rows, "qemu", templates),
        "workload-shares": Chart(plots.workloads_figure(full, width), full),
    }


def validation(results: Path, width: str) -> Exhibits:
    parts = ("haswell", "sampled", "others")
    found = pd.concat(_stored(results / f"validation-{part}.csv") for part in parts)
    is_kernel = found["case"].isin([case.name for case in KERNELS])
    names = {"cycles": "cycles", "faults": "faults", "floor share (%)": "share"}
    wide = found[~is_kernel & found["figure"].isin(list(names))].replace({"figure": names})
    wide = wide.pivot(
        index=["machine", "case"], columns="figure", values=["gem5", "qemu", "error_percent"]
    )
    wide.columns = wide.columns.map("{0[1]}_{0[0]}".format)
    rows = wide.reset_index().sort_values(
        "machine", key=lambda machines: machines != "haswell", kind="stable"
    )
    templates = {
        "Machine": "{machine}",
        "Case": "{case}",
        "Faults, gem5 / QEMU": "{faults_gem5:,.0f} / {faults_qemu:,.0f}",
        "Cycles on gem5": "{cycles_gem5:,.0f}",
        "QEMU's error": "{cycles_error_percent:+z.1f}%",
        "Floor share on gem5 (%)": "{share_gem5:.1f}",
        "QEMU's relative error": "{share_error_percent:+z.1f}%",
    }
    return {"validation": _table(rows.assign(stale=bool(found["stale"].any())), BOTH, templates)}


def sampling(results: Path, width: str) -> Exhibits:
    templates = {"Workload": "{workload}", "Period": "{period:,}", "Window": "{window:,}"}
    templates |= {"Whole run": "{whole:,}", "Estimate": "{estimate:,}"}
    templates |= {"95% interval": "{low:,} to {high:,}"}
    return {"sampling": _table(_stored(results / "sampling.csv"), "gem5", templates)}


def replays(results: Path, width: str) -> Exhibits:
    rows = _stored(results / "replays.csv")
    rows["error"] = rows["replay_floor_percent"] / rows["floor_percent"] - 1
    templates = {"Case": "{case}", "Faults": "{faults:,}", "In the replay": "{replay_faults:,}"}
    templates["Relative error of its floor share"] = "{error:+z.1%}"
    return {"replays": _table(rows, "qemu", templates)}


def host(results: Path, width: str) -> Exhibits:
    templates = {"What": "{what}", "Measured": "{value:.3g}", "Limit": "{limit:.3g}"}
    templates |= {"Verdict": "{verdict}", "Detail": "{detail}"}
    return {"host": _table(_stored(results / "host-cost.csv"), BOTH, templates)}


DRAWINGS = (the_floor, chases, probes, workloads, validation, sampling, replays, host)
