"""Where stored results are made anew."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from faultfloor.build.guest import check_kernel
from faultfloor.build.images import kernel_symbols
from faultfloor.errors import Queued
from faultfloor.outputs import publishing
from faultfloor.paths import RESULTS
from faultfloor.runner.dispatch import Runner
from faultfloor.runner.points import Engines, Finished, Report, Study
from faultfloor.storage import written_atomically
from faultfloor.tables.csv_files import FORMAT, write_csv

MINIMAL_64, MINIMAL_32 = "64-bit", "32-bit"
FULLER_64, FULLER_32 = "64-bit distribution's", "32-bit distribution's"
# Of each point, where the usual number would take hours.
REPEATS = 3


def kind_of(kernel: Path) -> str:
    """A distribution's options include memory cgroups, and minimal ones do not."""
    has_cgroups = "mem_cgroup_init" in kernel_symbols(kernel)
    return f"{check_kernel(kernel)}-bit" + " distribution's" * has_cgroups


@dataclass(frozen=True)
class Workspace:
    """Runs stay in `work`, for reuse. What is worth storing goes to `results`."""

    work: Path
    results: Path
    runner: Runner = field(default_factory=Runner)
    queued: list[Queued] = field(default_factory=list)
    """What was left to Slurm, and so has not been stored yet."""
    kernels: dict[str, Path] = field(default_factory=dict)
    """The user's kernels of 2014, by `kind_of`."""
    tree: Path | None = None
    """The user's built tree of 2014."""

    def lacks(self, recipe: "Recipe") -> str:
        """The options that `recipe` needs and that were not given."""
        options = [f"a {kind} --kernel" for kind in recipe.kernels if kind not in self.kernels]
        if recipe.needs_tree and not self.tree:
            options.append("--tree")
        return " and ".join(options)

    def keep(self, file: Path, name: str | Path) -> None:
        """Only the checkout's own results, which git holds, are replaced without a receipt."""
        if self.results == RESULTS:
            (RESULTS / name).parent.mkdir(parents=True, exist_ok=True)
            with written_atomically(RESULTS / name) as partial:
                shutil.copyfile(file, partial)
            return
        with publishing(self.results) as staged:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, staged / name)

    def keep_table(self, rows: pd.DataFrame, name: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            write_csv(rows.assign(format=FORMAT), Path(scratch, name), "%.10g")
            self.keep(Path(scratch, name), name)

    @property
    def engines(self) -> Engines:
        return self.runner.engines

    def make(self, folder: str, study: Study, kept: dict[str, str]) -> bool:
        """`kept` has the stored name of each file to keep. Returns False if Slurm has the work."""
        try:
            self.runner.finish(study, self.work / folder)
        except Queued as queued:
            self.queued.append(queued)
            return False
        for file, name in kept.items():
            self.keep(self.work / folder / file, name)
        return True


Rows = Callable[[list[Finished]], pd.DataFrame]


def _write(
    tables: dict[str, Rows], _: pd.DataFrame, finished: list[Finished], folder: Path
) -> None:
    for name, rows in tables.items():
        write_csv(rows(finished).assign(format=FORMAT), folder / name, "%.10g")


def report_of(tables: dict[str, Rows]) -> Report:
    """`tables` has the function that makes each file's rows."""
    return Report(functools.partial(_write, tables), tuple(tables))


@dataclass(frozen=True)
class Recipe:
    simulate: Callable[[Workspace], object]
    minutes: int
    """On two cores, without builds and boots."""
    needs_gem5: bool = True
    kernels: tuple[str, ...] = ()
    """The kinds of kernel that the user must bring."""
    needs_tree: bool = False
