"""Simulates an investigation, and writes and reads the two tables that hold it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import Config, resolve
from faultfloor.engines.engine import Engine, choose_engine
from faultfloor.engines.stats import read_stats
from faultfloor.engines.traffic import traffic
from faultfloor.errors import BadInputError, unknown
from faultfloor.investigations.plans import PLANS, Run
from faultfloor.processes import in_parallel
from faultfloor.profiles.store import load_profile
from faultfloor.profiles.tables import flat_profile
from faultfloor.report.tables import checked_csv, write_csv
from faultfloor.results import ENGINE_FOLDER, Result, model_version
from faultfloor.storage import check_folder

FORMAT = 1
RUNS_FILE, FUNCTIONS_FILE = "runs.csv", "functions.csv.gz"
MAX_MIB = 64
HASHES = ("model", "kernel_sha256", "config_sha256")
TIMES = ["user_cycles", "system_cycles", "idle_cycles"]
NEEDED = (
    *("format", "investigation", "size", "run", "case", "setting", "design", "cycles", *TIMES),
    *("engine", "maker", *HASHES),
)
TEXT = (
    *("investigation", "size", "run", "case", "setting", "design", "machine", "engine", "maker"),
    *("version", "caveats", *HASHES, "function", "file"),
)


@dataclass(frozen=True)
class Findings:
    runs: pd.DataFrame
    """A row for each run, under its name."""
    functions: pd.DataFrame
    """Their flat profiles."""

    def profile(self, run: str) -> pd.DataFrame:
        return self.functions[self.functions["run"] == run].drop(columns="run")

    def sums(self, pattern: str, column: str = "cycles") -> "pd.Series[int]":
        """For each run, over the functions whose whole name matches."""
        rows = self.functions[self.functions["function"].str.fullmatch(pattern)]
        return rows.groupby("run")[column].sum().reindex(self.runs.index, fill_value=0)


def _row(run: Run, config: Config, result: Result, folder: Path) -> dict[str, object]:
    cycles, faults = result.cycles, result.faults
    stats = read_stats(folder / ENGINE_FOLDER / "stats.txt")
    return {
        "run": run.name,
        "case": run.case,
        "setting": run.setting,
        "design": run.design,
        "machine": config.machine.name,
        "cores": run.cores,
        "clock_mhz": config["core.clock_mhz"],
        "bandwidth_mib": config["memory.bandwidth_mib"],
        "cycles": result.roi.cycles,
        "instructions": result.roi.instructions,
        "user_cycles": cycles.user,
        "system_cycles": cycles.kernel + cycles.entry + cycles.return_,
        "idle_cycles": cycles.idle,
        "faults": faults.count,
        "entry_cycles": faults.entry_cycles,
        "handler_cycles": faults.handler_cycles,
        "return_cycles": faults.return_cycles,
        "handler_instructions": faults.handler_instructions,
        "floor_percent": 100 * faults.floor_share,
        **{f"{name}_count": result.priced[name].count for name in ("cr3_write", "verw")},
        **(traffic(stats) if result.engine == "gem5" else {}),
        **{key.replace(".", "_"): config[key] for key in config.workload.parameters},
        **{f"guest_{name.removeprefix('kernel.')}": n for name, n in result.guest.items()},
        "engine": result.engine,
        "maker": result.maker,
        "version": result.provenance[result.engine],
        **{key: result.provenance[key] for key in HASHES},
        "caveats": " ".join(result.caveats),
    }


def _checked(
    runs: list[Run], machine: str, overrides: Mapping[str, object], gem5: str | None
) -> list[tuple[Run, Engine, Config]]:
    """An override goes to the runs that have its key."""
    plain = [
        resolve(run.workload, run.machine or machine, run.design, cores=run.cores) for run in runs
    ]
    known = {key for config in plain for key in config.settings}
    for key in overrides:
        if key not in known:
            raise BadInputError(unknown("key", key, known))
        values = {(run.workload, run.values.get(key)) for run in runs}
        if len(values) > len({run.workload for run in runs}):
            raise BadInputError(f"--set {key}: the investigation itself varies it")
    names = {run.engine for run in runs}
    engines = {name: choose_engine(name, gem5 if name == "gem5" else None) for name in names}
    checked = []
    for run, config in zip(runs, plain, strict=True):
        taken = {key: value for key, value in overrides.items() if key in config.settings}
        engine = engines[run.engine]
        checked.append((run, engine, engine.check(config.with_values({**run.values, **taken}))))
    return checked


def investigate(
    name: str,
    out: Path,
    full: bool = False,
    machine: str = "haswell",
    overrides: Mapping[str, object] | None = None,
    gem5: str | None = None,
) -> Findings:
    """Every run is checked first. They stay in `out`, and are reused while their inputs hold."""
    if name not in PLANS:
        raise BadInputError(unknown("investigation", name, PLANS))
    checked = _checked(list(PLANS[name](full)), machine, overrides or {}, gem5)
    check_folder(out)

    def simulate(item: tuple[Run, Engine, Config]) -> tuple[dict[str, object], pd.DataFrame]:
        run, engine, config = item
        result = engine.run_unless_done(config, folder := out / run.name)
        profile = flat_profile(load_profile(folder)[1]).drop(columns="percent")
        return _row(run, config, result, folder), profile.assign(run=run.name)

    rows, profiles = zip(*in_parallel(simulate, checked), strict=True)
    heading = {"format": FORMAT, "investigation": name, "size": "full" if full else "quick"}
    write_csv(pd.concat(profiles), out / FUNCTIONS_FILE)
    write_csv(pd.DataFrame(heading | row for row in rows), out / RUNS_FILE, "%.10g")
    return load_findings(out, name)


def _read(path: Path, needed: tuple[str, ...]) -> pd.DataFrame:
    with checked_csv(path, MAX_MIB) as table:
        if absent := [name for name in needed if name not in table]:
            raise ValueError(f"it has no column {absent[0]}")
        if table.empty or table[list(needed)].isna().any(axis=None):
            raise ValueError("it is cut short, or a cell was emptied")
        for name in table.columns:
            numbers = pd.to_numeric(table[name], errors="coerce")
            others = table[name][numbers.isna()].dropna()
            users_notes = name not in needed and len(others) and not numbers.count()
            if name in TEXT or users_notes:
                table[name] = table[name].fillna("")
            elif len(others):
                raise ValueError(f"row {others.index[0] + 2} has {name} {others.iloc[0]!r}")
            else:
                table[name] = numbers
        return table


def load_findings(folder: Path | str, name: str) -> Findings:
    """What `investigate` wrote to `folder` for the investigation `name`."""
    path = Path(folder) / RUNS_FILE
    runs = _read(path, NEEDED)
    if set(runs["format"]) != {FORMAT}:
        raise BadInputError(
            f"{path} has format {runs['format'].max()}; this release reads {FORMAT}"
        )
    if set(runs["investigation"]) != {name}:
        raise BadInputError(f"{path} is of {runs['investigation'].iloc[0]}, not of {name}")
    if not set(runs["engine"]) <= {"gem5", "qemu"}:
        raise BadInputError(f"{path} is damaged: it names an unknown engine")
    functions = _read(path.with_name(FUNCTIONS_FILE), ("run", "function", "cycles", "entries"))
    runs = runs.set_index("run").assign(
        stale=lambda runs: runs["model"] != runs["engine"].map(model_version)
    )
    totals = runs[TIMES].sum(axis=1)
    if functions.groupby("run")["cycles"].sum().to_dict() != totals.to_dict():
        raise BadInputError(f"{FUNCTIONS_FILE} does not add up to {path}. Run it again.")
    return Findings(runs, functions)
