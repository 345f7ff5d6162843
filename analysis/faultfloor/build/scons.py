"""Calls our SConstruct."""

import functools
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from faultfloor import progress
from faultfloor.build.cache import cached
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.paths import ROOT, cache_folder
from faultfloor.processes import last_lines, processors, run_logged


@functools.cache
def compiler_version(compiler: str) -> str:
    if not shutil.which(compiler):
        raise BadInputError(f"the compiler {compiler} is not on PATH")
    banner = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=True)
    return banner.stdout.splitlines()[0]


def build(part: str, title: str, inputs: object, variables: Mapping[str, object]) -> Path:
    """Return the folder that holds `part`, built from `inputs` now or earlier."""

    def make(folder: Path) -> None:
        log = folder / "build.log"
        command = [sys.executable, "-m", "SCons", "-Q", f"-j{processors()}"]
        command += ["-f", str(ROOT / "SConstruct"), f"PART={part}"]
        command += [f"OBJECT_CACHE={cache_folder() / 'objects'}"]
        command += [f"{name}={value}" for name, value in variables.items()]
        with progress.step(f"Building {title}") as report:
            if run_logged(command, folder, log, lambda: report("".join(last_lines(log, 1)))):
                tail = "\n".join(last_lines(log, 12))
                raise RunFailedError(f"building {title} failed:\n{tail}\nThe log is {log}")

    return cached(part, inputs, make)
