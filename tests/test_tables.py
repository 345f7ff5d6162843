"""Every stored table reads the same after a spreadsheet has saved it, or says what is wrong."""

import csv
import io
import random
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from faultfloor import api
from faultfloor.config.text import decoded
from faultfloor.errors import BadInputError
from faultfloor.experiments import findings
from faultfloor.paths import RESULTS
from faultfloor.tables.csv_files import Schema, load_table
from manual import chases, host, probes, replays, sampling

pytestmark = pytest.mark.filterwarnings("ignore::faultfloor.results.StaleResultWarning")

SAVED = Path(__file__).parent / "tables"
SMALL = Schema("a small table", ("name", "engine"), ("cycles", "share"))


def by(schema):
    return lambda path: load_table(path, schema)


READERS = {
    SAVED / "results-decimal-comma.csv": api.load_sweep,
    RESULTS / "designs.csv": api.load_comparison,
    RESULTS / "survey-full.csv": api.load_survey,
    RESULTS / "validation-others.csv": api.load_validation,
    RESULTS / "clearing/runs.csv": by(findings.RUNS),
    **{RESULTS / m.TABLE_FILE: by(m.SCHEMA) for m in (chases, host, probes, replays, sampling)},
}


def test_the_files_that_the_first_release_misread_give_their_numbers():
    sweep = api.load_sweep(SAVED / "results-decimal-comma.csv").iloc[0]
    assert (sweep["faults.entry_cycles"], sweep["faults.floor_share"]) == (714.021, 0.62653231)
    runs = load_table(SAVED / "runs-decimal-comma.csv", findings.RUNS)
    assert (len(runs), runs["entry_cycles"][0]) == (18, 724.5763889)
    designs = api.load_comparison(SAVED / "designs-extra-column.csv")
    assert designs["cycles"][0] == 1751773 and api.summary_table(designs).notna().all(axis=None)
    survey = api.load_survey(SAVED / "survey-quick-total-row.csv")
    assert (len(survey), survey["faults"].sum()) == (19, 6323)
    assert api.load_validation(SAVED / "validation-others-semicolons.csv")["gem5"][0] == 3404


def as_saved(rows, chance):
    """With a random choice of what spreadsheets and their users do."""
    separator = chance.choice(",;\t")
    if chance.random() < 0.5:
        rows = [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    if chance.random() < 0.5:
        notes = ["my notes, v.2", *(chance.choice(["", "=A1", "3", "größer"]) for _ in rows[1:])]
        rows = [[*row, note, ""] for row, note in zip(rows, notes, strict=True)]
    empty = [""] * len(rows[0])
    if chance.random() < 0.5:
        rows = [*rows, empty, ["Summe", *("12" * cell.isdigit() for cell in rows[1][1:])]]
    if chance.random() < 0.5:
        rows = [["Results of May", *empty[1:]], empty, *rows[:2], empty, *rows[2:]]
    text = io.StringIO()
    quoting = chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    ending = chance.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(rows)
    return text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


@pytest.mark.parametrize("path", READERS, ids=lambda path: path.stem)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, path):
    text, chance = path.read_text(), random.Random(13)
    if path.parent == SAVED:
        text = text.replace(",", ".").replace(";", ",")
    (tmp_path / "t.csv").write_text(text)
    clean = READERS[path](tmp_path / "t.csv")
    for _ in range(8):
        (tmp_path / "t.csv").write_bytes(as_saved(list(csv.reader(io.StringIO(text))), chance))
        found = READERS[path](tmp_path / "t.csv").drop(columns="my notes, v.2", errors="ignore")
        pd.testing.assert_frame_equal(found, clean)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("1;a;qemu;1.234;0,5", "both 0,5 and 1.234"),
        ('1,a,qemu,"1,234",0.5', "both 1,234 and 0.5"),
        ("1;a;qemu;12,345;1", "12,345 may be a fraction or a whole number"),
        ("1;a;qemu;12.345;1", "12.345 may be a fraction or a whole number"),
        ("1;a;qemu;1 234;1", "row 2 has cycles '1 234'"),
        ("1;a;qemu;1;1\n\n1;b;qemu;2;5%", "row 4 has share '5%'"),
        ("1;a;qemu;inf;1", "row 2 has cycles 'inf'"),
        ("1;a;qemu;;1", "row 2 has no cycles"),
        ("1;a;qemu;1;1\n1;b", "row 3 has only 2 cells"),
        ("2;a;qemu;1;1", "has format 2; this release reads format 1"),
        ("", "it has no rows"),
    ],
)
def test_what_could_be_misread_is_refused_by_its_cause(tmp_path, rows, words):
    heading = ("," if '"' in rows else ";").join(["format", "name", "engine", "cycles", "share"])
    (tmp_path / "t.csv").write_text(f"{heading}\n{rows}")
    with pytest.raises(BadInputError, match=re.escape(words)):
        load_table(tmp_path / "t.csv", SMALL)


def test_a_table_past_its_limit_is_refused(tmp_path):
    shutil.copy(RESULTS / "design-space/results.csv.gz", tmp_path)
    with pytest.raises(BadInputError, match="limit of 1 MiB"):
        load_table(tmp_path / "results.csv.gz", Schema("any", (), (), max_mib=1))


def test_text_comes_back_from_each_encoding_that_editors_use():
    chance = random.Random(2)
    for _ in range(200):
        note = "".join(chance.choices("abc de=1µ€éßü“”\N{EN DASH}°", k=chance.randrange(40)))
        text = f'# {note}\nkey = "value"\n'
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert decoded(text.replace("\n", "\r\n").encode(encoding)) == text
        assert decoded(text.encode("cp1252")).endswith('\nkey = "value"\n')
