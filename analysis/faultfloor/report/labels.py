"""Words for the rows of a sweep's table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from faultfloor.errors import BadInputError
from faultfloor.metrics import axes

NAMES = ("workload", "machine", "design")
TITLES = {"speedup": "speed-up", "storage_bits": "added storage (bits for each core)"}


def title_of(column: str) -> str:
    return TITLES.get(column, column)


def text_of(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def describe(row: "pd.Series[Any]", columns: Iterable[str]) -> str:
    words = (
        str(row[name]) if name in (*NAMES, "maker", "key") else f"{name}={text_of(row[name])}"
        for name in columns
        if pd.notna(row[name])
    )
    return ", ".join(words)


def _naming(table: pd.DataFrame) -> list[str]:
    """A sample's number stands for its keys."""
    hidden = axes.sampled_keys(table)
    columns = [*axes.point_axes(table), *axes.present(table, ["maker"])]
    columns = [*axes.present(table, NAMES), *(name for name in columns if name not in NAMES)]
    return [name for name in columns if name not in hidden]


def differing(table: pd.DataFrame) -> list[str]:
    return [name for name in _naming(table) if table[name].nunique(dropna=False) > 1]


def row_labels(table: pd.DataFrame) -> list[str]:
    """For each row, what sets it apart from the others."""
    columns = differing(table) or ["design"]
    is_reference = table["role"] == "reference" if "role" in table else [False] * len(table)
    return [
        ", ".join(filter(None, [describe(row, columns), "reference" * reference]))
        for (_, row), reference in zip(table.iterrows(), is_reference, strict=True)
    ]


def subject(table: pd.DataFrame, title: str) -> str:
    """`title`, and what all the rows have in common."""
    skipped = (*differing(table), "cpu", "cores", "maker")
    common = describe(table.iloc[0], (name for name in _naming(table) if name not in skipped))
    return f"{title}: {common}" if common else title


def check_count(count: int, most: int, what: str) -> None:
    if not 1 <= count <= most:
        raise BadInputError(f"this figure takes 1 to {most} {what}, and was given {count:,}")
