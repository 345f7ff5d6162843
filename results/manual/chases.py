"""The latency of each cache, and the reach of each TLB, from rings of dependent loads."""

from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import resolve
from faultfloor.report.exhibit import Exhibits
from faultfloor.runner.points import Finished, Point, Study
from faultfloor.tables.csv_files import Schema, load_table, origin, with_staleness
from manual.pages import stored_table
from manual.workspace import Workspace, report_of

# Machine, level, pages, passes of warm-up, and the published cycles (InstLatx64).
CACHE_RINGS = (
    ("haswell", "L1", 4, 2, "4"),
    ("haswell", "L2", 32, 2, "12"),
    ("haswell", "L3", 256, 1, "36 to 43"),
    ("haswell", "memory", 256, 0, "about 210"),
    ("core-duo", "L1", 4, 2, "3"),
    ("core-duo", "L2", 32, 2, "14"),
    ("core-duo", "memory", 256, 0, "about 200"),
)
# On either side of each TLB's reach.
TLB_RINGS = {"haswell": (64, 80, 1024, 1152), "core-duo": (128, 160)}
TABLE_FILE = "chases.csv"
SCHEMA = Schema(
    "a table of rings",
    ("machine", "level", "published", "engine"),
    ("pages", "cycles"),
    ("published",),
)


def _rows(finished: list[Finished]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **point.labels,
            "cycles": result.guest["tsc_cycles"] / result.guest["loads"],
            **origin(result),
        }
        for point, result, _ in finished
    )


def study() -> Study:
    """A ring either fills a cache, or has one line in each page."""
    rings = [(*ring, 64) for ring in CACHE_RINGS]
    rings += [(name, "TLB", pages, 2, "", 1) for name, each in TLB_RINGS.items() for pages in each]
    points = []
    for machine, level, pages, warmup, published, lines in rings:
        sizes = {"pages": pages, "lines": lines, "warmup": warmup, "loads": 4096}
        values = {"guest.bits": 64} | {f"workload.{key}": size for key, size in sizes.items()}
        config = resolve("pointer-chase", machine, overrides=values)
        labels = {"machine": machine, "level": level, "pages": pages, "published": published}
        folder = f"{machine}-{level}-{pages}"
        points.append(Point("gem5", "pointer-chase", config, folder=folder, labels=labels))
    return Study(points, report_of({TABLE_FILE: _rows}))


def store(workspace: Workspace) -> None:
    workspace.make("chases", study(), {TABLE_FILE: TABLE_FILE})


def exhibits(results: Path, width: str) -> Exhibits:
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    caches = {"Level": "{level}", "Cycles": "{cycles:.1f}", "Published": "{published}"}
    tlbs = {"Pages": "{pages}", "Cycles": "{cycles:.1f}"}
    is_tlb = rows["level"] == "TLB"
    return {
        "caches": stored_table(rows[~is_tlb], "gem5", {"Machine": "{machine}"} | caches),
        "tlbs": stored_table(rows[is_tlb], "gem5", {"Machine": "{machine}"} | tlbs),
    }
