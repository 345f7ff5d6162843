"""Sweeps that finish, fail, are killed, run out of room, and share a folder."""

import json
import random
import shutil
import subprocess
import time

import pytest
from pytest import approx

from faultfloor import api
from faultfloor.errors import BadInputError

from support import COMMAND, GUESTS, faultfloor, on_a_small_disk, refused
from sweep_support import ASSIST, SMALL, finished, swept, write_study


@pytest.fixture
def unbroken(shared_folder):
    return swept(shared_folder, "small", SMALL)


@pytest.fixture
def copied(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "out")


def sweep(out, text=SMALL, *flags):
    return faultfloor("sweep", write_study(out.parent, text), "--out", out, *flags)


def start(out):
    command = [*COMMAND, "sweep", out.parent / "study.toml", "--out", out, "--jobs=2"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def same_table(out, unbroken):
    return (out / "results.csv").read_bytes() == (unbroken / "results.csv").read_bytes()


def test_a_point_is_what_run_gives(unbroken, simulate):
    table = api.load_sweep(unbroken).set_index(ASSIST)
    assert list(table["status"]) == ["done"] * 4 and set(table["maker"]) == {"qemu"}
    assert table["roi.cycles"][200] == simulate(overrides={ASSIST: 200}, engine="qemu").roi.cycles
    assert table["faults.entry_cycles"].diff().dropna().to_numpy() == approx(100, abs=0.5)


def test_a_rerun_does_only_what_is_new(copied):
    before = finished(copied)
    done = sweep(copied, SMALL.replace("300]", "400]"))
    assert done.returncode == 0 and "[1/1, 0 failed" in done.stderr
    assert before.items() < finished(copied).items() and len(finished(copied)) == 5
    assert list(api.load_sweep(copied)[ASSIST]) == [0, 100, 200, 400]


def test_a_changed_machine_file_makes_its_points_new(tmp_path):
    text = 'workloads = ["zero-page"]\nengine = "qemu"\nmachines = ["own.toml"]'
    entries = []
    for cycles in (0, 50):
        (tmp_path / "own.toml").write_text(f'extends = "haswell"\n{ASSIST} = {cycles}')
        table = api.run_sweep(write_study(tmp_path, text), tmp_path / "out")
        entries += list(table["faults.entry_cycles"])
    assert entries[1] - entries[0] == approx(50, abs=0.5)


def test_repriced_points_are_within_two_percent_of_simulated_ones(unbroken, tmp_path):
    table = api.run_sweep(write_study(tmp_path, f"{SMALL}reprice = true"), tmp_path / "out")
    assert len(finished(tmp_path / "out")) == 1 and set(table["maker"]) == {"qemu (re-priced)"}
    simulated = api.load_sweep(unbroken)["roi.cycles"]
    assert list(table["roi.cycles"]) == approx(list(simulated), rel=0.02)


def test_a_failed_point_keeps_its_cause_and_stops_no_other(tmp_path):
    text = f'workloads = ["{GUESTS}/misbehave"]\nengine = "qemu"\ngrid.workload.mode = [1, 0]'
    out = tmp_path / "out"
    assert sweep(out, text, "--jobs=1").returncode == 1
    failed, good = api.load_sweep(out).to_dict("records")
    assert (failed["status"], good["status"]) == ("failed", "done") and "7" in failed["cause"]
    assert failed["cause"][:20] in (out / "points" / failed["run"] / "log.txt").read_text()
    status = faultfloor("status", out, "--json")
    assert status.returncode == 1
    assert json.loads(status.stdout)["status"] == {"failed": 1, "done": 1}
    assert "[1/1, 1 failed" in sweep(out, text).stderr


def test_damaged_results_are_named_and_run_again(copied, unbroken):
    folders = sorted(path.parent for path in copied.glob("points/*/result.json"))
    files = [f / name for f, name in zip(folders, ("result.json", "point.json"), strict=False)]
    # The first stays valid JSON.
    files[0].write_text(files[0].read_text().replace('"count": 100', '"count": 101'))
    files[1].write_bytes(files[1].read_bytes()[:20])
    assert list(api.load_sweep(copied)["status"]).count("damaged") == 2
    done = sweep(copied)
    assert all(f"{file} is damaged" in done.stderr for file in files) and "[2/2" in done.stderr
    assert same_table(copied, unbroken)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in range(1, 9))]
)
def test_a_sweep_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path, unbroken, seed):
    chance, out, seen = random.Random(seed), tmp_path / "out", {}
    write_study(tmp_path)
    # Each kill comes some time after a file of another kind has appeared.
    for sign in ("results.csv", "points/*/engine/*", "points/*/result.json", "points/*/point.json"):
        with start(out) as child:
            before = len(list(out.glob(sign)))
            while len(list(out.glob(sign))) <= before and child.poll() is None:
                time.sleep(0.002)
            time.sleep(chance.choice([0, chance.uniform(0, 0.3)]))
            child.kill()
        assert seen.items() <= finished(out).items()
        seen = finished(out)
    assert sweep(out).returncode == 0
    assert seen and seen.items() <= finished(out).items() and same_table(out, unbroken)


@pytest.mark.full
def test_two_sweeps_on_one_folder_share_the_work(tmp_path, unbroken):
    write_study(tmp_path)
    with start(out := tmp_path / "out") as one, start(out) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert same_table(out, unbroken) and not list(out.glob("points/*/replaced-*"))


@pytest.mark.full
def test_after_a_full_disk_a_sweep_ends_as_an_unbroken_one(tmp_path, unbroken):
    kib = int(subprocess.check_output(["du", "-sk", unbroken]).split()[0])
    script = """
        "$@"; echo $? >first; cp -a disk/out full
        mount -o remount,size=64m disk && "$@" && cp -a disk/out resumed
    """
    words = ["sweep", write_study(tmp_path), "--out=disk/out", "--jobs=1"]
    done = on_a_small_disk(tmp_path, kib * 5 // 8, script, words)
    assert done.returncode == 0 and "is full" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "first").read_text() == "1\n" and finished(tmp_path / "full")
    assert finished(tmp_path / "full").items() < finished(tmp_path / "resumed").items()
    assert same_table(tmp_path / "resumed", unbroken)


def test_a_table_of_the_users_own_is_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("mine")
    refused(sweep(tmp_path / "out"), "would be replaced")
    assert (tmp_path / "out/results.csv").read_text() == "mine"


def test_an_archive_reads_as_its_sweep_and_its_latencies_average_to_the_meters(unbroken, tmp_path):
    for _ in range(2):
        api.archive_sweep(unbroken, tmp_path / "kept")
    table = api.load_sweep(tmp_path / "kept")
    assert table.equals(api.load_sweep(unbroken))
    means = api.latencies(table, tmp_path / "kept").groupby(ASSIST)[["entry", "handler", "return"]]
    assert list(means.size()) == [100] * 4
    metered = table[[f"faults.{part}_cycles" for part in ("entry", "handler", "return")]]
    assert means.mean().to_numpy() == approx(metered.to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "is damaged"),
        (lambda text: text[:-30], "row 5 has"),
        (lambda text: text.replace(",1\n", ",2\n"), "format 1"),
        (lambda text: text.replace("roi.cycles", "cycles"), "no column roi.cycles"),
    ],
)
def test_a_damaged_table_is_named(unbroken, tmp_path, damage, words):
    (tmp_path / "results.csv").write_text(damage((unbroken / "results.csv").read_text()))
    with pytest.raises(BadInputError, match=words):
        api.load_sweep(tmp_path)


@pytest.mark.gem5
@pytest.mark.full
def test_the_front_and_random_points_are_confirmed_on_gem5(tmp_path, simulate):
    text = f'{SMALL}designs = ["frame-buffer"]\nreprice = true\nconfirm = {{ random = 1 }}'
    text += "\nrepeats = 1"
    errors = api.screening_errors(api.run_sweep(write_study(tmp_path, text), tmp_path / "out"))
    assert list(errors["role"]) == ["front", "random"] and list(errors["maker"]) == ["gem5"] * 2
    front = errors.iloc[0]
    assert front[ASSIST] == 0 and front["screened_maker"] == "qemu (re-priced)"
    by_itself = simulate(overrides={ASSIST: 0}, design="frame-buffer").roi.cycles
    assert front["speedup"] == approx(simulate().roi.cycles / by_itself)
    assert 0 < errors["speedup_error_percent"].abs().max() < 5
