"""Clearing pages while idle, beside Dougan, Mackerras and Yodaiken (OSDI 1999)."""

import pandas as pd

from faultfloor.artifact.exhibit import Exhibits, tabulated
from faultfloor.config.checks import LINES_PER_KIB
from faultfloor.investigations import showing
from faultfloor.investigations.runs import Findings

COUNTS = ("l1d_misses", "l2_misses", "memory_read_lines", "memory_written_lines")
PUBLISHED = {
    "idle, cached": "nearly twice as slow, from cache misses",
    "idle, uncached, discarded": "no change in time or misses",
    "idle, uncached, used": "much faster",
    "uncached idle task": "only suggested",
}


def policies(found: Findings) -> pd.DataFrame:
    """Figures are for each fresh page. `time` is the region's, less the sleep that was asked for,
    so it includes any lateness in waking."""
    runs = found.runs.sort_values("case", kind="stable", key=lambda c: c.factorize()[0])
    pages = runs["guest_operations"]
    asleep = runs["workload_bursts"] * runs["workload_idle_us"] * runs["clock_mhz"]
    loads = runs["workload_bursts"] * runs["workload_steps"] * runs["workload_working_kib"]
    rows = runs.assign(
        time=(runs["cycles"] - asleep) / pages,
        load_cycles=runs["guest_walk_cycles"] / loads / LINES_PER_KIB,
        **{name: runs[name] / pages for name in COUNTS},
    )
    changes = {
        f"{name}_percent": 100 * (rows[name] / showing.of_reference(rows, name, ["case"]) - 1)
        for name in ("time", "l2_misses")
    }
    return rows.assign(**changes)


def exhibits(found: Findings, width: str = "acm-wide") -> Exhibits:
    rows = policies(found)
    templates = {
        "Case": "{case}",
        "Clearing": "{setting}",
        "Time": "{time:,.0f}",
        "Change": "{time_percent:+z.1f}%",
        "L1D misses": "{l1d_misses:.1f}",
        "L2 misses": "{l2_misses:.1f}",
        "Memory reads, writes": "{memory_read_lines:.1f}, {memory_written_lines:.1f}",
        "Working set's load": "{load_cycles:.1f}",
        "Cleared while idle, used": "{guest_idle_cleared_pages:,}, {guest_idle_used_pages:,}",
    }
    text = "{case}: {time_percent:+z.1f}% time, {l2_misses_percent:+z.0f}% L2 misses"
    ours = {
        setting: "; ".join(text.format_map(row) for _, row in own.iterrows())
        for setting, own in rows.groupby("setting")
    }
    published = ((setting, said, ours[setting]) for setting, said in PUBLISHED.items())
    panels = {"time_percent": "% change in time", "l2_misses": "L2 misses for each page"}
    title = "Ways of clearing pages, against clearing on demand"
    return {
        "clearing": tabulated(rows, templates),
        "clearing-published": showing.beside_published(published, rows),
        "clearing-time": showing.bars(rows, "setting", "case", panels, title, width),
    }
