"""A store of folders named by the hash of what they were made from."""

import fcntl
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from faultfloor import progress
from faultfloor.errors import BadInputError
from faultfloor.paths import cache_folder
from faultfloor.processes import POLL_SECONDS, check_cancelled
from faultfloor.storage import hash_value


def cached(kind: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """Return the folder for `inputs`, calling `make` to fill it if there is none.

    The folder gets its name only when `make` has finished. An unfinished one keeps the suffix
    `.partial`, with its logs, until the next attempt. Of two racing callers, one waits.
    """
    entry = cache_folder() / kind / hash_value(inputs)[:24]
    if entry.is_dir():
        return entry
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInputError(
            f"cannot write the cache {cache_folder()}: {error.strerror}. Set FAULTFLOOR_CACHE."
        ) from error
    with _locked(entry.with_suffix(".lock"), kind):
        if not entry.is_dir():
            partial = entry.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(entry)
    return entry


@contextmanager
def _locked(path: Path, kind: str) -> Iterator[None]:
    with path.open("w") as lock:

        def acquire() -> bool:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        if not acquire():
            with progress.step(f"Waiting for another run to make the {kind}"):
                while not acquire():
                    check_cancelled()
                    time.sleep(POLL_SECONDS)
        yield
