"""The table that `survey` writes, beside the one published share of a real workload."""

from pathlib import Path

import pandas as pd

from faultfloor.errors import BadInputError
from faultfloor.results import Result, model_version
from faultfloor.sweep.runs import finished_runs, is_sweep

NAMES = ("workload", "machine", "design")
FAULT_KINDS = ("zero page", "zero-fill", "copy-on-write", "file read", "file write", "signal")
# Linus Torvalds, Google+, 30 April 2014: `make` in a built allmodconfig tree, on Haswell.
PUBLISHED_PERCENT = {("kbuild-noop", "haswell"): 5.0}


def with_published(table: pd.DataFrame) -> pd.DataFrame:
    runs = zip(table["workload"], table["machine"], strict=True)
    return table.assign(
        published_percent=[PUBLISHED_PERCENT.get(run, float("nan")) for run in runs]
    )


def shares_of(result: Result) -> dict[str, float]:
    return {
        "instructions": result.roi.instructions,
        "cycles": result.roi.cycles,
        "faults": result.faults.count,
        "guest_faults": result.guest["minor_faults"],
        "floor_percent": 100 * result.faults.floor_share,
        "system_percent": 100 * result.system_share,
    }


def _of_sweep(folder: Path | str) -> pd.DataFrame:
    """A sweep records no trace, so the kinds of fault are empty."""
    runs = finished_runs(folder)
    names = pd.DataFrame({n: [getattr(run, n) for run in runs] for n in NAMES})
    table = pd.DataFrame([shares_of(run.result) for run in runs]).assign(
        **dict.fromkeys(FAULT_KINDS, float("nan")),
        size="study's",
        engine=[run.result.maker for run in runs],
        stale=[run.result.stale for run in runs],
    )
    table = with_published(names.join(table))
    table.loc[table["design"] != "baseline", "published_percent"] = float("nan")
    differing = [name for name in NAMES if name == "workload" or names[name].nunique() > 1]
    return table.assign(workload=names[differing].agg(", ".join, axis=1))


def load_survey(path: Path | str) -> pd.DataFrame:
    """Also takes a sweep's folder."""
    if is_sweep(path):
        return _of_sweep(path)
    try:
        table = with_published(pd.read_csv(path, dtype={"model": str}))
        return table.assign(stale=table["model"] != table["engine"].map(model_version))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError) as error:
        raise BadInputError(f"{path} is not a table that `survey` wrote") from error
