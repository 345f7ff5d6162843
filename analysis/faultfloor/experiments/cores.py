"""Faults and `exec`s on many cores, beside Matthew Dillon's (DragonFly BSD, 2019)."""

import functools
from collections.abc import Iterator

import pandas as pd

from faultfloor.engines.traffic import LINE_BYTES
from faultfloor.experiments.findings import SWITCHABLE, Findings, sizes_of, trial, turning_on
from faultfloor.profiles.tables import diff_flat_profiles
from faultfloor.report import bars
from faultfloor.report.exhibit import Exhibits, tabulated
from faultfloor.report.paper import PALETTE, Chart, new_figure, paper_style
from faultfloor.runner.points import Point

WORK = ["case", "setting"]
# On a Ryzen 2400G with 4 cores and 8 threads, before and after his change: one thread, then all.
PUBLISHED = {
    ("zero-fill", "processes"): ("550K to 604K", "1.2M to 1.7M"),
    ("exec", "dynamic"): ("3,180 to 3,650", "15,160 to 19,600"),
    ("exec", "static"): ("10,307 to 12,443", "60,800 to 78,900"),
}
# Haswell's L3 and eight L2s hold 10 MiB.
DIRTY_KIB = 11_264


def points(full: bool, machine: str) -> Iterator[Point]:
    point = functools.partial(trial, machine=machine)
    fill = sizes_of(pages=256, dirty_kib=DIRTY_KIB) if full else sizes_of(pages=24)
    execs = sizes_of(execs=2 if full else 1)
    work = [
        ("zero-fill", "threads", "fill-rate", fill),
        ("zero-fill", "processes", "fill-rate", fill | sizes_of(processes=1)),
        ("exec", "static", "exec-rate-static", execs),
    ]
    if full:
        work.append(("exec", "dynamic", "exec-rate-dynamic", execs))
    for case, setting, workload, sizes in work:
        for count in (1, 2, 4, 8) if full else (1, 2):
            yield point(case, setting, workload, SWITCHABLE | sizes, cores=count)
    sizes = sizes_of(pages=128, processes=8) if full else sizes_of(pages=16, processes=2)
    for setting, values in {
        "each mapping": {},
        "each page too": turning_on("page_entries"),
    }.items():
        for count in (1, 4) if full else (1,):
            yield point(
                "shared-map", setting, "shared-map", SWITCHABLE | sizes | values, cores=count
            )


def _grown(found: Findings, fewer: str, run: str) -> str:
    """The kernel function, or the idle time, that grew most for each operation since `fewer`."""
    profiles = (
        (profile := found.profile(name)).assign(
            cycles=profile["cycles"] // found.runs["guest_operations"][name]
        )
        for name in (fewer, run)
    )
    changes = diff_flat_profiles(*profiles).query("file in ('[kernel]', '')")
    return "" if run == fewer else "{function} +{change:,}".format_map(changes.iloc[0])


def _transfers_a_fault(runs: pd.DataFrame) -> pd.Series:
    """The count is a difference of two statistics, which can leave it a few lines below zero."""
    return runs["transfers"].clip(lower=0) / runs["faults"]


def scaling(found: Findings) -> pd.DataFrame:
    """`rate` is operations a second, over all cores."""
    runs = found.runs[found.runs["case"] != "shared-map"].reset_index()
    seconds = runs["cycles"] / runs["clock_mhz"] / 1e6
    moved = LINE_BYTES * (runs["memory_read_lines"] + runs["memory_written_lines"])
    rows = runs.assign(
        rate=runs["guest_operations"] / seconds,
        bytes_a_fault=moved / runs["faults"],
        gigabytes=moved / seconds / 1e9,
        bandwidth_percent=100 * moved / seconds / 2**20 / runs["bandwidth_mib"],
        transfers_a_fault=_transfers_a_fault(runs),
    )
    fewer = rows.groupby(WORK)["run"].shift().fillna(rows["run"])
    pairs = zip(fewer, rows["run"], strict=True)
    return rows.assign(
        speed_up=rows["rate"] / bars.of_reference(rows, "rate", WORK),
        grown=[_grown(found, *pair) for pair in pairs],
    )


def tracking(found: Findings) -> pd.DataFrame:
    """`tracking_kib` is for the shared region while every process has it mapped."""
    runs = found.runs[found.runs["case"] == "shared-map"].sort_values("cores", kind="stable")
    mapped = runs["workload_processes"] * runs["workload_pages"]
    entries = runs["guest_page_entries"] * mapped * runs["guest_page_entry_bytes"]
    rows = runs.assign(
        work=(runs["user_cycles"] + runs["system_cycles"]) / mapped,
        transfers_a_fault=_transfers_a_fault(runs),
        entries=found.sums("ff_add_entry", "entries"),
        tracking_kib=(runs["workload_processes"] * runs["guest_mapping_bytes"] + entries) / 1024,
        allocated_kib=4 * runs["guest_allocated_pages"],
    )
    return rows.assign(
        percent=100 * (rows["work"] / bars.of_reference(rows, "work", ["cores"]) - 1)
    )


def _published(rows: pd.DataFrame, tracked: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    for (case, setting), figures in PUBLISHED.items():
        own = rows[(rows["case"] == case) & (rows["setting"] == setting)]
        for said, (_, row) in zip(
            figures, own.iloc[[0, -1] * bool(len(own))].iterrows(), strict=False
        ):
            who = "one thread" if row["cores"] == 1 else "all threads"
            yield (
                f"{case} per second, {setting}, {who}",
                said,
                f"{row['rate']:,.0f} on {row['cores']} core" + "s" * (row["cores"] > 1),
            )
    most = rows[(rows["case"] == "zero-fill") & (rows["setting"] == "processes")].iloc[-1]
    text = "{gigabytes:.1f} GB/s on {cores} cores, {bandwidth_percent:.0f}% of the machine's"
    yield "Bandwidth of zero-fill", "25 GB/s on 32 cores, the limit", text.format_map(most)
    shared = tracked[tracked["cores"] == tracked["cores"].max()]
    text = "{transfers_a_fault:.1f} on {cores} cores, tracking {setting}"
    ours = "; ".join(text.format_map(row) for _, row in shared.iterrows())
    yield "Cache-line transfers of a concurrent fault", "4, tracking each page", ours


@paper_style
def _chart(rows: pd.DataFrame, width: str) -> Chart:
    figure = new_figure(width, 2.3)
    panels = {
        "speed_up": "speed-up over one core",
        "gigabytes": "memory traffic (GB/s)",
        "transfers_a_fault": "transfers per fault",
    }
    counts = sorted(set(rows["cores"]))
    for axes, (column, label) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for number, (work, own) in enumerate(rows.groupby(WORK, sort=False)):
            style = {"color": PALETTE[number], "marker": "os^D"[number], "ms": 3.5}
            axes.plot(own["cores"], own[column], label=", ".join(map(str, work)), **style)
        axes.set(xlabel="cores", ylabel=label, xticks=counts, ylim=(0, None))
    first = figure.axes[0]
    first.plot(counts, counts, ":", color="#777777", label="perfect scaling")
    first.set_ylim(0, 1.05 * counts[-1])
    columns = 5 if figure.get_figwidth() > 5 else 2
    figure.legend(*first.get_legend_handles_labels(), ncols=columns, loc="outside lower center")
    return bars.chart(
        figure, rows, [*WORK, "cores", "rate", *panels], "Faults and execs on many cores"
    )


def exhibits(found: Findings, width: str = "acm-wide") -> Exhibits:
    rows, tracked = scaling(found), tracking(found)
    rates = {
        "Work": "{case}, {setting}",
        "Cores": "{cores}",
        "Per second": "{rate:,.0f}",
        "Scaling": "{speed_up:.2f}",
        "Memory (GB/s)": "{gigabytes:.1f}",
        "Bytes per fault": "{bytes_a_fault:,.0f}",
        "Transfers per fault": "{transfers_a_fault:.1f}",
        "Grew most since the row above (cycles per operation)": "{grown}",
    }
    entries = {
        "Tracking": "{setting}",
        "Cores": "{cores}",
        "Cycles per mapped page": "{work:,.0f}",
        "Change": "{percent:+z.1f}%",
        "Transfers per fault": "{transfers_a_fault:.1f}",
        "Entries made": "{entries:,}",
        "Tracking (KiB)": "{tracking_kib:,.1f}",
        "Allocated (KiB)": "{allocated_kib:,}",
    }
    return {
        "cores": tabulated(rows, rates),
        "cores-tracking": tabulated(tracked, entries),
        "cores-published": bars.beside_published(_published(rows, tracked), rows),
        "cores-scaling": _chart(rows, width),
    }
