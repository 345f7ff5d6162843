"""Sends a study to this host's processors or to Slurm."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from faultfloor.errors import BadInputError, Queued, RunFailedError
from faultfloor.processes import processors
from faultfloor.runner import slurm
from faultfloor.runner.points import MAX_JOBS, Engines, Finished, Study
from faultfloor.runner.sweep import Sweep

MOST_CAUSES = 5


@dataclass(frozen=True)
class Runner:
    """The fields `jobs` and `on_slurm` are --jobs and --slurm."""

    engines: Engines = field(default_factory=Engines)
    jobs: int | None = None
    on_slurm: bool = False

    def __post_init__(self) -> None:
        most = slurm.MAX_TASKS if self.on_slurm else MAX_JOBS
        if self.jobs is not None and not 1 <= self.jobs <= most:
            raise BadInputError(f"--jobs {self.jobs} is out of range: it takes 1 to {most}")

    @property
    def at_once(self) -> int:
        return self.jobs or (slurm.DEFAULT_TASKS if self.on_slurm else processors())

    def _start(self, study: Study, out: Path, foreground: bool) -> tuple[Sweep, pd.DataFrame]:
        if self.on_slurm:
            slurm.check_slurm(out)
        sweep = Sweep(study, out, self.engines, foreground)
        if not self.on_slurm:
            return sweep, sweep.carry_out(self.at_once)
        if numbers := slurm.submit(sweep, self.at_once):
            raise Queued(numbers, out)
        return sweep, sweep.finish()

    def sweep(self, study: Study, out: Path) -> pd.DataFrame:
        """The study's table, whatever became of its points. Raises `Queued` if Slurm has them."""
        return self._start(study, out, False)[1]

    def finish(self, study: Study, out: Path, foreground: bool = False) -> list[Finished]:
        """As `sweep`, but it gives each point's result, and fails unless every one is done."""
        sweep, table = self._start(study, out, foreground)
        if len(finished := sweep.finished()) == len(table):
            return finished
        bad = table[table["status"] != "done"].head(MOST_CAUSES)
        causes = [f"{out / row['folder']}: {row['cause']}" for _, row in bad.iterrows()]
        raise RunFailedError(
            f"{len(table) - len(finished)} of {len(table)} runs failed, so there is no report. "
            "The same command runs them again.\n" + "\n".join(causes)
        )
