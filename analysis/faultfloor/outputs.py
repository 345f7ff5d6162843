"""Puts a command's files into the user's folder, and replaces only what a command wrote there."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faultfloor.arguments import PathName
from faultfloor.errors import BadInputError
from faultfloor.storage import check_folder, hash_file, hash_value

# It holds an empty file for each one that we wrote, named by that one's path and contents.
RECEIPTS = ".faultfloor-1"
TABLE_FILE = "results.csv"


def _receipt(out: Path, name: Path, contents: Path) -> Path:
    return out / RECEIPTS / hash_value([str(name), hash_file(contents)])[:32]


def has_receipts(folder: Path) -> bool:
    return (folder / RECEIPTS).is_dir()


def is_our_output(folder: Path) -> bool:
    """Whether it holds a study's results, or is the folder of receipts itself."""
    tables = (folder / name for name in (TABLE_FILE, "status.csv"))
    return folder.name == RECEIPTS or (has_receipts(folder) and any(map(Path.exists, tables)))


def adopt(out: Path, files: Iterable[Path]) -> None:
    """Count `files` as ours. The first release wrote no receipts."""
    (out / RECEIPTS).mkdir(parents=True, exist_ok=True)
    for path in filter(Path.is_file, files):
        _receipt(out, path.relative_to(out), path).touch()


def check_replaceable(out: Path, files: Iterable[Path]) -> None:
    """Refuse if any of `files` is the user's, or is ours and has been changed since."""
    check_folder(out)
    for path in files:
        check_folder(path.parent)
        is_ours = path.is_file() and _receipt(out, path.relative_to(out), path).exists()
        if path.is_symlink() or (path.exists() and not is_ours):
            raise BadInputError(
                f"{path} would be replaced, and it is not as faultfloor wrote it. "
                "Move it away, or choose another name."
            )


def _is_same(path: Path, other: Path) -> bool:
    return path.is_file() and hash_file(path) == hash_file(other)


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """A folder to fill. Its files then move into `out`: all of them, or none if one is refused."""
    check_folder(out)
    (out / RECEIPTS).mkdir(parents=True, exist_ok=True)
    staged = Path(tempfile.mkdtemp(dir=out / RECEIPTS))
    try:
        yield staged
        names = [path.relative_to(staged) for path in sorted(staged.rglob("*")) if path.is_file()]
        names = [name for name in names if RECEIPTS not in name.parts]
        # Nothing is lost where a file already has the new contents.
        adopt(out, (out / name for name in names if _is_same(out / name, staged / name)))
        check_replaceable(out, (out / name for name in names))
        for name in names:
            # The receipt comes first, so that a kill leaves no file without one.
            _receipt(out, name, staged / name).touch()
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(out / name)
    finally:
        shutil.rmtree(staged)
        # It is empty after a refusal in a folder that had nothing of ours.
        with suppress(OSError):
            (out / RECEIPTS).rmdir()


@contextmanager
def publishing_as(stem: PathName) -> Iterator[Path]:
    """As `publishing`, for the files whose names are `stem` and a suffix. It gives their stem."""
    if not (stem := Path(stem)).name:
        raise BadInputError("give the files' name without its suffix, as in 'paper/speedups'")
    with publishing(stem.parent) as staged:
        yield staged / stem.name
