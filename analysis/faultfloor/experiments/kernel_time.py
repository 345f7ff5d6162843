"""Kernel time in a compile, beside Nick Piggin's (LKML, 2005), and the leanest fault."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from faultfloor.experiments.findings import (
    SWITCHABLE,
    Findings,
    as_percent,
    sizes_of,
    time_changes,
    trial,
    turning_on,
)
from faultfloor.profiles.functions import ENTRY, KERNEL, RETURN
from faultfloor.profiles.tables import diff_flat_profiles, summary
from faultfloor.report import bars
from faultfloor.report.exhibit import Exhibits, Table, formatted, table_of, tabulated
from faultfloor.runner.points import Point

# Each change: the setting before it, and after it.
CHANGES = {
    "fault-around": ("no fault-around", "usual"),
    "dropping page entries": ("page entries", "switchable"),
    "a distribution's options": ("usual", "distribution"),
}
DIFFPROFILES = {
    "fault-around": "kernel-diff",
    "a distribution's options": "kernel-diff-distribution",
}
PUBLISHED_SHARES = {"haswell": 80.7, "core-duo": 58.0}
SHOWN = 12


def points(full: bool, machine: str) -> Iterator[Point]:
    point = functools.partial(trial, machine=machine)
    kernels: dict[str, dict[str, object]] = {
        "no fault-around": {"kernel.build": "usual", "kernel.fault_around_pages": 1},
        "usual": {"kernel.build": "usual"},
    }
    if full:
        kernels |= {
            "switchable": SWITCHABLE,
            "page entries": turning_on("page_entries"),
            "distribution": {"kernel.build": "distribution"} | turning_on("verw", "memcg"),
        }
    for setting, values in kernels.items():
        sizes = sizes_of(files=2 if full else 1) | {"guest.bits": 64}
        yield point("kbuild-compile", setting, "kbuild-compile", sizes | values, engine="qemu")
    loops = [("haswell", "qemu"), ("core-duo", "qemu")]
    if full:
        loops.append(("haswell", "gem5"))
    for build in ("usual", "leanest") if full else ("usual",):
        # The published shares are each for one machine.
        for own, engine in loops:
            keys = {"kernel.build": build}
            loop = point(own, build, "zero-page", keys, engine=engine, machine=own)
            # A repeat may hold a timer tick, whose work would count as that of so few faults.
            yield replace(loop, repeats=1)


def changes(found: Findings) -> pd.DataFrame:
    """A row for each change that was run. Kernel time includes entry and return."""
    runs = found.runs.query("case == 'kbuild-compile'").reset_index().set_index("setting")
    runs = runs.assign(
        share=100 * runs["system_cycles"] / (runs["system_cycles"] + runs["user_cycles"])
    )
    pairs = {name: pair for name, pair in CHANGES.items() if set(pair) <= set(runs.index)}
    before, after = (
        runs.loc[[pair[side] for pair in pairs.values()]].set_axis(list(pairs)) for side in (0, 1)
    )
    percents = {
        f"{name}_percent": 100 * (after[name] / before[name] - 1)
        for name in ("system_cycles", "cycles")
    }
    earlier = before[["run", "system_cycles", "faults", "share"]].add_prefix("old_")
    total = as_percent(time_changes(after, before))
    return (
        after.assign(**percents, total_change=total)
        .join(earlier)
        .rename_axis("change")
        .reset_index()
    )


def diffprofile(found: Findings, before: str, after: str) -> pd.DataFrame:
    """Of two runs' kernel time, from most grown to most shrunk."""
    profiles = (found.profile(run) for run in (before, after))
    return diff_flat_profiles(
        *(p[(p["file"] == KERNEL) | p["function"].isin([ENTRY, RETURN])] for p in profiles)
    )


def loops(found: Findings) -> pd.DataFrame:
    runs = found.runs[found.runs["case"].isin(PUBLISHED_SHARES)]
    runs = runs.sort_values(["case", "engine"], ascending=[False, True], kind="stable")
    floor = runs["entry_cycles"] + runs["return_cycles"]
    published = runs["case"].map(PUBLISHED_SHARES)
    return runs.assign(
        software=runs["cycles"] / runs["faults"] - floor,
        published=published,
        allowed=floor * (100 / published - 1),
    )


def _leanest(rows: pd.DataFrame) -> pd.DataFrame:
    """The leanest loop of each machine, on the reference engine if it ran there."""
    return rows.sort_values(["engine", "setting"], kind="stable").groupby("case").head(1)


def _rest(found: Findings, rows: pd.DataFrame) -> Table:
    chosen, columns = _leanest(rows), {}
    for run, row in chosen.iterrows():
        profile = found.profile(str(run))
        profile = profile[~profile["function"].isin([ENTRY, RETURN])]
        cycles = profile.set_index("function")["cycles"].nlargest(len(profile)) / row["faults"]
        cells = [f"{name}: {n:.0f}" for name, n in cycles.head(SHOWN).items()]
        others = f"{len(cycles) - SHOWN} others: {cycles.iloc[SHOWN:].sum():.0f}"
        columns["{case}, {setting}, {maker}".format_map(row)] = [*cells, others]
    return table_of(pd.DataFrame(columns), chosen)


def _published(changed: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    for _, row in changed.iterrows():
        if row["change"] == "fault-around":
            time = "{system_cycles_percent:+.1f}%".format_map(row)
            yield "Kernel time after a memory-management change", "-7% (Piggin's patches)", time
            faults = f"{100 * (row['faults'] / row['old_faults'] - 1):+.0f}%"
            yield "Faults after fault-around", "-52%", faults
            yield "Total time after fault-around", "-2.0%", row["total_change"]
        elif row["change"] == "dropping page entries":
            shares = "{old_share:.1f}% to {share:.1f}%".format_map(row)
            yield "System share after dropping page entries", "15.6% to 11.2% (Dillon)", shares


def exhibits(found: Findings, width: str = "acm-wide") -> Exhibits:
    changed, rows = changes(found), loops(found)
    totals = {
        "Change": "{change}",
        "Kernel cycles": "{old_system_cycles:,} to {system_cycles:,}",
        "Kernel time": "{system_cycles_percent:+z.1f}%",
        "Total time": "{total_change}",
        "Faults": "{old_faults:,} to {faults:,}",
        "System share": "{old_share:.1f}% to {share:.1f}%",
    }
    shares = {
        "Machine": "{case}",
        "Engine": "{maker}",
        "Kernel": "{setting}",
        "Handler's instructions": "{handler_instructions:.0f}",
        "Software cycles": "{software:.0f}",
        "The published share allows": "{allowed:.0f}",
        "Floor share": "{floor_percent:.1f}%",
        "Published": "{published:g}%",
    }
    lines = {"Function": "{function}", "Before": "{before:,}", "After": "{after:,}"}
    lines |= {"Change": "{change:+,}", "Percent": "{percent:+z.1f}%"}
    diffs = {
        DIFFPROFILES[row["change"]]: table_of(
            formatted(summary(diffprofile(found, row["old_run"], row["run"]), SHOWN), lines),
            changed,
        )
        for _, row in changed.iterrows()
        if row["change"] in DIFFPROFILES
    }
    labelled = rows.assign(loop=rows["case"] + ", " + rows["maker"])
    panels = {"software": "software cycles per fault", "floor_percent": "floor share (%)"}
    chart = bars.bars(labelled, "loop", "setting", panels, "The zero-page loop, by kernel", width)
    marks = labelled.drop_duplicates("loop")
    for axes, column in zip(chart.figure.axes, ("allowed", "published"), strict=True):
        axes.plot(marks[column], range(len(marks)), "k|", ms=18, mew=1.5)
        axes.xaxis.label.set_text(axes.get_xlabel() + " (the black line is published)")
    return {
        "kernel-time": tabulated(changed, totals),
        **diffs,
        "kernel-leanest": tabulated(rows, shares),
        "kernel-rest": _rest(found, rows),
        "kernel-published": bars.beside_published(_published(changed), found.runs),
        "kernel-shares": chart,
    }
