"""A result's folder. A new run sets an earlier one aside, and touches nothing of the user's."""

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from faultfloor.config.text import read_json
from faultfloor.errors import BadInputError
from faultfloor.locks import locked
from faultfloor.results import RESULT_FILE, SCHEMA
from faultfloor.storage import check_folder

CONSOLE_FILE = "console.txt"
PROFILE_FILE = "profile.json.gz"
ENGINE_FOLDER = "engine"
CLAIM_FILE = ".faultfloor.lock"
RUN_FILES = (RESULT_FILE, CONSOLE_FILE, PROFILE_FILE, ENGINE_FOLDER)
# In the engine's folder. The first is there from a run's start, and the first release left a log.
STARTED = ".faultfloor"
SIGNS = (STARTED, "gem5.log", "qemu.log")


def held_a_run(folder: Path) -> bool:
    """Finished or not."""
    if any((folder / ENGINE_FOLDER / name).exists() for name in SIGNS):
        return True
    try:
        return {"engine", "provenance"} <= read_json(folder / RESULT_FILE, "schema", SCHEMA).keys()
    except BadInputError:
        return False


def _is_taken(path: Path) -> bool:
    """A run that is killed as it starts leaves an empty folder."""
    return any(path.iterdir()) if path.is_dir() else os.path.lexists(path)


def check_result_folder(folder: Path, *more: str) -> None:
    """Refuse a folder in which the user has a file of one of a run's names, or of `more`."""
    check_folder(folder)
    taken = [folder / name for name in (*RUN_FILES, *more) if _is_taken(folder / name)]
    if taken and not held_a_run(folder):
        raise BadInputError(
            f"{taken[0]} would be replaced, and {folder} holds no run. Choose another folder."
        )


@contextmanager
def result_folder(folder: Path) -> Iterator[Path]:
    """Claim `folder` for one run. What an earlier run left moves to `replaced-N` inside it."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            is_ours = held.enter_context(locked(folder / CLAIM_FILE, wait=False))
        except (PermissionError, FileExistsError, NotADirectoryError) as error:
            raise BadInputError(f"cannot write results to {folder}: {error.strerror}") from error
        if not is_ours:
            raise BadInputError(f"another run is writing to {folder}")
        check_result_folder(folder)
        # The engine's folder goes last, since it shows that the others are ours.
        if earlier := [folder / name for name in RUN_FILES if (folder / name).exists()]:
            names = (folder / f"replaced-{number}" for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
            aside.mkdir()
            for path in earlier:
                path.rename(aside / path.name)
        yield folder.resolve()


def engine_folder(folder: Path) -> Path:
    """Make the place for a simulator's own files, in a folder that has been claimed."""
    (folder / ENGINE_FOLDER).mkdir()
    (folder / ENGINE_FOLDER / STARTED).touch()
    return folder / ENGINE_FOLDER
