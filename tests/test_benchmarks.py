"""Benchmarks that we did not write, unchanged: what they print is the simulated machine's time."""

import tomllib
from pathlib import Path

import pytest
from pytest import approx

from faultfloor import api
from faultfloor.paths import RESULTS, STUDIES
from manual.timing import printed

STUDY = tomllib.loads((STUDIES / "benchmarks.toml").read_text())
ENTRIES = {entry["name"]: entry for entry in STUDY["workloads"]}
# The place among its arguments of each one's count, and the microseconds of one operation.
COUNTED = {
    "perf bench syscall": (4, lambda score: score),
    "stress-ng fault": (3, lambda score: 1e6 / score),
}


def swept(out, entries, designs=("fred",)):
    if not Path(entries[0]["program"]).exists():
        pytest.skip(f"NO BENCHMARK: this host lacks {entries[0]['program']}")
    return api.run_sweep(STUDY | {"workloads": entries, "designs": list(designs)}, out)


@pytest.mark.parametrize(
    "name", ["perf bench syscall", pytest.param("stress-ng fault", marks=pytest.mark.full)]
)
def test_a_printed_time_is_what_one_more_operation_adds_to_the_region(tmp_path, name):
    (place, microseconds), entry = COUNTED[name], ENTRIES[name]
    counts = [times * int(entry["args"][place]) for times in (1, 10)]
    words = [[*entry["args"][:place], str(n), *entry["args"][place + 1 :]] for n in counts]
    table = swept(tmp_path, [entry | {"name": str(args), "args": args} for args in words])
    for _, rows in table.groupby("design"):
        short, long = rows.to_dict("records")
        added = (long["roi.cycles"] - short["roi.cycles"]) / long["clock_mhz"]
        assert microseconds(long["work.score"]) == approx(added / (counts[1] - counts[0]), rel=0.05)


@pytest.mark.full
def test_lmbench_finds_a_protection_fault_cheaper_by_at_most_the_cut_in_the_floor(tmp_path):
    """`direct-fault` hands such a fault on to Linux's usual handler, which costs some of that."""
    table = swept(tmp_path, [ENTRIES["lat_sig prot"]], ["direct-fault"])
    floors = table["faults.entry_cycles"] + table["faults.return_cycles"]
    cut = (floors[0] - floors[1]) / table["clock_mhz"][0]
    assert 0 < table["work.score"][0] - table["work.score"][1] < cut


@pytest.mark.filterwarnings("ignore::faultfloor.results.StaleResultWarning")
@pytest.mark.parametrize("name", ENTRIES)
def test_the_stored_runs_print_the_same_on_both_engines_within_a_tenth(name, request):
    row = printed(api.load_sweep(RESULTS / "benchmarks")).set_index("workload").loc[name]
    assert row["qemu_gain"] == approx(row["gem5_gain"], rel=0.1)
    if name == "stress-ng fault":
        miss = "MISS: see docs/accuracy.md, The QEMU engine against gem5"
        request.applymarker(pytest.mark.xfail(strict=True, reason=miss))
    assert row["qemu"] == approx(row["gem5"], rel=0.1)
