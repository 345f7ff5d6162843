"""A study's file: what it lays out, and what is refused before anything runs."""

import json
import random

import pytest

from faultfloor.config.keys import is_what_if
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.paths import STUDIES
from faultfloor.runner.points import Engines
from faultfloor.studies.expansion import load_study

from support import faultfloor, refused
from sweep_support import ASSIST, SMALL, write_study

HEAD = 'workloads = ["zero-page"]\nengine = "qemu"\n'
GATE = "entry.gate.cycles"


def space(folder, text):
    return load_study(write_study(folder, text), Engines())


def values(points):
    return [dict((*each.values, *each.costs)) for each in points]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('engine = "qemu"', ["workloads"]),
        (HEAD + 'machine = "haswell"', ["machine", "machines"]),
        (HEAD + 'machines = ["haswel"]', ["machines", "haswel"]),
        (HEAD + 'designs = ["fast-iret", "fast-iret"]', ["designs", "two designs are called"]),
        (HEAD + 'designs = ["stock"]', ["stock", "QEMU engine cannot model"]),
        (HEAD + 'designs = ["fred+descriptor-cache"]', ["designs", "fred", "descriptor-cache"]),
        (HEAD + '[grid]\n"entry.asist.cycles" = [1]', ["grid", "entry.asist.cycles", ASSIST]),
        (HEAD + f'[grid]\n"{ASSIST}" = [1, 2, -3]', ["grid", ASSIST, "-3"]),
        (HEAD + f'[grid]\n"{ASSIST}" = [1, 1]', ["grid", ASSIST, "twice"]),
        (HEAD + f'[grid]\n"{ASSIST}" = []', ["grid", ASSIST]),
        (HEAD + f'[grid]\n"{ASSIST}" = 5', ["grid", ASSIST]),
        (HEAD + f'set = {{"{ASSIST}" = 1}}\n[grid]\n"{ASSIST}" = [1]', [ASSIST, "more than one"]),
        (HEAD + '[grid]\n"core.int_registers" = [200]', ["cannot model core.int_registers"]),
        (HEAD + "seeds = [1, 2]", ["seeds", "would change nothing"]),
        (HEAD + f'[sample]\npoints = 5\nranges = {{"{ASSIST}" = [0, 9]}}', ["power of two"]),
        (HEAD + f'[sample]\npoints = 4\nranges = {{"{ASSIST}" = [9, 0]}}', [ASSIST, "lower"]),
        (HEAD + '[slurm]\npartition = "a\\n#SBATCH -x"', ["slurm.partition"]),
        (HEAD + "format = 2", ["format = 2"]),
        (HEAD + "[grid", ["not valid TOML"]),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, text, words):
    with pytest.raises(BadInputError) as error:
        space(tmp_path, text)
    assert all(word in str(error.value) for word in [str(tmp_path / "study.toml"), *words])


def test_a_mistake_in_the_last_point_keeps_the_first_from_starting(tmp_path):
    study = write_study(tmp_path, SMALL.replace("300]", '"many"]'))
    refused(faultfloor("sweep", study, "--out", tmp_path / "out"), "study.toml", ASSIST)
    assert not (tmp_path / "out").exists()


def test_a_grid_past_the_limit_is_refused_without_being_expanded(tmp_path):
    stages = ("flush", "assist", "gate", "segment", "stack", "frame")
    grid = "".join(f'"entry.{stage}.cycles" = {list(range(1000))}\n' for stage in stages)
    with pytest.raises(BadInputError, match=f"grid: the study has {10**18:,} points; the limit is"):
        space(tmp_path, f"{HEAD}[grid]\n{grid}")


def test_a_study_crosses_what_each_case_takes(tmp_path):
    text = f"""
        workloads = ["zero-page", "alloc-churn"]
        machines = ["haswell", "skylake"]
        designs = ["baseline", "fast-iret", "fred"]
        engine = "qemu"
        seeds = [1, 2, 3, 4, 5]
        [grid]
        {ASSIST} = [0, 1]
        "workload.faults" = [10, 20, 30]
    """
    # Only zero-page has `faults`, and only alloc-churn a seed.
    assert len(space(tmp_path, text).points) == (3 + 5) * 2 * 3 * 2


@pytest.mark.parametrize("method", ["sobol", "latin"])
def test_a_sample_is_seeded_and_has_a_point_in_each_slice_of_each_range(tmp_path, method):
    def drawn(seed):
        ranges = f'ranges = {{"{ASSIST}" = [0, 159], "{GATE}" = [100, 115]}}'
        text = f'{HEAD}[sample]\npoints = 16\nmethod = "{method}"\nseed = {seed}\n{ranges}'
        return values(space(tmp_path, text).points)

    assert drawn(1) == drawn(1) != drawn(2)
    assert sorted(each[ASSIST] // 10 for each in drawn(1)) == list(range(16))
    assert sorted(each[GATE] for each in drawn(1)) == list(range(100, 116))


def test_costs_are_repriced_and_structures_simulated(tmp_path):
    grid = f'[grid]\n"{ASSIST}" = [0, 1, 2]\n"core.rob_entries" = [64, 128]'
    points = space(tmp_path, f"{HEAD}reprice = true\n{grid}").points
    assert len(points) == 6
    assert {each.values for each in points} == {(("core.rob_entries", n),) for n in (64, 128)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding):
    (tmp_path / "saved.toml").write_bytes(SMALL.replace("\n", "\r\n").encode(encoding))
    saved = load_study(tmp_path / "saved.toml", Engines())
    assert values(saved.points) == values(space(tmp_path, SMALL).points)


def test_a_garbled_study_is_laid_out_or_refused(tmp_path):
    chance, outcomes = random.Random(1), set()
    whole = f'{SMALL}reference = "baseline"\n[sample]\npoints = 2\nranges = {{"{GATE}" = [0, 9]}}\n'
    pieces = [
        "[]",
        "{}",
        "-1",
        "1e99",
        "nan",
        "true",
        '""',
        '"\\u0000"',
        "[[1]]",
        "1979-05-27",
        "2",
    ]
    for _ in range(200):
        words = whole.split(" ")
        place = chance.choice([n for n in range(1, len(words)) if words[n - 1][-1] in "=,"])
        words[place] = chance.choice(pieces) + words[place].lstrip(
            '"abcdefghijklmnopqrstuvwxyz0123456789'
        )
        try:
            outcomes.add(bool(space(tmp_path, " ".join(words)).points))
        except BadInputError as error:
            outcomes.add("study.toml" not in str(error) and str(error))
    assert outcomes == {True, False}


def test_a_dry_run_counts_and_estimates_and_leaves_nothing(tmp_path):
    out = tmp_path / "out"
    done = faultfloor("sweep", STUDIES / "delivery.toml", "--dry-run", "--json", "--out", out)
    estimate = json.loads(done.stdout)
    # Three workloads once and alloc-churn with five seeds, each with a reference.
    assert (estimate["points"], estimate["repriced"]) == (8 * 31, 8 * 30)
    assert 1 < estimate["seconds"] < 600 and not out.exists()


def test_combine_makes_every_set_in_which_no_two_conflict(tmp_path):
    text = 'designs = ["frame-buffer+fred"]\n'
    text += 'combine = ["fred", ["fast-iret", "early-redirect"], "frame-buffer"]'
    names = [point.base.design.name for point in space(tmp_path, HEAD + text).points]
    assert names[0] == "frame-buffer+fred"
    assert sorted(names[1:]) == [
        *("early-redirect", "early-redirect+frame-buffer", "fast-iret", "fast-iret+frame-buffer"),
        *("frame-buffer", "fred", "fred+early-redirect", "fred+early-redirect+frame-buffer"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('combine = ["fred", "frde"]', "combine.*frde"),
        ('combine = ["fred", ["fred"]]', "two designs are called fred"),
        (
            f'sample = {{points = 2, designs = ["x"], ranges = {{"{GATE}" = [0, 9]}}}}',
            "sample.designs",
        ),
    ],
)
def test_an_unknown_design_is_not_taken_for_a_conflict(tmp_path, text, words):
    with pytest.raises(BadInputError, match=words):
        space(tmp_path, HEAD + text)


def test_a_point_is_what_if_where_a_cost_was_simply_set(tmp_path):
    fitted = resolve("zero-page")[GATE]
    (tmp_path / "cheap.toml").write_text(f'format = 1\n"{ASSIST}" = 1')
    text = 'designs = ["baseline", "fast-iret", "ideal", "cheap.toml"]\n'
    text += f'[sample]\npoints = 2\ndesigns = ["fast-iret"]\nranges = {{"{GATE}" = [1000, 2000]}}'
    points = space(tmp_path, HEAD + text).points
    found = [
        (point.base.design.name, is_what_if(point.base, varied))
        for point, varied in zip(points, values(points), strict=True)
    ]
    built = [("baseline", False), ("fast-iret", False)]
    assert found == [*built, *[("fast-iret", True)] * 2, ("ideal", True), ("cheap", True)]
    assert not is_what_if(resolve("zero-page"), {GATE: fitted, "core.rob_entries": 64})
    engine = resolve("zero-page", design="zero-engine")
    key = next(
        key for key, each in engine.mechanisms[0].parameters.items() if each.unit == "cycles"
    )
    assert is_what_if(engine, {key: engine[key] - 1}) and not is_what_if(engine, {key: engine[key]})
