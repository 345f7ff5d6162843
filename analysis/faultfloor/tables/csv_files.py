"""The one reader and writer of stored tables. A table reads the same after a spreadsheet's save."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from faultfloor.arguments import PathName
from faultfloor.config.text import decoded
from faultfloor.errors import BadInputError
from faultfloor.provenance import Staleness, joined
from faultfloor.results import Result
from faultfloor.storage import written_atomically

FORMAT = 1
MAX_MIB = 64
# A spreadsheet would take such a name for a formula. An apostrophe in front prevents that.
FORMULA = r"'*[=+\-@\t\r]"
SEPARATORS = ",;\t"
# The headings are looked for in this many lines, since a title may stand above them.
TOP_LINES = 20
FRACTION = r"[-+]?\d+{}\d+(?:[eE][-+]?\d+)?"
GROUPED = r"[-+]?[1-9]\d{0,2}[,.]\d{3}"
MODELS = ("model", "gem5_model", "qemu_model")
HASHES = ("model", "kernel_sha256", "config_sha256")
# Text in whichever table has them, even where they look like numbers.
PROVENANCE = {*MODELS, *HASHES, "inputs", "division", "caveats", "version", "kernel", "job_sha256"}
PROVENANCE |= {"jackknife", "set", "arguments", "folder", "own_kernel", "point", "run"}


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table. Any other is kept: as numbers if it has nothing else."""

    what: str
    texts: tuple[str, ...]
    numbers: tuple[str, ...]
    may_be_empty: Collection[str] = ()
    other_numbers: str = ""
    """A pattern for the names of further columns, which must be numbers if they are there."""
    patterns: Mapping[str, str] = field(default_factory=dict)
    is_versioned: bool = True
    """If not, a table without the column `format` is of the first format."""
    max_mib: int = MAX_MIB
    needs_rows: bool = True


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    table, expression = table.copy(), re.compile(pattern)
    for place in range(table.shape[1]):
        if not is_numeric_dtype(column := table.iloc[:, place]):
            texts = (cell for cell in column.unique() if isinstance(cell, str))
            changes = {t: expression.sub(replacement, t) for t in texts if expression.search(t)}
            if changes:
                changed = column.astype(object).map(changes)
                table.isetitem(place, changed.where(changed.notna(), column).to_numpy())
    return table.rename(columns=lambda name: expression.sub(replacement, str(name)))


def write_csv(table: pd.DataFrame, path: Path, float_format: str = "%.2f") -> None:
    """A name that ends in `.gz` is compressed."""
    guarded = _replace_in_text(table, f"^(?={FORMULA})", "'")
    data = guarded.to_csv(index=False, float_format=float_format).encode(errors="replace")
    with written_atomically(path) as partial:
        partial.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def _fields(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _cells(path: Path, known: Collection[str], max_mib: int) -> tuple[pd.DataFrame, str]:
    """As text, under their rows' numbers in a spreadsheet, and the separator between them."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
        data = b"".join(iter(lambda: stream.read(1 << 20) * (stream.tell() <= max_mib << 20), b""))
        if stream.tell() > max_mib << 20:
            raise BadInputError(f"{path} is larger than the limit of {max_mib:,} MiB")
    text = decoded(data)
    lines = text[: 1 << 20].split("\n")[: TOP_LINES if known else 1]
    headings = {
        (n, sign): _fields(line, sign) for n, line in enumerate(lines) for sign in SEPARATORS
    }
    top, separator = max(
        headings, key=lambda at: (len(set(known) & set(headings[at])), -at[0], len(headings[at]))
    )
    table = pd.read_csv(
        io.StringIO(text.split("\n", top)[-1]),
        sep=separator,
        dtype=str,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    if not isinstance(table.index, pd.RangeIndex):
        raise ValueError("its rows have more cells than it has headings")
    table.index += top + 2
    last = _fields(text.rpartition("\n")[2], separator)
    if any(last) and len(last) < table.shape[1]:
        raise ValueError(f"row {table.index[-1]} has only {len(last)} cells: it is cut short")
    unnamed = [name for name in table.filter(regex="^Unnamed: ") if not table[name].count()]
    table = table.drop(columns=unnamed).dropna(how="all")
    return _replace_in_text(table, f"^'(?={FORMULA})| +$", ""), separator


@contextmanager
def _blaming(path: Path, verdict: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise BadInputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    except (ValueError, csv.Error) as error:
        raise BadInputError(f"{path} {verdict}: {str(error).strip()}") from error


def read_csv(path: Path, max_mib: int = 1024) -> pd.DataFrame:
    """The cells that `write_csv` was given, as text. Only an empty one is NaN."""
    return _cells(Path(path), (), max_mib)[0].reset_index(drop=True)


def _refuse(table: pd.DataFrame, name: str, wrong: "pd.Series[bool]", why: str = "") -> None:
    if wrong.any():
        row, cell = next(iter(table[name][wrong].items()))
        found = f"no {name}" if pd.isna(cell) else f"{name} {cell!r}"
        raise ValueError(f"row {row} has {found}{why}")


def _has_decimal_commas(cells: pd.DataFrame, separator: str) -> bool:
    """Refuses numbers in which a sign might as well stand between thousands."""
    texts = pd.Series(pd.unique(cells.to_numpy().ravel())).dropna().astype(str)
    commas, points = (texts[texts.str.fullmatch(FRACTION.format(s))] for s in (",", r"\."))
    advice = "Save it without separators between thousands."
    if len(commas) and len(points):
        raise ValueError(f"it has both {commas.iloc[0]} and {points.iloc[0]}. {advice}")
    unsure = commas if len(commas) or separator == "," else points
    if len(unsure) and unsure.str.fullmatch(GROUPED).all():
        raise ValueError(f"{unsure.iloc[0]} may be a fraction or a whole number. {advice}")
    return bool(len(commas))


def _with_numbers(table: pd.DataFrame, schema: Schema, separator: str) -> pd.DataFrame:
    known = {*schema.texts, *PROVENANCE}
    texts = [name for name in map(str, table) if name in known or name.startswith("provenance.")]
    cells = table.drop(columns=texts)
    ours = [n for n in cells if n in schema.numbers or re.fullmatch(schema.other_numbers, str(n))]
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    is_plain = separator == "," and numbers[ours].count().equals(cells[ours].count())
    if not is_plain and _has_decimal_commas(cells[ours], separator):
        cells = cells.replace(f"^({FRACTION.format('),(')})$", r"\1.\2", regex=True)
        numbers = cells.apply(pd.to_numeric, errors="coerce")
    for name in map(str, cells):
        others = ~np.isfinite(numbers[name]) & cells[name].notna()
        if name in ours:
            _refuse(table, name, others, ", which is no plain number")
        table[name] = cells[name] if others.any() else numbers[name]
    return table.fillna(dict.fromkeys(texts, ""))


def _check_format(path: Path, table: pd.DataFrame, schema: Schema) -> None:
    if "format" in table:
        versions = pd.to_numeric(table["format"], errors="coerce")
        if versions.max() > FORMAT:
            raise BadInputError(
                f"{path} has format {versions.max():g}; this release reads format {FORMAT}"
            )
    elif schema.is_versioned:
        raise ValueError("it has no column format")


def _without_totals(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """A row of totals or of notes has one label at most, where a run's has several names."""
    needed = [name for name in schema.texts if name not in schema.may_be_empty]
    gapped = table[table.filter(needed).isna().any(axis=1)].filter(schema.texts)
    labels = gapped.replace(r"^[-+.,\d]+$", None, regex=True).count(axis=1)
    return table.drop(labels.index[labels < 2])


def load_table(path: PathName, schema: Schema) -> pd.DataFrame:
    """Checked, and with its numbers as numbers. A row of totals or of notes is left out."""
    path, columns = Path(path), (*schema.texts, *schema.numbers)
    with _blaming(path, f"is damaged, or is not {schema.what}"):
        table, separator = _cells(path, columns, schema.max_mib)
        table = _without_totals(table, schema)
        _check_format(path, table, schema)
        if absent := [name for name in columns if name not in table]:
            raise ValueError(f"it has no column {absent[0]}")
        if table.empty:
            if schema.needs_rows:
                raise ValueError("it has no rows")
            return table
        for name in columns:
            if name not in schema.may_be_empty:
                _refuse(table, name, table[name].isna(), ": it is cut short, or a cell was emptied")
        for name, pattern in schema.patterns.items():
            if name in table:
                _refuse(table, name, ~table[name].fillna("").str.fullmatch(pattern))
        return _with_numbers(table, schema, separator).reset_index(drop=True).copy()


def report_file(path: PathName, name: str) -> Path:
    """A report may be given by its folder."""
    return Path(path, name) if Path(path).is_dir() else Path(path)


def with_staleness(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `stale`, by each row's inputs. A row without any is stale, unless it has no result."""
    staleness = Staleness()
    inputs = table["inputs"] if "inputs" in table else pd.Series("", table.index)
    is_stale = inputs.map(lambda text: bool(staleness.causes(text))).astype(bool)
    return table.assign(stale=is_stale & (table.get("status", "done") == "done"))


def origin(result: Result, *others: Result) -> dict[str, str]:
    """The columns that say how a row was made: from `result`, and perhaps from `others` too."""
    return {
        "engine": result.engine,
        "version": result.provenance[result.engine],
        **{key: result.provenance[key] for key in HASHES},
        "inputs": joined(*(each.inputs for each in (result, *others))),
    }
