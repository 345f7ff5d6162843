"""Studies and tables for the tests of sweeps."""

import pandas as pd

from faultfloor.tables.columns import FIGURES, completed

from support import faultfloor, once

ASSIST = "entry.assist.cycles"
SMALL = f"""
workloads = ["zero-page"]
engine = "qemu"
set = {{ "workload.faults" = 100, "workload.warmup" = 100 }}
grid = {{ "{ASSIST}" = [0, 100, 200, 300] }}
"""


def write_study(folder, text=SMALL, name="study.toml"):
    (folder / name).write_text(text)
    return folder / name


def swept(shared_folder, name, text):
    """The folder of a study that is run once a session."""
    out = shared_folder / name

    def sweep():
        done = faultfloor("sweep", write_study(shared_folder, text, f"{name}.toml"), "--out", out)
        assert done.returncode == 0, done.stderr

    return once(out, sweep)


def finished(out):
    """When each finished simulation wrote its result."""
    records = out.glob("points/*/point.json")
    results = (path.with_name("result.json") for path in records)
    return {path.parent.name: path.stat().st_mtime_ns for path in results if path.exists()}


def point(design, cycles, workload="w", **more):
    """A row of a sweep's table. The design `baseline` is the reference, and no cycles a failure."""
    row = dict.fromkeys(FIGURES, cycles and 0.0)
    row |= {"role": "reference" if design == "baseline" else "point", "design": design}
    row |= {"workload": workload, "machine": "m", "cpu": "o3", "cores": 1, "storage_bits": 0}
    row |= {"engine": "gem5", "maker": "gem5", "repriced": False, "format": 1}
    row |= {"status": "done" if cycles else "failed", "roi.cycles": cycles, "cycles.user": cycles}
    return row | more


def table_of(*rows):
    names = [f"{number:016x}" for number in range(len(rows))]
    return completed(pd.DataFrame(rows).assign(point=names, run=names)).assign(stale=False)
