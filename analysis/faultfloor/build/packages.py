"""The packages of debian-packages.txt that this host lacks."""

import os
import subprocess
import sys
from typing import NamedTuple

from faultfloor.errors import BadInputError
from faultfloor.locks import locked
from faultfloor.paths import SETUP, cache_folder
from faultfloor.processes import ask

# `./run` sets this where it may use apt.
MAY_INSTALL = "FAULTFLOOR_MAY_INSTALL"


class Missing(NamedTuple):
    package: str
    group: str
    what: str


def missing_in(*groups: str) -> list[Missing]:
    lines = ask(["bash", SETUP / "missing", *groups], "a shell").splitlines()
    return [Missing(*line.split(" ", 2)) for line in lines]


def require_packages(workload: str) -> None:
    """Installs those that only this workload needs, or else says how to."""
    missing = missing_in(workload)
    if missing and os.environ.get(MAY_INSTALL):
        (folder := cache_folder() / "debian").mkdir(parents=True, exist_ok=True)
        with locked(folder / "workloads.lock"):
            if packages := [each.package for each in missing_in(workload)]:
                subprocess.run([SETUP / "debian", "install", *packages], stdout=sys.__stderr__)
        missing = missing_in(workload)
    if missing:
        raise BadInputError(
            f"{workload} needs {missing[0].what}. Run `./run setup {workload}`, or install what "
            f"Debian calls {' and '.join(each.package for each in missing)}."
        )
