"""`sweep`, `status` and `plot`."""

import json
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_notes, print_table
from faultfloor.processes import processors
from faultfloor.storage import check_folder

if TYPE_CHECKING:
    import pandas as pd

    from faultfloor.sweep.estimate import Estimate

MOST_CAUSES = 10


def register(commands: Commands) -> None:
    parser = options.add_command(commands, sweep, "sweep")
    parser.add_argument("study", type=Path, metavar="STUDY.toml")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: by the study's name")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="default: one for each processor, or 100 on Slurm"
    )
    parser.add_argument("--slurm", action="store_true", help="submit job arrays, and return")
    parser.add_argument("--dry-run", action="store_true", help="only count, and estimate the time")
    parser.add_argument("--json", action="store_true", help="print only the counts")
    options.add_gem5(parser)
    parser.add_argument("--kernel", type=Path, metavar="VMLINUX", help="boot your own kernel")

    parser = options.add_command(commands, status, "status")
    parser.add_argument("out", type=Path, metavar="DIR", help="a sweep's folder")
    parser.add_argument("--json", action="store_true", help="print only the counts")

    parser = options.add_command(commands, plot, "plot")
    parser.add_argument("sweep", type=Path, metavar="DIR", help="a sweep's folder")
    options.add_width(parser, "acm")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: its subfolder figures")


def _print_estimate(estimate: "Estimate", jobs: int, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(estimate) | {"jobs": jobs, "seconds": estimate.seconds(jobs)}))
        return
    runs = " and ".join(f"{count:,} on {name}" for name, count in estimate.simulations.items())
    print(f"{estimate.points:,} points, of which {estimate.repriced:,} are re-priced")
    print(f"Simulations: {runs}, of which {estimate.done:,} are done")
    if estimate.confirmations:
        print(f"Then up to {estimate.confirmations:,} on gem5, to confirm")
    time = timedelta(seconds=round(estimate.seconds(jobs)))
    print(f"Estimated time: {time}, {jobs} at a time, without builds and gem5's first boots")
    print_notes(f"The estimate rests on {basis}." for basis in estimate.bases)


def _report(table: "pd.DataFrame", out: Path, as_json: bool, **more: Any) -> int:
    """Returns the exit status."""
    from faultfloor.sweep.store import POINTS_FOLDER

    counts = {str(state): int(count) for state, count in table["status"].value_counts().items()}
    bad = table[table["status"].isin(["failed", "damaged"])].drop_duplicates("run")
    folders = [str(out / POINTS_FOLDER / run) for run in bad["run"]]
    if as_json:
        causes = dict(zip(folders, bad["cause"], strict=True))
        print(json.dumps({"points": len(table), "status": counts, "causes": causes, **more}))
        return int(not bad.empty)
    tally = table.groupby(["role", "maker", "status"], sort=False).size().reset_index()
    print_table(
        f"{len(table):,} points in {out}",
        ["role", "engine", "status", "points"],
        tally.to_numpy().tolist(),
    )
    for folder, cause in list(zip(folders, bad["cause"], strict=True))[:MOST_CAUSES]:
        print(f"{folder}: {cause}")
    if len(bad) > MOST_CAUSES:
        print(f"... and {len(bad) - MOST_CAUSES:,} more, in the table's column `cause`")
    return int(not bad.empty)


def _print_errors(table: "pd.DataFrame") -> None:
    from faultfloor.metrics.pareto import CONFIRMED, error_summary, screening_errors

    if table["role"].isin(CONFIRMED).any():
        summary = error_summary(screening_errors(table)).drop(columns=["maker", "stale"])
        figures = ["cycles: mean", "worst", "speed-up: mean", "worst"]
        print_table(
            "Screening against gem5: absolute errors, in percent",
            ["role", "screened by", "points", "missing", *figures],
            summary.to_numpy().tolist(),
        )


def sweep(arguments: Arguments) -> int:
    """Run what is missing of a study's points, here or on Slurm."""
    from faultfloor.sweep import driver, slurm
    from faultfloor.sweep.cases import Engines
    from faultfloor.sweep.estimate import estimate
    from faultfloor.sweep.space import Space
    from faultfloor.sweep.study import MAX_TASKS
    from faultfloor.sweep.table import TABLE_FILE

    out = arguments.out or options.OUT / arguments.study.stem
    driver.check_jobs(arguments.jobs, MAX_TASKS if arguments.slurm else driver.MAX_JOBS)
    jobs = arguments.jobs or (slurm.DEFAULT_TASKS if arguments.slurm else processors())
    space = Space(arguments.study, Engines(arguments.gem5, arguments.kernel))
    if arguments.dry_run:
        _print_estimate(estimate(space, out), jobs, arguments.json)
        return 0
    if arguments.slurm:
        slurm.check_slurm(out)
        planned = driver.Sweep(space, out)
        with planned.minding_the_disk():
            numbers = slurm.submit(planned, jobs)
        queued = f"Submitted the jobs {' '.join(map(str, numbers))}. See `faultfloor status {out}`."
        text = queued if numbers else f"Every point in {out} is done."
        print(json.dumps({"jobs": numbers}) if arguments.json else text)
        return 0
    table = driver.Sweep(space, out).run(jobs)
    _report(table, out, arguments.json)
    if not arguments.json:
        _print_errors(table)
        print_notes(filter(None, table["caveats"].unique()))
        print(f"Table: {out / TABLE_FILE}")
    return int((table["status"] != "done").any())


def status(arguments: Arguments) -> int:
    """Say how far a sweep is, and why any of its points failed."""
    from faultfloor.sweep import slurm
    from faultfloor.sweep.store import Store
    from faultfloor.sweep.table import load_sweep

    out = arguments.out
    # The queue comes first: if it is empty, the table that is read after it is final.
    jobs = slurm.submitted(out)
    queue = slurm.queue_states(jobs) if jobs else {}
    table, store = load_sweep(out), Store(out)
    unfinished = table.loc[table["status"] != "done", "run"].unique()
    table.loc[table["run"].isin(list(filter(store.is_running, unfinished))), "status"] = "running"
    exit_status = _report(table, out, arguments.json, slurm=queue)
    if arguments.json:
        return exit_status
    if queue is None:
        print("Slurm does not answer.")
    elif queue:
        print("Slurm's tasks:", ", ".join(f"{count} {state}" for state, count in queue.items()))
    elif len(unfinished) and "running" not in set(table["status"]):
        print("Nothing runs. The same `sweep` command does the rest.")
    return exit_status


def plot(arguments: Arguments) -> None:
    """Draw a sweep's figures as PDF, SVG and PNG, and write its tables as LaTeX and CSV."""
    from faultfloor.report.gallery import Gallery
    from faultfloor.report.tables import save_table
    from faultfloor.sweep.table import load_sweep

    out = arguments.out or arguments.sweep / "figures"
    check_folder(out)
    gallery = Gallery(load_sweep(arguments.sweep), arguments.sweep, arguments.width)
    charts, tables = gallery.charts(), gallery.tables()
    for name, chart in charts.items():
        chart.save(out / name)
    for name, table in tables.items():
        save_table(table, out / name)
    print(f"In {out}: the figures {', '.join(charts)}, and the tables {', '.join(tables)}")
