"""A workload: a folder with a `workload.toml` and C files or a command, or the user's program."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from faultfloor.config.includes import with_includes
from faultfloor.config.layout import Layout
from faultfloor.config.parameter import Parameter, Value, show
from faultfloor.config.places import PATTERN, matches
from faultfloor.config.scripts import Gatherer
from faultfloor.config.text import read_toml
from faultfloor.errors import BadInputError, invalid, naming, unknown
from faultfloor.paths import BENCHMARKS, GUEST

FORMAT = 1
MANIFEST, PREPARATION = "workload.toml", "prepare.sh"
LAUNCHER = GUEST / "launcher"
TRACE_KEY, TREE_KEY = "workload.trace", "workload.tree"
# As in workloads/include/guest_files.h.
OUR_FOLDER = "/.faultfloor"
# In a command, `{size}` is the value of `workload.size`, and `{{size}}` is the text `{size}`.
PLACEHOLDER = re.compile(r"\{(\{[a-z][a-z0-9_]*\}|[a-z][a-z0-9_]*)\}")


_Place = Annotated[str, Field(pattern=PATTERN)]
_Library = Annotated[str, Field(pattern=r"^[^/]")]


class _Sized(BaseModel, extra="forbid", strict=True):
    default: int
    full: int | None = None


class _Declared(_Sized):
    min: int = Field(ge=0)
    max: int
    unit: str = ""
    meaning: str


class _Manifest(BaseModel, extra="forbid"):
    description: str
    bits: list[Literal[32, 64]] = Field([64, 32], min_length=1)
    libraries: list[_Library] = []
    optional_libraries: list[_Library] = []
    command: list[str] = []
    trace: str | None = None
    trees: list[Literal["directory", "defconfig"]] = []
    own_tree_files: list[_Place] | None = None
    needs: dict[
        Literal[
            "memory.size_mib", "kernel.swap_mib", "limits.guest_seconds", "limits.host_seconds"
        ],
        _Sized,
    ] = {}
    files: list[_Place] = []
    optional_files: list[_Place] = []
    kernel: Literal["ordinary"] | None = None
    parameters: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], _Declared] = {}


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    description: str
    parameters: dict[str, Parameter] = field(default_factory=dict)
    full_size: dict[str, int] = field(default_factory=dict)
    bits: tuple[int, ...] = (64,)
    """The word sizes that it can run in."""
    libraries: tuple[str, ...] = ()
    """With any, its C files are linked dynamically."""
    command: tuple[str, ...] = ()
    """In place of C files: variables, then a program's path in the guest and its arguments."""
    files: dict[str, Path] = field(default_factory=dict)
    """The host's files, by their paths in the guest."""
    trees: tuple[str, ...] = ()
    """The built Linux trees that it can run in. `workload.tree` chooses one."""
    needs: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The least values of some of the machine's keys, at the quick size and at the full one."""
    has_placeholders: bool = False
    """Otherwise the braces in its command are only text."""
    own_tree_files: tuple[Path, ...] = ()
    """What the guest also gets, where the host has it, if `workload.tree` is the user's folder."""
    kernel: str | None = None
    """The `kernel.build` that it gets where nothing else decides."""
    program: Path | None = None
    """The host's file that `command` starts."""
    links: dict[str, str] = field(default_factory=dict)
    """The targets of symbolic links, by their paths in the guest."""
    folders: tuple[str, ...] = ()
    """Those that the guest has even if they are empty."""
    optional_libraries: tuple[str, ...] = ()
    """Patterns of those that go along where the host has them."""
    named_files: tuple[Path, ...] = ()
    """Of the user's program: the files and folders that it was given, and the program itself."""
    stdin: Path | None = None
    start: Path | None = None
    """Of the user's program: the host's folder for which the guest's working folder stands."""
    found: frozenset[Path] = frozenset()
    """Those of `files` that belong to the host's system, and that only a trial run asked for."""
    key: str = ""
    """Of one of the user's: the name under which a bundle describes it."""
    least_mib: int | None = None
    """Of one from a bundle: the memory that it got with the libraries of the packing host."""
    is_prepared: bool = False
    """Whether it is a shipped one with a `prepare.sh`, which makes its input."""
    sizes: tuple[str, ...] = ()
    """Of a prepared one: the parameters for which it has its files."""

    @property
    def is_users(self) -> bool:
        """Whether it is a program that has no manifest."""
        return self.folder == LAUNCHER

    @property
    def is_laid_out(self) -> bool:
        """Whether its files lie in the guest as they do here, with their links."""
        return self.is_users or self.is_prepared

    @property
    def home(self) -> Path:
        """The folder from which its paths lead."""
        return self.start or self.folder

    @property
    def variables(self) -> dict[str, str]:
        words = itertools.takewhile(lambda word: not word.startswith("/"), self.command)
        return {name: value for name, _, value in (word.partition("=") for word in words)}


class _NumberOrFolder(Parameter):
    @property
    def allowed(self) -> str:
        return f"{super().allowed}, or a folder"

    def check(self, key: str, given: object) -> Value:
        is_folder = isinstance(given, str | Path) and not re.fullmatch(r"[-+\d\s]*", str(given))
        return str(given) if is_folder else super().check(key, given)


def placeholders(words: Sequence[str]) -> list[str]:
    """The keys that a command takes."""
    names = (name for word in words for name in PLACEHOLDER.findall(word))
    return [f"workload.{name}" for name in dict.fromkeys(names) if not name.startswith("{")]


def filled_in(word: str, values: Mapping[str, Value]) -> str:
    return PLACEHOLDER.sub(
        lambda found: found[1] if "{" in found[1] else show(values[f"workload.{found[1]}"]), word
    )


def program_sources(folder: Path) -> set[Path]:
    """The C files in `folder`, and what they include. No other file there is compiled."""
    return with_includes(folder.glob("*.c"), GUEST / "include")


def workload_names() -> list[str]:
    return sorted(path.parent.name for path in BENCHMARKS.glob(f"*/{MANIFEST}"))


def prepared_names() -> list[str]:
    return sorted(path.parent.name for path in BENCHMARKS.glob(f"*/{PREPARATION}"))


def _files(path: Path, manifest: _Manifest) -> dict[str, Path]:
    """One that matches nothing is kept, to be missed when the workload runs."""
    programs = [word for word in manifest.command if word.startswith("/")][:1]
    if manifest.command and not programs:
        raise BadInputError(f"{path}: command: give the program's whole path")
    patterns = [*programs, *manifest.files]
    found = [each for text in patterns for each in matches(text) or [Path(text)]]
    found += [each for text in manifest.optional_files for each in matches(text)]
    return {str(each): each for each in found}


def _check_placeholders(path: Path, manifest: _Manifest, declared: list[str]) -> None:
    taken = placeholders(manifest.command)
    if strangers := [key for key in taken if key not in declared]:
        raise BadInputError(f"{path}: command: {unknown('parameter', strangers[0], declared)}")
    taken += [TREE_KEY] * bool(manifest.trees)
    if unused := [key.removeprefix("workload.") for key in declared if key not in taken]:
        raise BadInputError(f"{path}: {unused[0]} has no effect: the command lacks {{{unused[0]}}}")


def load_workload(name: str) -> Workload:
    """A shipped workload by its name, or the user's by its folder."""
    folder = BENCHMARKS / name if name in workload_names() else Path(name).resolve()
    path = folder / MANIFEST
    if not path.is_file():
        if "/" in name:
            raise BadInputError(f"{Path(name)} is no workload: it has no {MANIFEST}")
        raise BadInputError(unknown("workload", name, workload_names()))
    try:
        manifest = _Manifest.model_validate(read_toml(path, FORMAT))
    except ValidationError as error:
        raise invalid(path, error) from None
    if manifest.parameters.keys() & {"name", "trace"}:
        raise BadInputError(f"{path}: a parameter cannot be called `name` or `trace`")
    declared = {f"workload.{key}": each for key, each in manifest.parameters.items()}
    has_placeholders = bool(manifest.command and declared)
    is_prepared = folder.parent == BENCHMARKS and (folder / PREPARATION).exists()
    if has_placeholders and not is_prepared:
        _check_placeholders(path, manifest, list(declared))
    parameters = {
        key: Parameter(each.default, each.meaning, each.unit, (each.min, each.max))
        for key, each in declared.items()
    }
    for key, parameter in parameters.items():
        parameter.check(f"{path}: the default of {key}", parameter.default)
    choice = manifest.parameters.get("tree")
    if manifest.trees and choice and choice.max >= len(manifest.trees):
        raise BadInputError(f"{path}: the parameter `tree` goes past the end of `trees`")
    if manifest.own_tree_files is not None:
        if not (manifest.trees and choice) or manifest.command:
            raise BadInputError(f"{path}: own_tree_files needs C files, `trees` and a `tree`")
        parameters[TREE_KEY] = _NumberOrFolder(**asdict(parameters[TREE_KEY]))
    if manifest.trace:
        meaning = "A shipped trace, or one from `trace import`, `trace record` or `run --trace`"
        parameters[TRACE_KEY] = Parameter(manifest.trace, meaning, is_path=True)
    return Workload(
        folder.name,
        folder,
        manifest.description,
        parameters,
        {key: each.full for key, each in declared.items() if each.full is not None},
        tuple(manifest.bits),
        tuple(manifest.libraries),
        tuple(manifest.command),
        _files(path, manifest),
        tuple(manifest.trees),
        {key: (each.default, each.full or each.default) for key, each in manifest.needs.items()},
        has_placeholders,
        tuple(each for text in manifest.own_tree_files or () for each in matches(text)),
        manifest.kernel,
        next((Path(word) for word in manifest.command if word.startswith("/")), None),
        optional_libraries=tuple(manifest.optional_libraries),
        is_prepared=is_prepared,
    )


def _assignment(name: str, value: str) -> str:
    if not re.fullmatch(r"[^=/\0][^=\0]*", name) or name.startswith("FAULTFLOOR_"):
        raise BadInputError(f"--env: a variable cannot be called {name!r}")
    return f"{name}={value}"


def program_workload(
    program: Path,
    arguments: Sequence[str],
    inputs: Sequence[Path],
    folder: Path = Path(),
    variables: Mapping[str, str] | None = None,
    stdin: Path | None = None,
) -> Workload:
    """The user's own program. It and each input are where their paths, as given, lead in the guest.

    On this host, the paths lead from `folder`.
    """
    layout, variables = Layout(folder), dict(variables or {})
    if any("\0" in word for word in (*arguments, *variables.values())):
        raise BadInputError("an argument or a variable cannot have a null character")
    for given in inputs:
        if ".." in given.parts:
            raise BadInputError(f"--input {given}: give a path without '..'")
        with naming("--input"):
            layout.carry(given)
    gatherer = Gatherer(layout, variables.get("PATH"))
    place = gatherer.command(
        (folder / program).resolve() if ".." in program.parts else program, arguments
    )
    variables.setdefault("PATH", gatherer.guest_path())
    if stdin and not (folder / stdin).is_file():
        raise BadInputError(f"--stdin {stdin} is no regular file")
    return Workload(
        program.name,
        LAUNCHER,
        "",
        command=(*itertools.starmap(_assignment, variables.items()), place, *arguments),
        files=layout.files | ({f"{OUR_FOLDER}/stdin": folder / stdin} if stdin else {}),
        kernel="ordinary",
        program=folder / program,
        links=layout.links,
        folders=tuple(sorted(layout.folders)),
        named_files=(*layout.carried, *([folder / stdin] if stdin else [])),
        stdin=stdin,
        start=folder,
    )
