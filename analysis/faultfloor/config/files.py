"""Machine and design files: values with their sources, and the file that they extend."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from faultfloor.config.parameter import Value
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.text import read_toml
from faultfloor.errors import BadInputError, unknown
from faultfloor.paths import DESIGNS, MACHINES

FORMAT = 1
PRESETS = {"machine": MACHINES, "design": DESIGNS}

Basis = Literal["published", "measured", "fitted", "assumed"]


class Setting(NamedTuple):
    value: Value
    basis: Basis = "assumed"
    note: str = ""


@dataclass(frozen=True)
class Layer:
    """One machine or design, with all that it inherits."""

    name: str
    path: Path
    description: str = ""
    caveats: tuple[str, ...] = ()
    settings: dict[str, Setting] = field(default_factory=dict)


def preset_names(kind: str) -> list[str]:
    return sorted(path.stem for path in PRESETS[kind].glob("*.toml"))


def find(kind: str, name: str, folder: Path = Path()) -> Path:
    """A preset by its name, or a file by its path from `folder`."""
    if name in preset_names(kind):
        return PRESETS[kind] / f"{name}.toml"
    if "/" in name or name.lower().endswith(".toml") or (folder / name).is_file():
        return folder / name
    raise BadInputError(unknown(kind, name, preset_names(kind)))


def load(kind: str, name: str) -> Layer:
    return _load(kind, find(kind, name), ())


def _load(kind: str, path: Path, children: tuple[Path, ...]) -> Layer:
    if path.resolve() in children:
        raise BadInputError(f"{path} extends itself")
    tables = read_toml(path, FORMAT)
    try:
        description, parent = _text(tables, "description"), _text(tables, "extends")
        caveats = tables.pop("caveats", [])
        if not isinstance(caveats, list) or not all(isinstance(each, str) for each in caveats):
            raise BadInputError("caveats must be a list of strings")
        settings: dict[str, Setting] = {}
        for key, given in _flatten(tables, ""):
            if key in settings:
                raise BadInputError(f"{key} is set twice")
            settings[key] = _setting(key, given)
        parent_path = find(kind, parent, path.parent) if parent else None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    base = _load(kind, parent_path, (*children, path.resolve())) if parent_path else Layer("", path)
    return Layer(path.stem, path, description, (*base.caveats, *caveats), base.settings | settings)


def _text(tables: dict[str, Any], key: str) -> str:
    text = tables.pop(key, "")
    if not isinstance(text, str):
        raise BadInputError(f"{key} must be a string")
    return text


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, item in table.items():
        if isinstance(item, dict) and "value" not in item and prefix + name not in PARAMETERS:
            yield from _flatten(item, f"{prefix}{name}.")
        else:
            yield prefix + name, item


def _setting(key: str, given: Any) -> Setting:
    if key not in PARAMETERS:
        raise BadInputError(unknown("key", key, [*PARAMETERS, "description", "extends", "caveats"]))
    if not isinstance(given, dict):
        return Setting(PARAMETERS[key].check(key, given))
    for basis in get_args(Basis):
        if given.keys() == {"value", basis} and isinstance(given[basis], str):
            return Setting(PARAMETERS[key].check(key, given["value"]), basis, given[basis])
    raise BadInputError(
        f"{key} must be a value, or a table of `value` and a note under one of "
        + ", ".join(get_args(Basis))
    )
