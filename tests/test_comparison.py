"""`compare`: its division of gains, against a case worked by hand and against simulation."""

import re
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from faultfloor import api
from faultfloor.config.mechanisms import STAGE_KEYS
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.experiments.comparison import DESIGNS, SAME, WALKED
from manual.designs import MICROBENCHMARKS

from support import QUICK, faultfloor

STORED = Path(__file__).parents[1] / "results" / "designs.csv"
COSTS = {"entry.gate": 30, "entry.frame": 10, "return.segment": 20}


def run(design, cycles, waives=()):
    """A row as the first release wrote it: ten faults, of 40 fitted cycles in and 20 out."""
    paid = {stage: 0 if stage in waives else 10 for stage in STAGE_KEYS}
    row = {"format": 1, "machine": "m", "design": design, "workload": "w", "engine": "gem5"}
    row |= dict.fromkeys((*SAME, *WALKED), 0) | {
        "cycles": cycles,
        "faults": 10,
        "fault_returns": 10,
    }
    row |= {"entry_cycles": 50, "return_cycles": 25, "priced_cycles": 0, "storage_bits": 0}
    for stage in STAGE_KEYS:
        row |= {f"cost.{stage}": COSTS.get(stage, 0), f"paid.{stage}": paid[stage]}
        row[f"paid_by_faults.{stage}"] = paid[stage]
    return row


def test_a_gain_is_work_plus_fitted_cycles_and_its_range_covers_each_division(tmp_path):
    rows = [run("baseline", 1000), run("gate", 650, ["entry.gate"])]
    pd.DataFrame(rows).to_csv(tmp_path / "designs.csv", index=False)
    gate = api.gains(api.load_comparison(tmp_path / "designs.csv")).set_index("design").loc["gate"]
    assert (gate["work_percent"], gate["fitted_percent"]) == approx((5, 30))
    # With all 40 in the gate it saves 400 + 50 cycles, and otherwise 50.
    assert (gate["speed_up_least"], gate["speed_up_most"]) == approx((1000 / 950, 1000 / 550))
    assert (gate["floor_least"], gate["floor"], gate["floor_most"]) == approx((65, 75, 105))


def test_the_stored_comparison_is_whole():
    runs = api.load_comparison(STORED)
    assert set(runs[["design", "workload"]].itertuples(index=False)) == {
        (design, workload)
        for design in ("baseline", *DESIGNS["haswell"])
        for workload in MICROBENCHMARKS
    }
    assert set(runs["maker"]) == {"gem5"}


def test_compare_writes_a_table_and_a_figure_that_say_how_they_were_made(tmp_path):
    own = tmp_path / "=$x$.toml"
    own.write_text('extends = "frame-buffer"')
    flags = ["--workload=zero-page", "--engine=qemu", "--set=qemu.prices=true", f"--out={tmp_path}"]
    flags += ["--repeats=1"]
    done = faultfloor("compare", own, *flags)
    assert done.returncode == 0 and "Priced, not executed" in done.stdout, done.stderr
    runs = api.load_comparison(tmp_path / "designs.csv")
    assert list(runs["design"]) == ["baseline", "=$x$"]
    assert "qemu (priced)" in api.designs_figure(runs).get_suptitle()
    waived = 1024 * resolve("zero-page")["entry.frame.cycles"]
    assert api.gains(runs)["fitted_percent"][1] == approx(100 * waived / runs["cycles"][0])
    # Pricing saves only the frame's stall, and the evidence allows that to be none.
    (pair,) = pd.read_csv(tmp_path / "orders.csv").to_dict("records")
    assert (pair["order"], pair["least"]) == ("open", 0) and pair["measure"] in done.stdout
    assert not runs["stale"].any()
    assert "2 simulations are done already" in faultfloor("compare", own, *flags).stderr


def test_a_gain_whose_stalls_do_not_add_up_is_given_whole(tmp_path):
    values = QUICK | {"entry.gate.overlap": True}
    table = api.compare(tmp_path, ["fast-iret"], workloads=["zero-page"], engine="qemu", set=values)
    (row,) = api.speedups(table).itertuples()
    assert row.speedup > 1.1 and pd.isna(row.fitted_percent)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "not a table"),
        (lambda text: text.replace("paid.", "spent."), "not a table"),
        (lambda text: text.replace(",1\n", ",2\n"), "reads format 1"),
        (lambda text: re.sub(".*,zero-fill,haswell,baseline,.*\n", "", text), "its baseline"),
        (lambda text: text.rpartition(",")[0], "cut short"),
    ],
)
def test_a_damaged_comparison_is_named(tmp_path, damage, words):
    (tmp_path / "designs.csv").write_text(damage(STORED.read_text()))
    with pytest.raises(BadInputError, match=words):
        api.load_comparison(tmp_path / "designs.csv")
