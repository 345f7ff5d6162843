"""A study's workloads, machines and designs, crossed, and the runs that are made of them."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from faultfloor.config import files
from faultfloor.config.parameter import Value
from faultfloor.config.resolve import Config, resolve
from faultfloor.config.workloads import TRACE_KEY, Workload, load_workload, workload_names
from faultfloor.engines.engine import Engine, choose_engine
from faultfloor.errors import BadInputError
from faultfloor.sweep.study import MAX_CASES, Study, WorkloadEntry, naming, repeated
from faultfloor.traces.format import read_header
from faultfloor.traces.replay import find_trace

Values = tuple[tuple[str, Value], ...]


@dataclass(frozen=True, eq=False)
class Case:
    """One workload, machine and design, before any key is varied."""

    workload: str
    """As the table names it."""
    config: Config
    fixed: dict[str, Value]
    """Those of the study's `set` that it takes."""

    def takes(self, key: str) -> bool:
        return key in self.config.settings

    @property
    def title(self) -> str:
        return f"{self.workload}, {self.config.machine.name}, {self.config.design.name}"


@dataclass(frozen=True)
class Run:
    """One simulation."""

    engine: str
    case: Case
    values: Values

    def config(self) -> Config:
        return self.case.config.with_values(self.case.fixed | dict(self.values))

    @property
    def title(self) -> str:
        return ", ".join([self.case.title, *(f"{key} = {value}" for key, value in self.values)])


@dataclass
class Engines:
    """Each engine, made when it is first needed. The fields are as for --gem5 and --kernel."""

    gem5: str | None = None
    kernel: Path | None = None
    _made: dict[str | None, Engine] = field(default_factory=dict)

    def __getitem__(self, name: str | None) -> Engine:
        if name not in self._made:
            gem5 = None if name == "qemu" else self.gem5
            self._made[name] = choose_engine(name, gem5, self.kernel)
        return self._made[name]


def checked(config: Config, key: str, given: object, folder: Path) -> Value:
    """`given` in the type of `key`. A trace's path leads from `folder`."""
    value = config.parameters[key].check(key, given)
    if key == TRACE_KEY:
        beside = folder / str(value)
        value = str(beside) if beside.is_file() or "/" in str(value) else value
        read_header(find_trace(str(value)))
    return value


def _workload(entry: WorkloadEntry, folder: Path) -> Workload:
    beside = folder / entry.workload
    is_own = entry.workload not in workload_names() and (beside.is_dir() or "/" in entry.workload)
    return load_workload(str(beside) if is_own else entry.workload)


def _layer(kind: str, name: str, folder: Path) -> str:
    """`name`, with each of its files' paths leading from `folder`."""
    parts = name.split("+") if kind == "design" and not (folder / name).is_file() else [name]
    presets = files.preset_names(kind)
    return "+".join(
        part if part in presets else str(files.find(kind, part, folder)) for part in parts
    )


def _refuse_namesakes(names: Iterable[str], advice: str = "") -> None:
    if twice := repeated(names):
        raise BadInputError(f"two are called {twice[0]}{advice}")


def _layers(kind: str, names: list[str], folder: Path) -> list[str]:
    found = [_layer(kind, name, folder) for name in names]
    _refuse_namesakes(files.load(kind, name).name for name in found)
    return found


def cross(study: Study, folder: Path, designs: list[str], place: str) -> list[Case]:
    """A case for each workload and machine with each of `designs`, which stand under `place`."""
    if (count := len(study.workloads) * len(study.machines) * len(designs)) > MAX_CASES:
        raise BadInputError(
            f"workloads, machines and designs make {count:,} cases; the limit is {MAX_CASES:,}"
        )
    with naming("workloads"):
        workloads = [(entry, _workload(entry, folder)) for entry in study.workloads]
        _refuse_namesakes((e.name or each.name for e, each in workloads), "; give one a `name`")
    with naming("machines"):
        machines = _layers("machine", study.machines, folder)
    with naming(place):
        designs = _layers("design", designs, folder)

    cases = []
    for (entry, workload), machine, design in itertools.product(workloads, machines, designs):
        with naming(place):
            config = resolve(
                workload, machine, design, cpu=study.cpu, cores=study.cores, full=study.full
            )
        shared = {key: given for key, given in study.set.items() if key in config.settings}
        with naming("set"):
            fixed = {key: checked(config, key, given, folder) for key, given in shared.items()}
        with naming("workloads", entry.name or workload.name):
            config.with_values({key: entry.set[key] for key in entry.set.keys() - config.settings})
            fixed |= {key: checked(config, key, given, folder) for key, given in entry.set.items()}
        cases.append(Case(entry.name or workload.name, config, fixed))
    return cases
