"""Fills a page's tables, and the numbers that its sentences take from them."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from faultfloor.errors import BadInputError, unknown
from faultfloor.report.exhibit import Exhibits, Table, formatted, table_of
from faultfloor.report.tables import shown_cells

MARK = re.compile(r"(<!-- value: ([\w-]+)\[(.+?)\] -->).*?(<!-- end -->)")
PLACE = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
BOTH = "gem5, qemu"
DAGGER = "†"
FOOTNOTE = (
    f"\n{DAGGER} This value is from a stale result: the model has changed since that result was "
    "simulated.\n"
)


def stored_table(rows: pd.DataFrame, maker: str, templates: Mapping[str, str]) -> Table:
    return Table(formatted(rows, templates), maker, bool(rows["stale"].any()))


def facts(values: Mapping[str, object], runs: pd.DataFrame) -> Table:
    """Values for sentences, by their names."""
    return table_of(pd.DataFrame(values.items(), columns=["What", "Value"]).astype(str), runs)


def mean_and_worst(percents: "pd.Series[float]") -> str:
    sizes = percents.abs()
    return f"{sizes.mean():.0f}% on average, {sizes.max():,.0f}% at worst"


def with_tables(page: Path, exhibits: Exhibits) -> str:
    """The page's text, with each marked place filled by its table."""

    def fill(place: re.Match[str]) -> str:
        if not isinstance(table := exhibits.get(place[2]), Table):
            raise BadInputError(f"{page} has a place for the table {place[2]}, which nothing makes")
        return place[1] + table.markdown() + place[3]

    return PLACE.sub(fill, page.read_text(encoding="utf-8"))


def _cells_by_name(table: Table) -> dict[str, list[str]]:
    """A cell's name is the first cells of its row, and then its heading if there are several."""
    headings, *rows = shown_cells(table.cells)
    found = defaultdict(list)
    for row in rows:
        if len(row) == 2:
            found[row[0]].append(row[1])
        for place, heading in enumerate(headings):
            for length in range(1, place + 1):
                found[", ".join([*row[:length], heading])].append(row[place])
    return found


def with_values(text: str, exhibits: Exhibits, page: Path) -> str:
    """`text` with each mark filled. A stale value gets a dagger, and its page a footnote."""

    def fill(mark: re.Match[str]) -> str:
        start, name, cell, end = mark.groups()
        if not isinstance(table := exhibits.get(name), Table):
            raise BadInputError(f"{page} takes a value from the table {name}, which nothing makes")
        cells = _cells_by_name(table)
        if cell not in cells:
            raise BadInputError(f"{page}, in the table {name}: {unknown('cell', cell, cells)}")
        if len(cells[cell]) > 1:
            raise BadInputError(f"{page}: the table {name} has several cells named '{cell}'")
        return start + cells[cell][0] + (DAGGER if table.stale else "") + end

    text = MARK.sub(fill, text.removesuffix(FOOTNOTE))
    return text + FOOTNOTE if f"{DAGGER}<!-- end -->" in text else text


def filled(page: Path, exhibits: Exhibits) -> str:
    """The page's text, with its tables and its values as `exhibits` have them."""
    return with_values(with_tables(page, exhibits), exhibits, page)
