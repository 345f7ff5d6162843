"""The cache and result folders: whole or absent, and never lost."""

import json
import os
import threading
import time
import warnings
from pathlib import Path

import pandas as pd
import pytest

from faultfloor.build.cache import CONTENTS_FILE, cached
from faultfloor.config.workloads import prepared_names
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.experiments import floor
from faultfloor.experiments.catalog import presets
from faultfloor.experiments.survey import load_survey
from faultfloor.result_folders import result_folder
from faultfloor.results import StaleResultWarning, load_result
from faultfloor.storage import minding_disks
from faultfloor.tables.csv_files import write_csv

STORED = Path(__file__).parents[1] / "results"
SAMPLE = STORED / "floor" / "haswell-baseline"


def test_of_racing_callers_one_builds_and_none_sees_a_part(own_cache):
    builds, seen = [], []

    def make(folder):
        builds.append(folder)
        (folder / "first").touch()
        time.sleep(0.5)
        (folder / "second").touch()

    def ask():
        seen.append(sorted(path.name for path in cached("thing", 1, make).iterdir()))

    threads = [threading.Thread(target=ask) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(builds) == 1
    assert seen == [[CONTENTS_FILE, "first", "second"]] * 4


def test_an_interrupted_build_is_made_again_from_nothing(own_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("thing", 1, interrupted)
    whole = cached("thing", 1, lambda folder: (folder / "whole").touch())
    assert {path.name for path in whole.iterdir()} == {CONTENTS_FILE, "whole"}
    assert cached("thing", 2, lambda folder: None) != whole


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "file").write_text("who"),
        lambda entry: (entry / "file").write_text("WHOLE"),
        lambda entry: (entry / "file").unlink(),
        lambda entry: (entry / CONTENTS_FILE).write_text("{"),
    ],
)
def test_a_damaged_entry_is_made_again_and_a_touched_one_is_not(own_cache, damage):
    entry = cached("thing", 1, lambda folder: (folder / "file").write_text("whole"))
    os.utime(entry / "file", (0, 0))
    assert cached("thing", 1, lambda folder: pytest.fail("it was made again")) == entry
    damage(entry)
    cached("thing", 1, lambda folder: (folder / "file").write_text("anew"))
    assert (entry / "file").read_text() == "anew"


def test_a_guest_whose_own_disk_is_full_is_not_blamed_on_the_hosts(tmp_path):
    said = "the workload exited with status 1: write: No space left on device"
    with pytest.raises(RunFailedError, match=said), minding_disks(tmp_path):
        raise RunFailedError(said)


def test_a_new_run_sets_the_old_result_aside(tmp_path):
    old = (SAMPLE / "result.json").read_text()
    (tmp_path / "result.json").write_text(old)
    (tmp_path / "notes.txt").write_text("mine")
    with result_folder(tmp_path):
        assert not (tmp_path / "result.json").exists()
        with pytest.raises(BadInputError, match="another run"), result_folder(tmp_path):
            pass
    assert (tmp_path / "replaced-1" / "result.json").read_text() == old
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("size", ["quick", "full"])
def test_the_stored_survey_has_every_workload(size):
    table = load_survey(STORED / f"survey-{size}.csv")
    shipped = [*(case.name for case in presets() if case.is_workload), *prepared_names()]
    shipped = [name for name in shipped if (name, size) != ("kbuild-noop", "full")]
    # A stale table may lack a workload that is newer than it.
    known = set(table["workload"]) if table["stale"].all() else shipped
    assert list(table["workload"]) == [name for name in shipped if name in known]


def test_the_stored_results_open_and_warn_exactly_if_they_are_stale():
    with warnings.catch_warnings(record=True, action="always") as warned:
        results = [load_result(path) for path in STORED.rglob("result.json")]
    assert {result.engine for result in results} == {"gem5", "qemu"}
    assert len(warned) == sum(result.stale for result in results)


def test_a_result_of_another_model_is_stale_wherever_it_goes(tmp_path):
    for path in (STORED / "floor").glob("*/result.json"):
        fields = json.loads(path.read_text())
        fields["provenance"]["inputs"] = "model:qemu=0"
        (tmp_path / path.parent.name).mkdir()
        (tmp_path / path.parent.name / "result.json").write_text(json.dumps(fields))
    with pytest.warns(StaleResultWarning):
        results = floor.load_results(tmp_path)
    table = floor.floor_table(results)
    assert table["stale"].all()
    assert "STALE" in floor.floor_figure(table).get_suptitle()
    assert "STALE" in floor.breakdown_figure(floor.breakdown_table(results)).get_suptitle()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "has schema 2"),
        (lambda text: text.replace('"roi"', '"region"'), "roi"),
    ],
)
def test_a_damaged_result_is_named(tmp_path, damage, words):
    (tmp_path / "result.json").write_text(damage((SAMPLE / "result.json").read_text()))
    with pytest.raises(BadInputError, match=words):
        load_result(tmp_path)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(
        pd.DataFrame({"machine": ["=1+1", "plain"], "error": [-1.0, 2.0]}), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text() == "machine,error\n'=1+1,-1.00\nplain,2.00\n"
