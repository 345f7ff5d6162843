"""Tables as files."""

from pathlib import Path

import pandas as pd

from faultfloor.storage import write_atomically

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    """A spreadsheet would take such a name for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_atomically(path, table.map(_as_text).to_csv(index=False, float_format="%.2f"))
