"""Line plots, normalized breakdowns, the tables of a method, and the user's own labels."""

import itertools

import pytest
from pytest import approx

from faultfloor import api
from faultfloor.paths import RESULTS

from support import faultfloor, refused
from sweep_support import ASSIST, point, swept, table_of, write_study

STUDY = """
workloads = ["zero-page"]
designs = ["fred", "fast-iret"]
reference = "baseline"
engine = "qemu"
cores = [1, 2]
repeats = 1
set = { "workload.faults" = 100, "workload.warmup" = 100 }
labels = { baseline = "Today's x86", fred = "FRED", zero-page = "50% of $loop" }
"""


def test_each_design_gets_a_line_and_one_that_lacks_the_key_a_level():
    rows = [point("a", cycles, **{ASSIST: x}) for x, cycles in ((200, 500), (0, 250), (100, 400))]
    chart = api.line_chart(table_of(point("baseline", 1000), *rows, point("b", 800)), ASSIST)
    (axes,) = chart.figure.axes
    first, second = (
        line for line in axes.lines if line.get_linewidth() == 1 and len(line.get_xdata())
    )
    assert first.get_xydata().tolist() == [[0, 4], [100, 2.5], [200, 2]]
    assert set(second.get_ydata()) == {1.25}
    with pytest.raises(api.BadInputError, match="a line needs two"):
        api.line_chart(table_of(point("baseline", 1000), *rows))


def test_the_axis_names_what_the_speedups_are_over():
    table = table_of(point("baseline", 1000), point("a", 500), point("b", 250))
    for against, name in ((None, "baseline"), ({"design": "a"}, "a")):
        chart = api.speedup_chart(api.speedups(table, against))
        assert chart.figure.axes[0].get_ylabel().split() == ["speed-up", "over", name]


def test_a_normalized_breakdown_is_in_percent_of_each_workloads_baseline():
    def row(design, workload, user, entry):
        return point(design, user + entry, workload, **{"cycles.user": user, "cycles.entry": entry})

    rows = [row("baseline", "v", 600, 400), row("baseline", "w", 10, 40)]
    rows += [row("a", "v", 600, 100), row("a", "w", 10, 5)]
    data = api.breakdown_chart(table_of(*rows), normalized=True).data
    assert list(data["workload"]) == ["v", "v", "w", "w"]
    assert list(data["user_percent"]) == approx([60, 60, 20, 20])
    assert list(data["entry_percent"]) == approx([40, 10, 80, 10])


def test_plot_draws_a_study_of_cores_in_its_own_order_and_words(shared_folder, tmp_path):
    out = swept(shared_folder, "labelled", STUDY)
    done = faultfloor("plot", out, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    for name in ("cores", "speedups", "normalized"):
        drawn = (tmp_path / f"{name}.svg").read_text()
        assert 0 < drawn.index("FRED") < drawn.index("fast-iret") and "Today's" in drawn

    (base,) = api.load_sweep(out).query("role == 'reference' and cores == 1").to_dict("records")
    workloads = (tmp_path / "workloads.tex").read_text()
    assert r"50\% of \$loop" in workloads and f"{100 * base['faults.floor_share']:.2f}" in workloads
    machines = (tmp_path / "machines.tex").read_text()
    for cell in ("3.4 GHz", "192 / 60 entries", "L2 cache & 256 KiB, 8 ways, 12 cycles", "8 MiB"):
        assert cell in machines


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("fred =", "fredd =", "labels: unknown name 'fredd'"),
        ('"FRED"', '"fast-iret"', "the name of something else"),
        ("[1, 2]", "[2, 2]", "cores: 2 is given twice"),
    ],
)
def test_labels_and_cores_that_would_mislead_are_refused(tmp_path, old, new, words):
    refused(faultfloor("sweep", write_study(tmp_path, STUDY.replace(old, new)), "--dry-run"), words)


def test_the_labels_of_uneven_values_do_not_overlap():
    chart = api.line_chart(api.load_sweep(RESULTS / "device"), "device.latency_ns")
    chart.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in chart.figure.axes[0].get_xticklabels()]
    assert len(boxes) > 2 and not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
