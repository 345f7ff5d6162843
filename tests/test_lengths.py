"""The estimate of what a run has left."""

import pytest

from faultfloor.config.resolve import resolve
from faultfloor.engines.lengths import Forecast, expected, last_seconds, remember

pytestmark = pytest.mark.usefixtures("own_cache")


def after_ten_seconds(values, first, second):
    forecast = Forecast(values)
    forecast.describe({"instructions": 500, "in_region": False}, 0)
    forecast.describe(first, 1)
    return forecast.describe(second, 11)


def test_a_program_of_the_users_has_an_estimate_once_it_has_run():
    values = {"workload.name": "mine", "command": "mine 3", "design": "baseline"}
    values |= {"cpu": "o3", "sampling.period": 0}
    states = [{"instructions": 500 + done, "in_region": True} for done in (1000, 2000)]
    assert after_ten_seconds(values, *states).endswith("100 a second; length unknown")
    remember(values, 8000, "qemu", 1.5)
    other_design = values | {"design": "fred"}
    assert after_ten_seconds(other_design, *states).endswith("25%, about 0:01:00 left")
    assert expected(values | {"command": "mine 4"}) is None
    assert [last_seconds(other_design, engine) for engine in ("qemu", "gem5")] == [1.5, None]


def test_a_shipped_workload_has_one_from_the_start():
    quick, full = (expected(resolve("zero-fill", full=each).flat()) for each in (False, True))
    assert 100 * quick < full


def test_windows_are_counted():
    text = after_ten_seconds({}, {"windows": 1, "of": 41}, {"windows": 21, "of": 41})
    assert text == "window 21 of 41, about 0:00:10 left"


def test_the_users_own_tree_has_no_known_length():
    values = resolve("kbuild-noop").flat()
    assert expected(values)
    assert expected(values | {"workload.tree": "/somewhere/linux"}) is None


def test_a_workload_that_was_surveyed_at_one_size_has_no_known_length_at_another():
    assert expected(resolve("kbuild-noop", full=True).flat()) is None
