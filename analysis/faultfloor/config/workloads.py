"""A workload: a folder of C files and a `workload.toml`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from faultfloor.config.parameter import Parameter
from faultfloor.config.text import read_toml
from faultfloor.errors import BadInputError, invalid, unknown
from faultfloor.paths import BENCHMARKS

FORMAT = 1
MANIFEST = "workload.toml"


class _Declared(BaseModel, extra="forbid", strict=True):
    default: int
    min: int = Field(ge=0)
    max: int
    unit: str = ""
    meaning: str


class _Manifest(BaseModel, extra="forbid"):
    description: str
    bits: list[Literal[32, 64]] = Field([64, 32], min_length=1)
    parameters: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], _Declared] = {}


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    description: str
    parameters: dict[str, Parameter]
    bits: tuple[int, ...]
    """The word sizes that it can be built for."""


def workload_names() -> list[str]:
    return sorted(path.parent.name for path in BENCHMARKS.glob(f"*/{MANIFEST}"))


def load_workload(name: str) -> Workload:
    """A shipped workload by its name, or the user's by its folder."""
    folder = BENCHMARKS / name if name in workload_names() else Path(name).resolve()
    if not (folder / MANIFEST).is_file():
        if "/" in name:
            raise BadInputError(f"{name} is no workload: it has no {MANIFEST}")
        raise BadInputError(unknown("workload", name, workload_names()))
    try:
        manifest = _Manifest.model_validate(read_toml(folder / MANIFEST, FORMAT))
    except ValidationError as error:
        raise invalid(folder / MANIFEST, error) from None
    if "name" in manifest.parameters:
        raise BadInputError(f"{folder / MANIFEST}: a parameter cannot be called `name`")
    parameters = {
        f"workload.{key}": Parameter(each.default, each.meaning, each.unit, (each.min, each.max))
        for key, each in manifest.parameters.items()
    }
    for key, parameter in parameters.items():
        parameter.check(f"{folder / MANIFEST}: the default of {key}", parameter.default)
    return Workload(folder.name, folder, manifest.description, parameters, tuple(manifest.bits))
