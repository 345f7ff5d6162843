"""Takes a plan through its phases, and keeps its table up to date."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import pandas as pd

from faultfloor import progress
from faultfloor.errors import BadInputError
from faultfloor.processes import processors
from faultfloor.storage import check_folder
from faultfloor.sweep import workers
from faultfloor.sweep.cases import Engines
from faultfloor.sweep.confirm import add_confirmations
from faultfloor.sweep.plan import Job, Plan
from faultfloor.sweep.space import Point, Space
from faultfloor.sweep.store import LOCK_FILE, Store, locked
from faultfloor.sweep.table import TABLE_FILE, filled, with_staleness, write_table

MAX_JOBS = 1024


def check_jobs(jobs: int | None, most: int = MAX_JOBS) -> None:
    if jobs is not None and not 1 <= jobs <= most:
        raise BadInputError(f"--jobs {jobs} is out of range: it takes 1 to {most}")


class Sweep:
    """A study's plan, and the folder in which it is carried out."""

    def __init__(self, space: Space, out: Path) -> None:
        check_folder(out)
        self.store = Store(out.absolute())
        if (out / TABLE_FILE).exists() and not self.store.points.is_dir():
            raise BadInputError(f"{out / TABLE_FILE} would be replaced. Choose another folder.")
        self.space, self.plan = space, Plan(space)

    def table(self) -> pd.DataFrame:
        return filled(self.plan.layout(), self.store)

    def save(self) -> pd.DataFrame:
        """Read and written under one lock, so that no sweep replaces a newer table by its own."""
        self.store.points.mkdir(parents=True, exist_ok=True)
        with locked(self.store.points / LOCK_FILE):
            table = self.table()
            write_table(table, self.store.out / TABLE_FILE)
        return table

    def pending(self, points: list[Point]) -> list[Job]:
        """The simulations of `points` that are not done. Names those that are damaged."""
        jobs = []
        for job in self.plan.jobs(points):
            stored = self.store.read(job.name, with_profile=True)
            if stored.status == "damaged":
                progress.console.print(f"{self.store.out}/{stored.cause}, and will be run again")
            jobs += [job] * (stored.status != "done")
        return jobs

    def confirmations(self) -> list[Point]:
        return add_confirmations(self.plan, self.table()) if self.space.study.confirm else []

    def simulate(self, points: list[Point], at_once: int) -> None:
        jobs = self.pending(points)
        started, ended, failed = time.monotonic(), 0, 0
        if kept := len(self.plan.jobs(points)) - len(jobs):
            progress.console.print(f"{kept:,} simulations are done already")

        def report(job: Job) -> None:
            nonlocal ended, failed
            stored = self.store.read(job.name)
            ended, failed = ended + 1, failed + (stored.status != "done")
            left = timedelta(seconds=round((time.monotonic() - started) * (len(jobs) / ended - 1)))
            state = f"{ended}/{len(jobs)}, {failed} failed, about {left} left"
            outcome = f"{stored.status}: {stored.cause}" if stored.cause else stored.status
            progress.console.print(f"[{state}] {job.run.title}, on {job.run.engine}: {outcome}")

        if jobs:
            progress.console.print(f"Running {len(jobs):,} simulations, {at_once} at a time")
            workers.run_jobs(jobs, self.store, self.space.engines, at_once, report)

    @contextmanager
    def minding_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if workers.is_disk_full(error):
                raise workers.disk_full(self.store) from error
            raise

    def run(self, at_once: int) -> pd.DataFrame:
        with self.minding_the_disk():
            try:
                self.save()
                self.simulate(self.plan.points, at_once)
                if confirmations := self.confirmations():
                    self.save()
                    self.simulate(confirmations, at_once)
            except KeyboardInterrupt:
                with suppress(OSError):
                    self.save()
                raise
            return with_staleness(self.save())


def run_sweep(
    study: Path | str,
    out: Path | str,
    jobs: int | None = None,
    gem5: str | None = None,
    kernel: Path | None = None,
) -> pd.DataFrame:
    """Run what `out` lacks of a study, in `jobs` local processes, and return its table."""
    check_jobs(jobs)
    return Sweep(Space(Path(study), Engines(gem5, kernel)), Path(out)).run(jobs or processors())
