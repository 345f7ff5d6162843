"""A table whose cells are formatted for a reader, with the engine that made it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from faultfloor.report.paper import Chart
from faultfloor.report.tables import markdown_table, save_table
from faultfloor.storage import write_atomically


@dataclass(frozen=True)
class Table:
    """`cells` are as they are shown. Their source is named below them."""

    cells: pd.DataFrame
    maker: str = ""
    stale: bool = False

    def _noted(self) -> tuple[pd.DataFrame, dict[str, str]]:
        notes: dict[str, str | bool] = (
            {"maker": self.maker, "stale": self.stale} if self.maker else {}
        )
        return self.cells.assign(**notes), {str(name): str(name) for name in self.cells.columns}

    def markdown(self) -> str:
        return markdown_table(*self._noted())

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def save(self, stem: Path) -> None:
        """As Markdown, LaTeX and CSV."""
        rows, columns = self._noted()
        save_table(rows, stem, columns)
        write_atomically(Path(f"{stem}.md"), self.markdown())


Exhibits = dict[str, Table | Chart]


def formatted(rows: pd.DataFrame, templates: Mapping[Any, str]) -> pd.DataFrame:
    """A column for each heading, made of its template. A cell that lacks a value is empty."""

    def cell(template: str, row: Mapping[str, object]) -> str:
        needed = re.findall(r"\{(\w+)", template)
        return "" if pd.Series([row[n] for n in needed]).isna().any() else template.format_map(row)

    records = [{str(name): value for name, value in row.items()} for row in rows.to_dict("records")]
    return pd.DataFrame(
        {heading: [cell(text, row) for row in records] for heading, text in templates.items()}
    )


def table_of(cells: pd.DataFrame, runs: pd.DataFrame) -> Table:
    """`runs` are those that the cells come from."""
    makers = runs[[name for name in ("maker", "screened_maker") if name in runs]].to_numpy()
    return Table(cells, ", ".join(sorted(set(map(str, makers.flat)))), bool(runs["stale"].any()))


def tabulated(runs: pd.DataFrame, templates: Mapping[str, str]) -> Table:
    return table_of(formatted(runs, templates), runs)
