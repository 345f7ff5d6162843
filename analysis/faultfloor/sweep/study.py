"""The file that describes a study."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from faultfloor.config.parameters import MAX_CORES
from faultfloor.config.text import read_toml
from faultfloor.errors import BadInputError, invalid, unknown

FORMAT = 1
MAX_POINTS = 1_000_000
MAX_SIMULATIONS = 100_000
MAX_CASES = 2000
# Slurm's default MaxArraySize allows no more.
MAX_TASKS = 1000

Item = TypeVar("Item")


def _pairs(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in table.items():
        if isinstance(item, dict) and item:
            yield from _pairs(item, f"{prefix}{name}.")
        else:
            yield prefix + name, item


def repeated(items: Iterable[Item]) -> list[Item]:
    return [item for item, count in Counter(items).items() if count > 1]


def _dotted(table: object) -> object:
    """TOML nests a key whose dots are not quoted."""
    if not isinstance(table, dict):
        return table
    if twice := repeated(key for key, _ in _pairs(table)):
        raise ValueError(f"{twice[0]} is given twice")
    return dict(_pairs(table))


Keyed = Annotated[dict[str, Item], BeforeValidator(_dotted)]
Some = Annotated[list[Item], Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=4096)]
Word = Annotated[str, Field(pattern=r"^[!-~]+$")]
Seed = Annotated[int, Field(ge=0, le=10**9)]


class _Table(BaseModel, extra="forbid", strict=True):
    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest(cls, given: object) -> object:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return given


class WorkloadEntry(_Table):
    workload: Name
    name: Name | None = None
    set: Keyed[Any] = {}


def _entry(given: object) -> object:
    return {"workload": given} if isinstance(given, str) else given


class Sample(_Table):
    points: int = Field(ge=1)
    method: Literal["sobol", "latin", "saltelli"] = "sobol"
    seed: Seed = 1
    ranges: Keyed[Annotated[list[Any], Field(min_length=2, max_length=2)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_balanced(self) -> Self:
        if self.method != "latin" and self.points.bit_count() != 1:
            raise ValueError(f"points must be a power of two for {self.method}; latin takes any")
        return self

    @property
    def size(self) -> int:
        """Saltelli's scheme crosses two samples, once for each key."""
        return self.points * (len(self.ranges) + 2 if self.method == "saltelli" else 1)


class Confirm(_Table):
    front: int = Field(default=32, ge=0, le=10_000)
    random: int = Field(default=8, ge=0, le=10_000)
    seed: Seed = 1
    structures: bool = False


class Slurm(_Table):
    minutes: int = Field(default=240, ge=2, le=525_600)
    memory_mib: int = Field(default=2048, ge=256, le=1 << 22)
    partition: Word | None = None
    account: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None


class Study(_Table):
    description: str = ""
    workloads: Some[Annotated[WorkloadEntry, BeforeValidator(_entry)]]
    machines: Some[Name] = ["haswell"]
    designs: Some[Name] = ["baseline"]
    reference: Name | None = None
    engine: Literal["gem5", "qemu"] | None = None
    cpu: Literal["o3", "timing"] = "o3"
    cores: int = Field(default=1, ge=1, le=MAX_CORES)
    full: bool = False
    seeds: list[Seed] = []
    reprice: bool = False
    set: Keyed[Any] = {}
    grid: Keyed[Some[Any]] = {}
    sample: Sample | None = None
    confirm: Confirm | None = None
    slurm: Slurm = Slurm()

    @property
    def ranges(self) -> dict[str, list[Any]]:
        return self.sample.ranges if self.sample else {}

    @property
    def varied(self) -> list[str]:
        return [*self.grid, *self.ranges]

    @property
    def reference_design(self) -> str | None:
        return self.reference or ("baseline" if self.confirm else None)


@contextmanager
def naming(*places: object) -> Iterator[None]:
    """Put the file, or the key, in front of a refusal."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(": ".join(map(str, (*places, error)))) from None


def load_study(path: Path) -> Study:
    """Checks the file's form. Its names and values are checked as its space is laid out."""
    try:
        study = Study.model_validate(read_toml(path, FORMAT))
    except ValidationError as error:
        text = str(invalid(path, error)).replace("Value error, ", "")
        raise BadInputError(text.replace(f"{path}: : ", f"{path}: ")) from None
    with naming(path):
        own = {key for entry in study.workloads for key in entry.set}
        if twice := repeated([*study.set, *study.varied]) or sorted(own & set(study.varied)):
            raise BadInputError(f"{twice[0]} is in more than one of set, grid and sample.ranges")
        if twice_seeded := repeated(study.seeds):
            raise BadInputError(f"seeds: {twice_seeded[0]} is given twice")
    return study
