"""Simulates each stored result anew. A product command does the work wherever there is one."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from faultfloor import progress
from faultfloor.artifact import experiments
from faultfloor.cases import cases
from faultfloor.engines.engine import Engine, choose_engine
from faultfloor.errors import RunFailedError
from faultfloor.investigations.runs import FUNCTIONS_FILE, RUNS_FILE
from faultfloor.paths import ROOT, STUDIES
from faultfloor.report.tables import write_csv
from faultfloor.results import RESULT_FILE
from faultfloor.storage import written_atomically
from faultfloor.sweep.archive import archive_sweep

MEASUREMENT = "measure-epyc.json"
SAMPLED_CASE = "kbuild-compile"


@dataclass(frozen=True)
class Bench:
    """Runs stay in `work`, for reuse. What is worth storing goes to `results`."""

    work: Path
    results: Path

    @property
    def gem5(self) -> Engine:
        return choose_engine("gem5")

    def command(self, folder: str, *words: str) -> Path:
        words += ("--out", str(self.work / folder))
        progress.console.print(f"faultfloor {shlex.join(words)}")
        if subprocess.run([sys.executable, "-m", "faultfloor", *words]).returncode:
            raise RunFailedError(f"`faultfloor {shlex.join(words)}` failed")
        return self.work / folder

    def keep(self, file: Path, name: str | Path) -> None:
        (self.results / name).parent.mkdir(parents=True, exist_ok=True)
        with written_atomically(self.results / name) as partial:
            shutil.copyfile(file, partial)

    def keep_table(self, table: pd.DataFrame, name: str) -> None:
        write_csv(table, self.results / name, "%.4f")


@dataclass(frozen=True)
class Recipe:
    simulate: Callable[[Bench], object]
    minutes: int
    """On two cores, without builds and boots."""
    needs_gem5: bool = True


def _floor(bench: Bench) -> None:
    for engine, name in (("gem5", "floor"), ("qemu", "floor-qemu")):
        for path in bench.command(name, "reproduce", f"--engine={engine}").glob(f"*/{RESULT_FILE}"):
            bench.keep(path, path.relative_to(bench.work))


def _survey(size: str, *flags: str) -> Callable[[Bench], None]:
    return lambda bench: bench.keep(
        bench.command(f"survey-{size}", "survey", *flags) / "survey.csv", f"survey-{size}.csv"
    )


def _validation(bench: Bench) -> None:
    whole = [case.name for case in cases() if case.name != SAMPLED_CASE]
    others = ["core-kernel", "zero-fill", "zero-page", "--machine=core-duo", "--machine=skylake"]
    sampled = [SAMPLED_CASE, "--machine=haswell", "--set=sampling.period=400000"]
    parts = {"haswell": [*whole, "--machine=haswell"], "others": others, "sampled": sampled}
    for name, words in parts.items():
        folder = bench.command(f"validation-{name}", "validate", *words)
        bench.keep(folder / "validation.csv", f"validation-{name}.csv")


def _designs(bench: Bench) -> None:
    bench.keep(bench.command("designs", "compare", "--engine=gem5") / "designs.csv", "designs.csv")


def _study(name: str) -> Callable[[Bench], None]:
    return lambda bench: archive_sweep(
        bench.command(name, "sweep", str(STUDIES / f"{name}.toml")), bench.results / name
    )


def _investigation(name: str) -> Callable[[Bench], None]:
    def simulate(bench: Bench) -> None:
        folder = bench.command(name, "investigate", name, "--full")
        for file in (FUNCTIONS_FILE, RUNS_FILE):
            bench.keep(folder / file, Path(name, file))

    return simulate


def _host(bench: Bench) -> None:
    """A missed limit is a result too."""
    table = bench.work / "host-cost.csv"
    table.unlink(missing_ok=True)
    subprocess.run([sys.executable, ROOT / "benchmarks" / "host_cost.py", f"--out={table}"])
    if not table.exists():
        raise RunFailedError("the benchmark failed")
    bench.keep(table, table.name)


RECIPES = {
    "floor": Recipe(_floor, 1),
    "chases": Recipe(lambda b: b.keep_table(experiments.chases(b.gem5), "chases.csv"), 1),
    "probes": Recipe(
        lambda b: b.keep_table(experiments.probes(b.gem5, b.results / MEASUREMENT), "probes.csv"), 1
    ),
    "sampling": Recipe(lambda b: b.keep_table(experiments.sampling(b.gem5), "sampling.csv"), 1),
    "replays": Recipe(lambda b: b.keep_table(experiments.replays(), "replays.csv"), 1, False),
    "survey-quick": Recipe(_survey("quick"), 1, False),
    "delivery": Recipe(_study("delivery"), 1, False),
    "design-space": Recipe(_study("design-space"), 15),
    "clearing": Recipe(_investigation("clearing"), 10),
    "cores": Recipe(_investigation("cores"), 35),
    "mitigations": Recipe(_investigation("mitigations"), 20),
    "kernel-time": Recipe(_investigation("kernel-time"), 5),
    "host": Recipe(_host, 25),
    "validation": Recipe(_validation, 20),
    "designs": Recipe(_designs, 55),
    "survey-full": Recipe(_survey("full", "--full"), 90, False),
}
