"""The other programs and files that a command needs: its interpreter, and what its words name."""

import glob
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from faultfloor.config.layout import Layout
from faultfloor.errors import BadInputError
from faultfloor.outputs import is_our_output

SHELL = Path("/bin/sh")
SHELLS = {"sh", "dash", "bash", "ksh", "zsh"}
# Their arguments name other programs.
STARTERS = SHELLS | {"env", "nice", "nohup", "chrt", "taskset", "time", "timeout", "xargs"}
# Shells and the C library look here when there is no PATH.
USUAL_FOLDERS = ("/usr/bin", "/bin")
FIRST_LINE_BYTES, SCANNED_BYTES = 256, 1 << 20
WORD = re.compile(r"""[^\s;&|<>()`'"$={}\0]+""")
COMMENT = re.compile(r"^\s*#.*$", re.MULTILINE)
# The shell expands no pattern in quotes, in arithmetic, or where it labels a branch of `case`.
UNEXPANDED = re.compile(
    r"""'[^']*'|"[^"]*"|\$\(\(.*?\)\)|(?:^|;;|\bcase\s+\S+\s+in)[^()\n;]*\)""", re.M
)
# The last line of a script with which pyenv, rbenv or asdf stands in for a program.
SHIM = re.compile(r'^exec "?([^"\s]+)"? exec ', re.MULTILINE)
SHIM_SECONDS = 20


def _is_file(path: Path | str) -> bool:
    """Any word may be asked about, even one that is too long for a name."""
    with suppress(OSError):
        return Path(path).is_file()
    return False


def _start_of(path: Path, size: int) -> str:
    try:
        with path.open("rb") as stream:
            return os.fsdecode(stream.read(size))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


def interpreter_of(path: Path) -> list[str]:
    """The words after `#!`. Empty for a file that is no script."""
    line = _start_of(path, FIRST_LINE_BYTES).partition("\n")[0]
    if not line.startswith("#!"):
        return []
    if line.endswith("\r"):
        raise BadInputError(f"{path} has Windows line ends, so Linux cannot find its interpreter")
    words = line[2:].split()
    if not (words and words[0].startswith("/") and _is_file(words[0])):
        raise BadInputError(f"{path} starts with {line!r}, and this host has no such interpreter")
    return words


def _past_shim(path: Path) -> Path:
    """A version manager would need all of its own scripts, and they would be most of the run."""
    manager = SHIM.search(_start_of(path, 4096)) if path.parent.name == "shims" else None
    if not manager:
        return path
    with suppress(OSError, subprocess.SubprocessError):
        asking = [manager[1], "which", path.name]
        answer = subprocess.check_output(asking, stderr=subprocess.DEVNULL, timeout=SHIM_SECONDS)
        return Path(os.fsdecode(answer).strip())
    raise BadInputError(f"{path} is a version manager's stand-in. Give the real program's path.")


def find_program(given: Path, start: Path = Path()) -> Path:
    """A name that no file in `start` has is looked for on PATH."""
    if len(given.parts) == 1 and not _is_file(start / given):
        given = Path(shutil.which(given) or given)
    return _past_shim(given) if given.is_absolute() else given


def _words(text: str) -> Iterable[str]:
    """More than a shell would take for names, since a program too many costs only memory."""
    text = COMMENT.sub("", text)
    words = WORD.findall(text)
    with suppress(ValueError):
        words += shlex.split(text)
    return dict.fromkeys(words)


def _patterns(text: str, is_script: bool) -> list[str]:
    """In a script, a star with no name beside it is more often part of a text that it writes."""
    words = WORD.findall(UNEXPANDED.sub(" ", COMMENT.sub("", text)))
    patterns = (word for word in dict.fromkeys(words) if re.search(r"[*?]|\[.+\]", word))
    bare = () if is_script else ("*", "./*")
    return [word for word in patterns if re.search(r"\w", word) or word in bare]


class Gatherer:
    """Fills `layout`. Programs are looked for on `search_path`, or else on this process's PATH."""

    def __init__(self, layout: Layout, search_path: str | None) -> None:
        self.layout = layout
        self.search_path = os.environ.get("PATH", "") if search_path is None else search_path
        self.seen: set[Path] = set()
        self.used: dict[str, int] = {}
        """The folders of the programs that were found, with their ranks on the search path."""

    def guest_path(self) -> str:
        """A PATH on which the guest finds the same programs. Without any, GCC finds no linker."""
        is_usual = self.used.keys() <= set(USUAL_FOLDERS)
        first = [] if is_usual else sorted(self.used, key=self.used.__getitem__)
        return ":".join(dict.fromkeys([*first, *USUAL_FOLDERS]))

    def command(self, program: Path, arguments: Sequence[str]) -> str:
        """Returns the program's path in the guest."""
        place = self._program(program)
        name = (self.layout.start / program).resolve().name
        for argument in arguments:
            if self._file(argument) and name in SHELLS and argument is arguments[0]:
                self._shell_script(self.layout.start / argument)
            elif name in STARTERS:
                self._text(argument)
        return place

    def _program(self, given: Path) -> str:
        place, host = self.layout.carry(given), self.layout.start / given
        if host in self.seen:
            return place
        self.seen.add(host)
        if interpreter := interpreter_of(host):
            self.command(Path(interpreter[0]), interpreter[1:])
            if SHELLS & {Path(word).name for word in interpreter}:
                self._shell_script(host)
        elif host.suffix == ".sh":
            self._shell_script(host)
        return place

    def _shell_script(self, host: Path) -> None:
        self._text(_start_of(host, SCANNED_BYTES), is_script=True)

    def _file(self, word: str) -> bool:
        """Take it along if it is the name of a file that can be."""
        if _is_file(host := self.layout.start / word) and os.access(host, os.R_OK):
            with suppress(BadInputError):
                return bool(self.layout.carry(Path(word)))
        return False

    def _pattern(self, pattern: str) -> None:
        # As in a shell, and unlike in `Path.glob`, a star does not match a leading dot.
        for match in sorted(glob.glob(pattern, root_dir=self.layout.start)):  # noqa: PTH207
            host = self.layout.start / match
            if not self._file(match) and host.is_dir() and not is_our_output(host):
                with suppress(BadInputError):
                    self.layout.carry(Path(match))

    def _text(self, text: str, is_script: bool = False) -> None:
        for pattern in _patterns(text, is_script):
            self._pattern(pattern)
        for word in _words(text):
            # A word that names a broken program may never be run.
            with suppress(BadInputError):
                if self._file(word):
                    self._program(Path(word))
                if "/" not in word:
                    self._search(word)

    def _search(self, name: str) -> None:
        for rank, folder in enumerate(self.search_path.split(":")):
            path = Path(folder, name)
            if path.is_absolute() and _is_file(path) and os.access(path, os.X_OK):
                self._program(path := _past_shim(path))
                self.used.setdefault(str(path.parent), rank)
                return
