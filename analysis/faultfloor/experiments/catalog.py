"""The shipped workloads and their variants, as `validate`, `survey` and `compare` name them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from faultfloor.arguments import Values
from faultfloor.config.resolve import resolve
from faultfloor.config.workloads import prepared_names, workload_names
from faultfloor.errors import BadInputError, unknown
from faultfloor.runner.points import Engines, Point
from faultfloor.studies.expansion import study_of
from faultfloor.studies.file import WorkloadEntry

LOOPS = "core-kernel"
# These time single instructions, and stand for no program.
MEASURING = {LOOPS, "crossings", "instruction-loops", "page-fill", "pointer-chase", "probes"}
# These are meant for several cores or for a switch, or they time the core for a comparison.
SPECIAL = {"exec-rate-dynamic", "exec-rate-static", "fill-rate", "idle-bursts", "sharing"}
SPECIAL |= {"core-probes", "published-paths", "whole-programs"}
LONG = (
    *("kbuild-compile", "kbuild-noop", "node-start", "python-start"),
    *("redis-latency", "redis-snapshot", "sqlite"),
)


@dataclass(frozen=True)
class Preset:
    """A shipped workload at the sizes that a name stands for."""

    name: str
    workload: str
    sizes: Mapping[str, int | str] = field(default_factory=dict)
    quick_sizes: Mapping[str, int] = field(default_factory=dict)
    long: bool = False
    """Whether gem5 takes minutes, so that `validate` runs it only when it is named."""

    @property
    def is_workload(self) -> bool:
        return self.workload not in MEASURING

    def entry(self, overrides: Values, full: bool) -> WorkloadEntry:
        """A size that the user has set outranks the preset's."""
        sizes = {**self.sizes, **({} if full else self.quick_sizes)}
        values = {f"workload.{key}": value for key, value in sizes.items()}
        own = {key: value for key, value in values.items() if key not in overrides}
        return WorkloadEntry.model_construct(workload=self.workload, name=self.name, set=own)


KERNELS = (
    Preset(LOOPS, LOOPS),
    Preset("chase-l1", "pointer-chase", {"pages": 4}),
    Preset("chase-l2", "pointer-chase", {"pages": 32}),
    Preset("chase-memory", "pointer-chase", {"pages": 128, "warmup": 0}),
    Preset("chase-tlb", "pointer-chase", {"pages": 160, "lines": 1}),
    Preset("rep-stos", "page-fill", {"pages": 128, "method": 0}),
    Preset("rep-movs", "page-fill", {"pages": 128, "method": 1}),
    Preset("non-temporal", "page-fill", {"pages": 32, "method": 2}),
    Preset("plain-stores", "page-fill", {"pages": 32, "method": 3}),
)
VARIANTS = (
    Preset("file-map-single", "file-map", {"around": 1}),
    Preset("alloc-churn-jemalloc", "alloc-churn", {"allocator": 1}),
    Preset("alloc-churn-mimalloc", "alloc-churn", {"allocator": 2}),
    Preset("replay", "replay", quick_sizes={"faults": 60}),
    Preset("replay-kbuild-noop", "replay", {"trace": "kbuild-noop"}, long=True),
    *(Preset(name, name, long=True) for name in LONG),
)


def presets() -> list[Preset]:
    """The small kernels, then every other shipped workload at its default size, or as varied."""
    apart = {each.workload for each in KERNELS} | SPECIAL | {*prepared_names()}
    plain = {name: Preset(name, name) for name in workload_names() if name not in apart}
    others = plain | {each.name: each for each in VARIANTS}
    return [*KERNELS, *(others[name] for name in sorted(others))]


def workloads() -> list[Preset]:
    """The presets that stand for a program."""
    return [each for each in presets() if each.is_workload]


def named(names: Sequence[str]) -> list[Preset]:
    known = {each.name: each for each in presets()}
    known |= {name: Preset(name, name, long=True) for name in prepared_names()}
    if strangers := [name for name in names if name not in known]:
        raise BadInputError(unknown("case", strangers[0], known))
    return [known[name] for name in dict.fromkeys(names)]


def points(
    engines: Engines,
    workloads: Sequence[Preset | WorkloadEntry],
    machine: str,
    overrides: Values,
    full: bool = False,
    **keys: Any,
) -> list[Point]:
    """The points of a study of one machine. `keys` are further keys of a study's file.

    Most workloads and designs have only a 64-bit form, so a machine without one gets it anyway.
    """
    if not (keys.get("kernel") or resolve("zero-page", machine)["identity.long_mode"]):
        overrides = {"guest.bits": 64, **overrides}
    entries = [w.entry(overrides, full) if isinstance(w, Preset) else w for w in workloads]
    keys |= {"workloads": entries, "machines": [machine], "set": dict(overrides), "full": full}
    return study_of(engines, **keys).points
