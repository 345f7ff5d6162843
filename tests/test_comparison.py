"""`compare`: its division of gains, against a case worked by hand and against simulation."""

from pathlib import Path

import pandas as pd
import pytest
from faultfloor.experiments.designs import row_of
from pytest import approx

from faultfloor.config.mechanisms import STAGE_KEYS
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.experiments.comparison import DESIGNS, WORKLOADS
from faultfloor.metrics import gains
from faultfloor.results import load_result
from manual import designs

from support import faultfloor, refused

STORED = Path(__file__).parents[1] / "results" / "designs.csv"
COSTS = {"entry.gate": 30, "entry.frame": 10, "return.segment": 20}


def run(design, cycles, waives=()):
    """Ten faults, with 40 fitted cycles of entry and 20 of return."""
    paid = {stage: 0 if stage in waives else 10 for stage in STAGE_KEYS}
    row = {"machine": "m", "design": design, "workload": "w", "cycles": cycles, "faults": 10}
    row |= {"fault_returns": 10, "entry_cycles": 50, "return_cycles": 25, "priced_cycles": 0}
    row |= {"storage_bits": 0, "made_by": "gem5", "stale": False, "allocated_pages": 0}
    for stage in STAGE_KEYS:
        row |= {f"cost.{stage}": COSTS.get(stage, 0), f"paid.{stage}": paid[stage]}
        row[f"paid_by_faults.{stage}"] = paid[stage]
    return row


BY_HAND = pd.DataFrame(
    [run("baseline", 1000), run("gate", 650, ["entry.gate"]), run("frame", 900, ["entry.frame"])]
)


def test_a_gain_is_work_plus_fitted_cycles_and_its_range_covers_each_placement():
    gate = gains.gains(BY_HAND).set_index("design").loc["gate"]
    assert (gate["work_percent"], gate["fitted_percent"]) == approx((5, 30))
    # With all 40 in the gate it saves 400 + 50 cycles, and otherwise 50.
    assert (gate["speed_up_least"], gate["speed_up_most"]) == approx((1000 / 950, 1000 / 550))
    assert (gate["floor_least"], gate["floor"], gate["floor_most"]) == approx((65, 75, 105))


def test_the_ranking_flips_where_the_fitted_cycles_lie_in_the_other_designs_stage():
    first = gains.ranking(BY_HAND, ["frame", "gate"]).iloc[0]
    assert (first["design"], first["worst_rank"]) == ("gate", 2)
    assert first["placements_behind_the_next"] == 5
    assert first["furthest_behind_at"].startswith("frame and")
    leaders = gains.leaders(BY_HAND, ["frame", "gate"])
    assert set(leaders.loc["frame"]) == {"frame"} and set(leaders.drop("frame").stack()) == {"gate"}


@pytest.mark.full
@pytest.mark.gem5
@pytest.mark.parametrize(
    ("design", "entry", "back"),
    [
        ("descriptor-cache", "segment", "mode"),
        ("descriptor-cache", "assist", "segment"),
        ("baseline", "frame", "serialize"),
        ("fred+frame-buffer+early-redirect", "gate", "segment"),
    ],
)
def test_a_placement_takes_the_time_that_simulating_it_does(simulate_in, design, entry, back):
    config, folder = resolve("zero-page", design=design), simulate_in(design=design)
    runs = pd.DataFrame([row_of("zero-page", load_result(folder), folder)])
    placed = {f"{stage}.cycles": 0 for stage in STAGE_KEYS}
    for path, stage in (("entry", entry), ("return", back)):
        total = sum(config[f"{key}.cycles"] for key in STAGE_KEYS if key.startswith(path))
        placed[f"{path}.{stage}.cycles"] = total
    simulated = load_result(simulate_in(overrides=placed, design=design)).roi.cycles
    assert gains.placed_cycles(runs, entry, back)[0] == approx(simulated, rel=0.015)


def test_the_stored_comparison_is_whole():
    runs = designs.load_comparison(STORED)
    # A stale table may lack a design that is newer than it.
    stored = set(runs["design"]) if runs["stale"].all() else None
    assert set(runs[gains.RUN].itertuples(index=False)) == {
        (machine, design, case.name)
        for machine, names in DESIGNS.items()
        for design in ("baseline", *names)
        for case in WORKLOADS
        if stored is None or design in stored
    }
    assert set(runs["made_by"]) == {"gem5"}


def test_compare_writes_a_table_and_a_figure_that_say_how_they_were_made(tmp_path):
    own = tmp_path / "=$x$.toml"
    own.write_text('extends = "frame-buffer"')
    flags = ["--workload=zero-page", "--engine=qemu", "--set=qemu.prices=true", f"--out={tmp_path}"]
    done = faultfloor("compare", own, *flags)
    assert done.returncode == 0 and "Priced, not executed" in done.stdout, done.stderr
    runs = designs.load_comparison(tmp_path / "designs.csv")
    assert list(runs["design"]) == ["baseline", "=$x$"]
    assert "qemu (priced)" in designs.designs_figure(runs).get_suptitle()
    waived = 1024 * resolve("zero-page")["entry.frame.cycles"]
    assert gains.gains(runs)["fitted_percent"][1] == approx(100 * waived / runs["cycles"][0])
    # Pricing saves only the frame's stall, and the evidence allows that to be none.
    (pair,) = pd.read_csv(tmp_path / "orders.csv").to_dict("records")
    assert (pair["order"], pair["least"]) == ("open", 0) and pair["measure"] in done.stdout
    assert not runs["stale"].any()
    assert "2 simulations are done already" in faultfloor("compare", own, *flags).stderr


def test_compare_refuses_a_design_whose_gain_it_could_not_divide():
    flags = ["--engine=qemu", "--set=entry.gate.overlap=true"]
    refused(faultfloor("compare", "fast-iret", *flags), "entry.gate.overlap")


def test_a_row_that_is_cut_inside_its_inputs_keeps_its_figures_and_is_stale(tmp_path):
    (tmp_path / "designs.csv").write_text(STORED.read_text()[:-20])
    cut, whole = map(designs.load_comparison, (tmp_path / "designs.csv", STORED))
    assert list(cut["cycles"]) == list(whole["cycles"])
    assert list(cut["stale"]) == [*whole["stale"][:-1], True]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "not a table"),
        (lambda text: text.replace("paid.", "spent."), "not a table"),
        (lambda text: text.replace("\n1,", "\n2,"), "reads format 1"),
        (lambda text: text.replace(",baseline,zero-fill,", ",other,zero-fill,"), "its baseline"),
        (lambda text: text.rpartition(",")[0], "cut short"),
    ],
)
def test_a_damaged_comparison_is_named(tmp_path, damage, words):
    (tmp_path / "designs.csv").write_text(damage(STORED.read_text()))
    with pytest.raises(BadInputError, match=words):
        designs.load_comparison(tmp_path / "designs.csv")
