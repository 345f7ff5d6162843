"""A wrong call of the API says what to pass, and no call destroys a file of the user's."""

import inspect
import random
import warnings

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from faultfloor import api

from sweep_support import ASSIST, point, table_of

FUNCTIONS = [name for name in api.__all__ if inspect.isfunction(getattr(api, name))]
TABLE = table_of(
    *(point("baseline", 1000, name) for name in "ab"),
    *(point("fred", 900 - cost, name, **{ASSIST: cost}) for name in "ab" for cost in (0, 9)),
)
TAKES_A_TABLE = [
    name
    for name in FUNCTIONS
    for first in [next(iter(inspect.signature(getattr(api, name)).parameters.values()))]
    if "DataFrame" in str(first.annotation)
]
OTHER_ARGUMENTS = {
    "heatmap_chart": (ASSIST, "workload", "roi.cycles"),
    "intervals": ("roi.cycles",),
    "latencies": ("nowhere",),
    "required_floor": (1.1,),
    "save_table": ("table",),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        yield
    plt.close("all")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_argument_of_the_wrong_kind_is_refused_by_name(name):
    function = getattr(api, name)
    parameters = inspect.signature(function).parameters.values()
    needed = [each.name for each in parameters if each.default is each.empty]
    first = next(iter(parameters)).name
    with pytest.raises(api.BadInputError, match=f"{name}: {first} takes"):
        function(*[object()] * max(len(needed), 1))
    with pytest.raises(api.BadInputError, match="no_such"):
        function(no_such=1)


def damaged_tables(seed):
    chance = random.Random(seed)
    yield from (pd.DataFrame(), pd.DataFrame({"a": [1]}), TABLE.iloc[:0])
    for source in (TABLE, api.speedups(TABLE)):
        for _ in range(3):
            yield source.drop(columns=chance.sample(list(source), len(source.columns) // 6))
        yield source.assign(**dict.fromkeys(("roi.cycles", "speedup"), "text"))


@pytest.mark.parametrize("name", TAKES_A_TABLE)
def test_a_wrong_table_is_taken_or_refused_with_its_cause(name):
    refusals = 0
    for table in damaged_tables(name):
        try:
            getattr(api, name)(table, *OTHER_ARGUMENTS.get(name, ()))
        except api.BadInputError:
            refusals += 1
    assert refusals


@pytest.mark.parametrize("suffix", ["tex", "csv"])
def test_save_table_replaces_only_its_own_files(tmp_path, suffix):
    api.save_table(TABLE[["design"]], "ours")
    api.save_table(TABLE[["workload"]], "ours")
    assert "workload" in (tmp_path / f"ours.{suffix}").read_text()
    for stem in ("paper", "ours"):
        (tmp_path / f"{stem}.{suffix}").write_text("months of work")
        with pytest.raises(api.BadInputError, match=f"{stem}.{suffix} would be replaced"):
            api.save_table(TABLE[["design"]], stem)
        assert (tmp_path / f"{stem}.{suffix}").read_text() == "months of work"
    assert len(list(tmp_path.glob("paper.*"))) == 1


def test_a_chart_replaces_only_its_own_files(tmp_path):
    chart = api.speedup_chart(TABLE)
    (tmp_path / "paper.pdf").write_text("months of work")
    for save in (chart.save, lambda stem: api.save_figure(chart.figure, stem)):
        with pytest.raises(api.BadInputError, match=r"paper\.pdf would be replaced"):
            save("paper")
    assert [path.read_text() for path in tmp_path.glob("paper.*")] == ["months of work"]
