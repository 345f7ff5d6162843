"""What the first release offered still works, and what it wrote still opens."""

import json
import pkgutil
import tarfile
from pathlib import Path

import pytest
from pytest import approx
from released.interface import flags, parameters

from faultfloor import api
from faultfloor.cli.main import build_parser
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.resolve import resolve
from faultfloor.experiments import findings
from faultfloor.hardware.measurement import load_measurement
from faultfloor.tables.csv_files import load_table
from faultfloor.traces.format import read_faults, read_header

from support import QUICK, QUICK_FLAGS, faultfloor

pytestmark = pytest.mark.filterwarnings("ignore::faultfloor.results.StaleResultWarning")

HERE = Path(__file__).parent / "released"
LINES = [line.split() for line in (HERE / "interface.txt").read_text().splitlines()]
# It let one model's results pass for another's.
WITHDRAWN = {"faultfloor.results:EXTENDS"}


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(HERE / "292e254.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def takes(now, before):
    """Whether every call that `before` allowed is still allowed."""
    placed = [name for name in before if not name.startswith("*")]
    named = [(old, new) for old in before for new in now if old.rstrip("=") == new.rstrip("=")]
    kept = [*zip(placed, now, strict=False), *named]
    added = [name for name in now if name.rstrip("=") not in {n.rstrip("=") for n in before}]
    return (
        all(new in (old, f"{old}=") for old, new in kept)
        and all(old in dict(kept) for old in before)
        and all(name.endswith("=") or name.startswith("...") for name in added)
    )


def test_the_check_of_signatures_notices_each_kind_of_break():
    assert takes(["a", "b=", "c="], ["a", "b"])
    assert not any(takes(now, ["a", "b="]) for now in (["a"], ["b=", "a"], ["a", "b"]))
    assert not takes(["a", "c"], ["a"])


def test_every_public_name_is_where_it_was_and_takes_what_it_took():
    broken = {}
    for name, *before in (line for line in LINES if ":" in line[0] and line[0] not in WITHDRAWN):
        try:
            now = parameters(pkgutil.resolve_name(name))
        except (ImportError, AttributeError) as error:
            broken[name] = error
        else:
            broken |= {name: now} if before and not takes(now, before) else {}
    assert broken == {}


def test_every_command_flag_and_key_is_still_taken():
    assert {" ".join(line) for line in LINES if line[0] == "faultfloor"} <= {*flags(build_parser())}
    assert {line[1] for line in LINES if line[0] == "key"} <= PARAMETERS.keys()


def test_each_stored_file_opens_whole_and_is_marked_stale(stored):
    result, profile = api.load_profile(stored / "run")
    written = json.loads((stored / "run/result.json").read_text())
    assert result.stale and result.roi.model_dump() == written["roi"]
    assert result.faults.entry_stages == written["faults"]["entry_stages"]
    assert api.flat_profile(profile)["cycles"].sum() == result.roi.cycles

    table = api.load_sweep(stored / "sweep")
    assert list(table["status"]) == ["done"] * 5 and table["stale"].all()
    assert table["roi.cycles"].equals(api.load_sweep(stored / "sweep/results.csv")["roi.cycles"])
    runs = api.load_comparison(stored / "compare/designs.csv")
    assert list(runs["design"]) == ["baseline", "fred"] and runs["stale"].all()

    trace = stored / "zero-fill.trace"
    assert len(list(read_faults(trace))) == read_header(trace).faults == result.faults.count
    assert load_measurement(stored / "measure-epyc.json").cycles["entry"].value > 0
    assert resolve("zero-page", str(stored / "machine.toml"))["entry.assist.cycles"] == 20
    assert resolve("zero-page", str(stored / "fitted.toml")).machine.name == "fitted"
    assert set(load_table(stored / "runs.csv", findings.RUNS)["cores"]) == {1, 2, 4, 8}


QEMU = ["--engine=qemu", *QUICK_FLAGS]
# The other commands have tests of their own, in which they take the same words as they did.
COMMANDS = {
    "run": ["run", "zero-page", "--machine=machine.toml", *QEMU, "--out=run"],
    "replay": ["run", "replay", "--set=workload.trace=zero-fill.trace", "--engine=qemu"],
    "sweep": ["sweep", "study.toml", "--out=sweep"],
    "status": ["status", "sweep"],
    "plot": ["plot", "sweep"],
    "compare": ["compare", "fred", "--workload=zero-page", "--engine=qemu", "--out=compare"],
    "reprice": ["reprice", "run", "--set=entry.assist.cycles=10", "--out=repriced"],
    "profile": ["profile", "run", "--csv=a.csv", "--folded=a.txt", "--timeline=a.json"],
    "diff": ["diff", "run", "compare/haswell-fred-zero-page"],
    "list": ["list", "parameters", "--machine=fitted.toml"],
}


@pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)
def test_a_command_works_on_what_the_first_release_wrote(stored, words):
    before = {path.read_bytes() for path in stored.rglob("result.json")}
    done = faultfloor(*words, cwd=stored)
    assert done.returncode == 0 and done.stdout, done.stderr
    assert before <= {path.read_bytes() for path in stored.rglob("result.json")}


def test_the_functions_that_the_runner_replaced_give_their_tables(tmp_path, simulate):
    from faultfloor.comparison.runs import compare
    from faultfloor.survey import survey

    from faultfloor.engines.engine import choose_engine
    from faultfloor.experiments.catalog import named

    runs = [("loop", named(["zero-page"])[0].config("haswell", QUICK))]
    cycles = simulate(engine="qemu").roi.cycles
    assert list(survey(runs, "quick", tmp_path / "a")["cycles"]) == approx([cycles])
    assert list(compare(choose_engine("qemu"), runs, tmp_path / "b")["cycles"]) == approx([cycles])
