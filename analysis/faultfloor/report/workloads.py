"""The table that `survey` writes, beside the one published share of a real workload."""

from pathlib import Path

import pandas as pd

from faultfloor.errors import BadInputError
from faultfloor.results import model_version

FAULT_KINDS = ("zero page", "zero-fill", "copy-on-write", "file read", "file write", "signal")
# Linus Torvalds, Google+, 30 April 2014: `make` in a built allmodconfig tree, on Haswell.
PUBLISHED_PERCENT = {("kbuild-noop", "haswell"): 5.0}


def with_published(table: pd.DataFrame) -> pd.DataFrame:
    runs = zip(table["workload"], table["machine"], strict=True)
    return table.assign(
        published_percent=[PUBLISHED_PERCENT.get(run, float("nan")) for run in runs]
    )


def load_survey(path: Path | str) -> pd.DataFrame:
    try:
        table = with_published(pd.read_csv(path, dtype={"model": str}))
        return table.assign(stale=table["model"] != table["engine"].map(model_version))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError) as error:
        raise BadInputError(f"{path} is not a table that `survey` wrote") from error
