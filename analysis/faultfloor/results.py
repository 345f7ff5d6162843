"""The result of one run: `result.json`, its schema, and the folder around it."""

import fcntl
import functools
import itertools
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from faultfloor.config.text import read_json
from faultfloor.errors import BadInputError, invalid
from faultfloor.paths import GEM5_SCRIPTS, MODELS
from faultfloor.storage import hash_folders, write_atomically

SCHEMA = 1
RESULT_FILE = "result.json"
CONSOLE_FILE = "console.txt"
PROFILE_FILE = "profile.json.gz"
ENGINE_FOLDER = "engine"
# Code that gives every run of an earlier model the same cycles, and that model. Its results are
# then not stale. Any further change has another hash; docs/development.md says how to add one.
EXTENDS = {"a5ea2079dfad4493": "70906c514f7164ca"}


class StaleResultWarning(UserWarning):
    """A result was made by another version of the model."""


@functools.cache
def model_code(engine: str) -> str:
    """The hash of the code that decides an engine's cycles."""
    scripts = [GEM5_SCRIPTS / "faultfloor_gem5"] if engine == "gem5" else []
    return hash_folders(MODELS / "cost", MODELS / engine, *scripts)[:16]


def model_version(engine: str) -> str:
    """Names the model: by its code, or by earlier code that it only adds to."""
    return EXTENDS.get(code := model_code(engine), code)


class _Record(BaseModel):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True, frozen=True)


class Region(_Record):
    cycles: int
    instructions: int


class Cycles(_Record):
    user: int
    kernel: int
    idle: int
    entry: int
    return_: int = Field(alias="return")


class Events(_Record):
    """The events of one vector. Means are None where there were none."""

    count: int
    entry_cycles: float | None
    handler_cycles: float | None
    return_cycles: float | None
    handler_instructions: float | None
    entry_stages: dict[str, float]
    return_stages: dict[str, float]
    entry_kinds: dict[str, int]
    """How often each of a stage's prices applied."""
    return_kinds: dict[str, int]
    entry_waived: dict[str, int] = {}
    """How often a mechanism spared each stage its added cycles."""
    return_waived: dict[str, int] = {}


class Faults(Events):
    floor_share: float
    detection_cycles: float | None
    retry_cycles: float | None
    squashed_uops: float | None


class Timed(_Record):
    count: int
    cycles: float | None


class Returns(Timed):
    kinds: dict[str, int]
    waived: dict[str, int] = {}


class Host(_Record):
    seconds: float
    cpu_seconds: float
    peak_rss_bytes: int


class Sampled(_Record):
    """How a run's times were estimated, and the intervals of two of them."""

    windows: int
    instructions: int
    confidence: float
    cycles: tuple[int, int]
    floor_share: tuple[float, float]


class Summary(_Record):
    """What a sweep's table needs of a result, which is quicker to read than the whole."""

    schema_: int = Field(alias="schema")
    engine: Literal["gem5", "qemu"]
    repriced: bool = False
    """Whether it is predicted from another run, and not simulated."""
    priced_only: bool = False
    """Whether its mechanisms were only priced, and not executed."""
    sampled: Sampled | None = None
    provenance: dict[str, str]
    caveats: list[str]
    roi: Region
    cycles: Cycles
    faults: Faults
    guest: dict[str, int]

    @property
    def maker(self) -> str:
        """The engine, as tables and figures name it."""
        notes = {"priced": self.priced_only, "re-priced": self.repriced, "sampled": self.sampled}
        return self.engine + "".join(f" ({note})" for note, holds in notes.items() if holds)


class Result(Summary):
    config: dict[str, Any]
    sources: dict[str, str]
    vectors: dict[int, Events]
    other_returns: Returns
    priced: dict[str, Timed]
    storage_bits: int = 0
    mechanisms: dict[str, dict[str, float]] = {}
    """The statistics of each that was executed, over all cores."""
    host: Host

    @property
    def stale(self) -> bool:
        """Whether another version of the model made it."""
        return self.provenance.get("model") != model_version(self.engine)

    @property
    def title(self) -> str:
        config = self.config
        return (
            f"{config['workload']['name']} on {config['machine']}, simulated by {self.maker} "
            f"({config['cpu']}, {config['guest']['bits']}-bit guest)"
        )

    @property
    def system_share(self) -> float:
        """The part of the non-idle cycles that is not the user's code."""
        system = self.cycles.kernel + self.cycles.entry + self.cycles.return_
        return system / max(system + self.cycles.user, 1)

    def to_json(self) -> str:
        return self.model_dump_json(indent=1)

    def save(self, folder: Path) -> None:
        write_atomically(folder / RESULT_FILE, self.to_json() + "\n")


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested tables."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        table = nested
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    return nested


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The reverse of `nest`."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        inner = isinstance(value, dict)
        flat |= flatten(value, f"{prefix}{name}.") if inner else {prefix + name: value}
    return flat


def load_result(path: Path | str) -> Result:
    """Read a result folder, or its `result.json`. Warns if it is stale."""
    path = Path(path)
    if path.is_dir():
        if not (path / RESULT_FILE).exists():
            raise BadInputError(f"{path} has no {RESULT_FILE}: it holds no finished run")
        path /= RESULT_FILE
    try:
        result = Result.model_validate(read_json(path, "schema", SCHEMA))
    except ValidationError as error:
        raise invalid(path, error) from None
    if result.stale:
        message = f"{path} is stale: another version of the model made it"
        warnings.warn(message, StaleResultWarning, stacklevel=2)
    return result


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """Claim `folder` for one run. What an earlier run left moves to `replaced-N` inside it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInputError(f"cannot write results to {folder}: {error.strerror}") from error
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInputError(f"another run is writing to {folder}") from None
        ours = (folder / name for name in (RESULT_FILE, CONSOLE_FILE, PROFILE_FILE, ENGINE_FOLDER))
        if earlier := [path for path in ours if path.exists()]:
            names = (folder / f"replaced-{number}" for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
            aside.mkdir()
            for path in earlier:
                path.rename(aside / path.name)
        yield folder.resolve()
    finally:
        os.close(handle)
