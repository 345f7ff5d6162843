"""What nested paging does to the floor share, and to each design's speed-up."""

import itertools
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import resolve
from faultfloor.experiments.comparison import DESIGNS
from faultfloor.report.exhibit import Exhibits
from faultfloor.runner.points import Finished, Point, Study
from faultfloor.tables.csv_files import Schema, load_table, origin, with_staleness
from manual.pages import stored_table
from manual.workspace import Workspace, report_of

BACKED = {"mmu.host_fault_cycles": 0, "mmu.host_clear_cycles": 0}
LARGE, SMALL = ({"mmu.nested": True, "mmu.host_page_kib": kib} for kib in (2048, 4))
# Each host's name, title and keys.
HOSTS = {
    "native": ("No virtual machine", {}),
    "large-backed": ("2 MiB pages, backed", LARGE | BACKED),
    "small-backed": ("4 KiB pages, backed", SMALL | BACKED),
    "large-fresh": ("2 MiB pages, fresh", LARGE),
    "small-fresh": ("4 KiB pages, fresh", SMALL),
}
# Designs run without a host, and on the cheapest and the dearest.
DESIGN_HOSTS = ("native", "large-backed", "small-fresh")
# Linux first hands out pages that its boot has touched, so the first workload takes many more.
WORKLOADS: dict[str, dict[str, int]] = {"zero-fill": {"workload.pages": 8192}, "python-start": {}}
TABLE_FILE = "virtualization.csv"
SCHEMA = Schema(
    "a table of runs in a virtual machine",
    ("workload", "host", "design", "engine"),
    ("cycles", "floor_cycles", "floor_share", "walks", "walk_accesses", "host_faults"),
    ("floor_cycles",),
    patterns={"host": "|".join(HOSTS)},
)


def _rows(finished: list[Finished]) -> pd.DataFrame:
    rows = []
    for point, result, _ in finished:
        faults = result.faults
        times = faults.entry_cycles, faults.return_cycles
        rows.append(
            {
                "workload": point.workload,
                **point.labels,
                "cycles": result.roi.cycles,
                "floor_cycles": None if None in times else sum(filter(None, times)),
                "floor_share": faults.floor_share,
                **{name: result.counters[name] for name in SCHEMA.numbers[-3:]},
                **origin(result),
            }
        )
    return pd.DataFrame(rows)


def study(engine: str = "qemu") -> Study:
    """The baseline on each host, and each design of `compare` that is no combination."""
    designs = [name for name in DESIGNS["haswell"] if "+" not in name]
    pairs = [("baseline", host) for host in HOSTS]
    pairs += [(design, host) for design in designs for host in DESIGN_HOSTS]
    points = []
    for (design, host), (workload, sizes) in itertools.product(pairs, WORKLOADS.items()):
        config = resolve(workload, design=design, overrides=sizes | HOSTS[host][1])
        labels, folder = {"host": host, "design": design}, f"{workload}-{host}-{design}"
        points.append(Point(engine, workload, config, folder=folder, labels=labels))
    return Study(points, report_of({TABLE_FILE: _rows}))


def store(workspace: Workspace) -> None:
    workspace.make("virtualization", study(), {TABLE_FILE: TABLE_FILE})


def exhibits(results: Path, width: str) -> Exhibits:
    table = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    maker, is_baseline = ", ".join(table["engine"].unique()), table["design"] == "baseline"
    cycles = table[is_baseline].set_index(["workload", "host"])["cycles"]
    floors = table[is_baseline].join(
        cycles.xs("native", level="host").rename("cycles_native"), "workload"
    )
    floors = floors.sort_values("workload", kind="stable")
    floors = floors.assign(
        title=floors["host"].map(lambda host: HOSTS[host][0]),
        time=floors["cycles"] / floors["cycles_native"],
        accesses=floors["walk_accesses"] / floors["walks"],
    )
    of_floors = {"Workload": "{workload}", "Host": "{title}", "Time": "{time:.2f}"}
    of_floors |= {"Accesses for each walk": "{accesses:.1f}", "Host faults": "{host_faults:,}"}
    of_floors |= {"Floor (cycles)": "{floor_cycles:,.0f}", "Floor share": "{floor_share:.1%}"}

    designs = table[~is_baseline].join(cycles.rename("cycles_baseline"), ["workload", "host"])
    speedups = designs.assign(speedup=designs["cycles_baseline"] / designs["cycles"]).pivot_table(
        "speedup", ["workload", "design"], "host", sort=False
    )
    speedups = speedups.reindex(columns=DESIGN_HOSTS).set_axis(range(len(DESIGN_HOSTS)), axis=1)
    speedups = speedups.add_prefix("on").reset_index().sort_values("workload", kind="stable")
    speedups["stale"] = bool(table["stale"].any())
    of_designs = {"Workload": "{workload}", "Design": "{design}"}
    of_designs |= {HOSTS[host][0]: f"{{on{n}:.3f}}" for n, host in enumerate(DESIGN_HOSTS)}
    return {
        "nested-floor": stored_table(floors, maker, of_floors),
        "nested-designs": stored_table(speedups, maker, of_designs),
    }
