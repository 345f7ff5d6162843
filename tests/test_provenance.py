"""A result goes stale with all that decides its numbers, and with nothing else."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from faultfloor.results.provenance import Judge
from faultfloor.sources import hash_code, hash_function

from faultfloor import api
from faultfloor.config.resolve import resolve
from faultfloor.metrics.axes import present
from faultfloor.paths import ROOT
from faultfloor.provenance import as_text, inputs_of

from support import QUICK

# It runs in a copy of the checkout. Each edit is judged, and then taken back.
JUDGE = """
import json, sys
from faultfloor.paths import ROOT
from faultfloor.results.provenance import Judge

runs, edits = json.load(sys.stdin)
verdicts = {}
for name, (file, old, new) in edits.items():
    text = (ROOT / file).read_text()
    assert old in text, name
    (ROOT / file).write_text(text.replace(old, new, 1) if old else text + new)
    judge = Judge()
    verdicts[name] = [run for run, inputs in runs.items() if judge.changes(inputs)]
    (ROOT / file).write_text(text)
print(json.dumps(verdicts))
"""
C, PYTHON = "\nint added;\n", "\nADDED = 1\n"
PACKAGE, FRED = "analysis/faultfloor", "src-models/gem5/mechanisms/fred.cc"
QEMU, GEM5 = ["qemu", "priced", "32-bit"], ["gem5", "fred", "sampled"]
ALL = QEMU + GEM5
# The file, the text to replace (none to append) and its replacement; then the runs that go stale.
EDITS = {
    "a shared header": ("src-models/cost/stages.hh", "", C, ALL),
    "QEMU's model": ("src-models/qemu/plugin.cc", "", C, QEMU),
    "gem5's scripts": ("configs/gem5/faultfloor_gem5/caches.py", "", PYTHON, GEM5),
    "a mechanism's code": (FRED, "", C, ["fred"]),
    "what it waives": (FRED, 'waives = ["entry.gate", ', "waives = [", ["priced", "fred"]),
    "its prose": (FRED, "Intel's", "The", []),
    "another mechanism": ("src-models/gem5/mechanisms/ideal.cc", "", C, []),
    "a preset's value": ("configs/machines/haswell.toml", "{ value = 192,", "{ value = 191,", ALL),
    "another preset": ("configs/machines/skylake.toml", "{ value = 224,", "{ value = 223,", []),
    "a design": ("configs/designs/fred.toml", "", "\nverw.uops = 1\n", ["priced", "fred"]),
    "the pricing": (f"{PACKAGE}/costs/pricing.py", "", PYTHON, QEMU),
    "the sampling": (f"{PACKAGE}/engines/sampling.py", "", PYTHON, ["sampled"]),
    "the statistics": (f"{PACKAGE}/engines/stats.py", "", PYTHON, ALL),
    "a chart": (f"{PACKAGE}/report/paper.py", "", PYTHON, []),
    "init": ("workloads/init/init.c", "", C, ALL),
    "the workload": ("workloads/benchmarks/zero-page/main.c", "", C, ALL),
    "its header": ("workloads/include/faultfloor.h", "", C, ALL),
    "another workload": ("workloads/benchmarks/cow/main.c", "", C, []),
    "a header that it lacks": ("workloads/include/team.h", "", C, []),
    "a kernel's option": ("workloads/kernel/32-bit.config", "", "CONFIG_A=y\n", ["32-bit"]),
    "an option that is off": ("workloads/kernel/guest.config", "", "# CONFIG_A is not set\n", ALL),
    "another kernel": ("workloads/kernel/switchable.config", "", "CONFIG_A=y\n", []),
    "a comment in C++": ("src-models/cost/stages.hh", "", "// int a;\n/* b */\n", []),
    "a comment in Python": (f"{PACKAGE}/engines/stats.py", '"""', '# a\n"""More. ', []),
    "a comment in a preset": ("configs/machines/haswell.toml", "", "# a\n", []),
    "a comment in the options": ("workloads/kernel/guest.config", "", "# a\n", []),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    for name in ("analysis", "configs", "src-models", "workloads"):
        shutil.copytree(ROOT / name, copy / name)

    def inputs(engine, design="baseline", **values):
        config = resolve("zero-page", design=design, overrides={"guest.bits": 64} | values)
        return as_text(inputs_of(config, engine, False, {}))

    runs = {
        "qemu": inputs("qemu"),
        "priced": inputs("qemu", "fred"),
        "32-bit": inputs("qemu", **{"guest.bits": 32}),
        "gem5": inputs("gem5"),
        "fred": inputs("gem5", "fred"),
        "sampled": inputs("gem5", **{"sampling.period": 100_000}),
    }
    asked = json.dumps([runs, {name: edit[:3] for name, edit in EDITS.items()}])
    env = os.environ | {"PYTHONPATH": str(copy / "analysis")}
    command = [sys.executable, "-c", JUDGE]
    return json.loads(subprocess.check_output(command, input=asked, env=env, text=True))


def test_an_edit_makes_stale_exactly_the_runs_that_it_could_change(verdicts):
    assert verdicts == {name: edit[3] for name, edit in EDITS.items()}


def test_a_users_own_file_is_an_input_while_it_can_be_seen(tmp_path):
    machine = tmp_path / "my machine.toml"
    machine.write_text('extends = "haswell"\nentry.assist.cycles = 20')
    result = api.run("zero-page", machine=machine, engine="qemu", set=QUICK, out=tmp_path / "run")
    machine.write_text('# Now with a comment.\nextends = "haswell"\nentry.assist.cycles = 20')
    assert not result.stale
    machine.write_text('extends = "haswell"\nentry.assist.cycles = 21')
    with pytest.warns(api.StaleResultWarning, match="my machine.toml has changed"):
        assert api.load_result(tmp_path / "run").stale
    machine.unlink()
    assert not result.stale


def test_a_repriced_result_also_depends_on_the_ledger(simulate):
    result = simulate(engine="qemu")
    repriced = api.reprice(result, {"entry.assist.cycles": 1})
    assert "code:costs/repricing.py" in repriced.inputs and not repriced.stale
    assert set(result.inputs.split()[:-1]) < set(repriced.inputs.split())


def test_a_stale_row_cannot_be_edited_into_a_current_one():
    current = present("model:qemu", "machine:haswell")
    old = as_text(current | {"machine:haswell": "0" * 16})
    assert not Judge().changes(as_text(current))
    assert Judge().changes(old) == ("machine:haswell has changed",)
    for edited in (old.split(" ", 1)[1], old.replace("0" * 16, current["machine:haswell"]), ""):
        assert Judge().changes(edited)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("a.c", 'f("// x");', 'f("// y");'),
        ("a.c", "f('\"', 1); // \"", "f('\"', 2); // \""),
        ("a.cc", "n = 1'000; m = 1; // '", "n = 1'000; m = 2; // '"),
        ("a.c", "a + ++b", "a++ + b"),
        ("a.py", "x = 1", "x = 1.0"),
        ("a.py", "if a:\n b()\nc()", "if a:\n b()\n c()"),
        ("a.py", "f(x=None)", "f(x='')"),
    ],
)
def test_code_that_differs_has_another_hash(tmp_path, name, one, other):
    def hashed(text):
        (tmp_path / name).write_text(text)
        return hash_code([tmp_path / name])

    assert hashed(one) != hashed(other)


def test_a_function_is_hashed_with_what_it_uses_and_nothing_else(tmp_path):
    def hashed(used, unused):
        text = f"A = {used}\nB = {unused}\ndef g(): return A\ndef f(): return g()"
        (tmp_path / "a.py").write_text(text)
        return hash_function(tmp_path / "a.py", "f")

    assert hashed(1, 1) == hashed(1, 2) != hashed(2, 1)
