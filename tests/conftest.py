import json
import os
from pathlib import Path

import pytest

from faultfloor import progress
from faultfloor.build.gem5 import locate
from faultfloor.build.scons import STRICT_VARIABLE
from faultfloor.config.resolve import resolve
from faultfloor.engines.engine import choose_engine
from faultfloor.results import load_result
from faultfloor.storage import hash_value

from support import QUICK, guest_folder, once

NO_GEM5 = "NO GEM5: gem5.opt is not on PATH and GEM5 is not set, so the gem5 tests did not run"
OLD_LINUX = Path(
    os.environ.get("FAULTFLOOR_OLD_LINUX") or Path.home() / ".local/share/faultfloor/old-linux"
)
NO_OLD_LINUX = f"NO OLD LINUX in {OLD_LINUX}, so its tests did not run. See docs/kernels.md."


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the long checks")
    parser.addoption("--require-gem5", action="store_true", help="fail where there is no gem5")


def pytest_configure(config):
    os.environ.setdefault(STRICT_VARIABLE, "1")
    # NumPy's idle threads would cost each command a tenth of a second.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if config.getoption("--require-gem5") and locate() is None:
        raise pytest.UsageError("--require-gem5: gem5.opt is not on PATH, and GEM5 is not set")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if "full" in item.keywords])
        items[:] = [item for item in items if "full" not in item.keywords]
    if locate() is None:
        for item in items:
            if item.get_closest_marker("gem5"):
                item.add_marker(pytest.mark.skip(reason=NO_GEM5))


def pytest_terminal_summary(terminalreporter):
    if locate() is None:
        terminalreporter.write_sep("!", NO_GEM5, red=True, bold=True)
    if not OLD_LINUX.is_dir():
        terminalreporter.write_sep("!", NO_OLD_LINUX, red=True, bold=True)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTFLOOR_CACHE", str(tmp_path))


@pytest.fixture
def old_linux():
    """Finds a file in the folder where the user keeps a Linux of 2014."""

    def find(name):
        if not (OLD_LINUX / name).exists():
            pytest.skip(f"NO OLD LINUX: {OLD_LINUX / name} is missing")
        return OLD_LINUX / name

    return find


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """One for all workers of a test session."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session")
def simulate_in(shared_folder):
    """Simulate a configuration once a session, and return its result folder."""
    progress.console.quiet = True

    def simulate_in(workload="zero-page", overrides=None, engine="gem5", kernel=None, **choices):
        sizes = QUICK if workload == "zero-page" else {}
        overrides = sizes | (overrides or {})
        config = resolve(guest_folder(workload), overrides=overrides, **choices)
        folder = shared_folder / hash_value([engine, str(kernel), json.dumps(config.flat())])[:16]
        return once(folder, lambda: choose_engine(engine, kernel=kernel).run(config, folder))

    return simulate_in


@pytest.fixture(scope="session")
def simulate(simulate_in):
    return lambda *arguments, **choices: load_result(simulate_in(*arguments, **choices))
