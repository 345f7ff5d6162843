"""The profile in a result folder."""

import gzip
import json
import shutil
import subprocess
import zlib
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from faultfloor.arguments import PathName, checked_call
from faultfloor.errors import BadInputError, invalid
from faultfloor.profiles.functions import NAMES_FILE
from faultfloor.result_folders import PROFILE_FILE
from faultfloor.results import RESULT_FILE, Result, load_result

MAX_BYTES = 1 << 28
# As src-models/cost/profile.hh writes them.
ENGINE_FILE = "profile.bin"
CONTEXT = np.dtype(
    [("caller", "<u4"), ("function", "<u4")]
    + [(name, "<u8") for name in ("cycles", "entries", "instructions")]
)
SPAN = np.dtype([("core", "<u4"), ("context", "<u4"), ("cycles", "<u8")])

Counts = list[Annotated[int, Field(ge=0, lt=2**63)]]


class Contexts(BaseModel):
    """A tree, as columns. The first row is its root, and no function."""

    caller: Counts
    function: Counts
    cycles: Counts
    entries: Counts


class Timeline(BaseModel):
    core: Counts
    context: Counts
    cycles: Counts


class Profile(BaseModel):
    format: Literal[1]
    functions: list[tuple[str, str]]
    """Each one's name and file."""
    contexts: Contexts
    timeline: Timeline
    instructions: Counts | None = None
    """Those that retired in each context. The first release did not count them."""

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        tables, callers = (self.contexts, self.timeline), self.contexts.caller
        if (
            any(len({len(column) for _, column in table}) > 1 for table in tables)
            or (self.instructions is not None and len(self.instructions) != len(callers))
            or any(caller >= number for number, caller in enumerate(callers) if number)
            or max(self.contexts.function, default=len(self.functions)) >= len(self.functions)
            or max(self.timeline.context, default=0) >= len(callers)
        ):
            raise ValueError("its tables do not fit each other")
        return self


def _demangled(names: list[str]) -> list[str]:
    mangled = [name for name in names if name.startswith("_Z") and name.isprintable()]
    if not mangled or not shutil.which("c++filt"):
        return names
    plain = subprocess.run(["c++filt"], input="\n".join(mangled), capture_output=True, text=True)
    known = dict(zip(mangled, plain.stdout.splitlines(), strict=False))
    return [known.get(name, name) for name in names]


def store_profile(work: Path, table: Path, folder: Path) -> None:
    """Give names to what the engine wrote in `work`."""
    with (work / ENGINE_FILE).open("rb") as stream:
        contexts, timeline = (
            np.fromfile(stream, row, int.from_bytes(stream.read(8), "little"))
            for row in (CONTEXT, SPAN)
        )
    used, contexts["function"] = np.unique(contexts["function"], return_inverse=True)
    known = json.loads((table / NAMES_FILE).read_text())
    names, files = zip(*(known[number] for number in used), strict=True)
    fields = {
        "format": 1,
        "functions": list(zip(_demangled(list(names)), files, strict=True)),
        "contexts": {name: contexts[name].tolist() for name in Contexts.model_fields},
        "timeline": {name: timeline[name].tolist() for name in Timeline.model_fields},
        "instructions": contexts["instructions"].tolist(),
    }
    text = json.dumps(fields, separators=(",", ":"))
    (folder / PROFILE_FILE).write_bytes(gzip.compress(text.encode(), 1, mtime=0))
    (work / ENGINE_FILE).unlink()


@checked_call
def load_profile(folder: PathName) -> tuple[Result, Profile]:
    """A run's result, and its profile, which adds up to that result's region."""
    folder, result = Path(folder), load_result(folder)
    return result, read_profile(folder if folder.is_dir() else folder.parent, result)


def read_profile(folder: Path, result: Result) -> Profile:
    path = folder / PROFILE_FILE
    if result.repriced or result.sampled:
        how = "re-priced" if result.repriced else "sampled"
        raise BadInputError(f"{folder} is {how}, and only a run simulated whole has a profile")
    try:
        with gzip.open(path) as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise BadInputError(f"{path} is larger than the limit of 256 MiB")
        profile = Profile.model_validate_json(text)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInputError(f"{path} is damaged or cut short. Run it again.") from None
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        raise invalid(path, error) from None
    if sum(profile.contexts.cycles) != sum(result.cycles.model_dump().values()):
        raise BadInputError(f"{path} does not add up to the {RESULT_FILE} beside it")
    return profile
