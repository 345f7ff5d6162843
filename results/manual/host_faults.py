"""The page faults of the suite's programs on the host, beside those of the guest."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import resolve
from faultfloor.experiments import survey
from faultfloor.hardware.host import run_natively
from faultfloor.paths import STUDIES
from faultfloor.report.exhibit import Exhibits, tabulated
from faultfloor.studies.file import load_study_file
from faultfloor.tables.csv_files import Schema, load_table
from manual.workspace import Workspace

TABLE_FILE = "host-faults.csv"
SIZES = ("quick", "full")
SCHEMA = Schema("a table of a host's faults", ("workload", "size", "linux"), ("host_faults",))
RUNS = 5
# The guest's files are in memory. On a disk, one fault may map far more of a file.
MEMORY = Path("/dev/shm")


def programs() -> list[str]:
    return [str(each.workload) for each in load_study_file(STUDIES / "suite.toml").workloads]


@contextmanager
def _on_one_core() -> Iterator[None]:
    """As in the guest. Runtimes start a thread and an arena for each core that they may use."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def on_host(name: str, size: str) -> float:
    config = resolve(name, full=size == "full")
    with _on_one_core():
        runs = pd.DataFrame(run_natively(config, under=MEMORY) for _ in range(RUNS))
    return float(runs.filter(regex="^(minor|major)_faults$").sum(axis=1).median())


def store(workspace: Workspace) -> None:
    rows = (
        {"workload": name, "size": size, "host_faults": on_host(name, size)}
        for name in programs()
        for size in SIZES
    )
    workspace.keep_table(pd.DataFrame(rows).assign(linux=os.uname().release), TABLE_FILE)


def exhibits(results: Path, width: str) -> Exhibits:
    guests = pd.concat(survey.load_survey(results / f"survey-{size}.csv") for size in SIZES)
    rows = load_table(results / TABLE_FILE, SCHEMA).merge(guests, on=["workload", "size"])
    rows["error"] = rows["guest_faults"] / rows["host_faults"] - 1
    quick, full = (rows[rows["size"] == size] for size in SIZES)
    both = full.join(quick.set_index("workload")["error"].rename("quick_error"), "workload")
    templates = {"Program": "{workload}", "On the host": "{host_faults:,.0f}"}
    templates |= {"In the guest": "{guest_faults:,.0f}", "Difference": "{error:+z.1%}"}
    templates["At the quick size"] = "{quick_error:+z.1%}"
    return {"host-faults": tabulated(both, templates)}
