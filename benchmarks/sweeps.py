"""How a sweep scales with its jobs, and its loading with its points."""

import os
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from faultfloor import progress
from faultfloor.calls import run_sweep
from faultfloor.outputs import TABLE_FILE
from faultfloor.results import RESULT_FILE
from faultfloor.store import Store, hashed_folder
from faultfloor.tables.files import load_sweep, write_table

from row import Row

STUDY = """
workloads = ["zero-page"]
engine = "{engine}"
set = {{ "workload.faults" = {faults} }}
grid = {{ "entry.assist.cycles" = {values} }}
"""


def _sweep(folder: Path, engine: str, faults: int, points: int, jobs: int) -> float:
    """Seconds, into a folder of its own."""
    progress.console.quiet = True
    study = folder.with_suffix(".toml")
    study.write_text(STUDY.format(engine=engine, faults=faults, values=list(range(points))))
    started = time.perf_counter()
    if (run_sweep(study, folder, jobs)["status"] != "done").any():
        raise SystemExit("a point failed")
    return time.perf_counter() - started


def sweeps() -> Iterator[Row]:
    points = 16
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _sweep(folder / "builds", "qemu", 10_000, 1, 1)
        # In turns, so that drift in the host touches both alike.
        times = [
            _sweep(folder / f"turn{turn}", "qemu", 10_000, points, jobs)
            for turn, jobs in enumerate((1, 2, 2, 1))
        ]
    one, two = min(times[0], times[3]), min(times[1:3])
    detail = f"{3600 * points / two:,.0f} against {3600 * points / one:,.0f}"
    yield Row("sweep: points an hour with two jobs, against one", one / two, 1.8, detail, True)


def _store_points(folder: Path, points: int) -> None:
    """Every point gets a folder and a result of its own, which is a copy of one real run's."""
    _sweep(folder, "qemu", 100, 1, 1)
    store, table = Store(folder), load_sweep(folder)
    result = (folder / table["folder"].iloc[0] / RESULT_FILE).read_bytes()
    names = [f"{number:016x}" for number in range(points)]
    places = [*map(hashed_folder, names)]
    for name, place in zip(names, places, strict=True):
        (folder / place).mkdir()
        (folder / place / RESULT_FILE).write_bytes(result)
        store.finish(place, name, 1)
    rows = table.iloc[[0] * points].assign(point=names, run=names, folder=places)
    write_table(rows, folder / TABLE_FILE)


def _load_seconds(folder: Path, points: int) -> float:
    started = time.perf_counter()
    loaded = load_sweep(folder)
    seconds = time.perf_counter() - started
    if (loaded["status"] == "done").sum() != points:
        raise SystemExit("points were lost")
    return seconds


def _bytes_from_disk() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def loading() -> Iterator[Row]:
    """Ten small loads surround each large one. A host's speed drifts from second to second, so
    the best of a few short times would be set against the mean of a long one."""
    with tempfile.TemporaryDirectory() as name:
        small, large = ((Path(name) / f"n{n}", n) for n in (10_000, 100_000))
        for sweep in (small, large):
            _store_points(*sweep)
            # The first read of a file also writes its time of access.
            _load_seconds(*sweep)
        os.sync()
        turns = [*[small] * 5, large, *[small] * 5] * 3
        before = _bytes_from_disk()
        times = [(sweep, _load_seconds(*sweep)) for sweep in turns]
        read = _bytes_from_disk() - before
    short, long = (mean(t for sweep, t in times if sweep == each) for each in (small, large))
    yield Row("sweep: loading 10,000 stored points, in s", short, 5)
    detail = f"{long:.1f} s; all the loads together read {read / 1e9:.1f} GB from disk"
    yield Row("sweep: loading ten times as many", long / short, 11, detail)
