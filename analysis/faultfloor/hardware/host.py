"""What this host is, and running a workload on it."""

import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from subprocess import DEVNULL

from pydantic import BaseModel

from faultfloor.build import cpio, guest
from faultfloor.build.prepared import with_input
from faultfloor.config.layout import WORKING_FOLDER
from faultfloor.config.resolve import Config
from faultfloor.config.workloads import TRACE_KEY
from faultfloor.engines.memory import archives_of
from faultfloor.engines.reports import read_reports
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.paths import GUEST
from faultfloor.processes import require_x86_64

CPU_INFO = Path("/proc/cpuinfo")
VULNERABILITIES = Path("/sys/devices/system/cpu/vulnerabilities")


class Host(BaseModel):
    cpu: str
    vendor: str
    family: int
    model: int
    kernel: str
    virtualized: bool
    constant_tsc: bool
    mitigations: dict[str, str]

    def caveats(self) -> list[str]:
        """Why this host's timings may not be its core's."""
        found = []
        if self.virtualized:
            found.append("It is virtualized: a hypervisor may add its own time to any exception.")
        if self.mitigations:
            names = ", ".join(self.mitigations)
            found.append(f"Mitigations are on ({names}), and add to each kernel entry and exit.")
        if not self.constant_tsc:
            found.append("Its TSC changes rate with the clock.")
        return found


def _first_cpu() -> dict[str, str]:
    text = CPU_INFO.read_text().split("\n\n")[0]
    return dict(re.findall(r"^(.*?)\s*:[ \t]*(.*)$", text, re.MULTILINE))


def cpu_flags() -> set[str]:
    return set(_first_cpu()["flags"].split())


def describe_host() -> Host:
    info = _first_cpu()
    states = {path.name: path.read_text().strip() for path in sorted(VULNERABILITIES.glob("*"))}
    return Host(
        cpu=info["model name"],
        vendor=info["vendor_id"],
        family=int(info["cpu family"]),
        model=int(info["model"]),
        kernel=".".join(platform.release().split(".")[:2]),
        virtualized="hypervisor" in cpu_flags(),
        constant_tsc="constant_tsc" in cpu_flags(),
        mitigations={name: state for name, state in states.items() if "Mitigation" in state},
    )


def _working_folder(config: Config, scratch: Path) -> Path | None:
    """A workload gets a copy of its input or its tree, since it writes there."""
    work = scratch / WORKING_FOLDER.name
    if config.workload.is_prepared:
        return shutil.copytree(with_input(config).home, work, symlinks=True)
    for archive in archives_of(config):
        cpio.unpack(archive, scratch)
    return work if work.exists() else None


def run_natively(
    config: Config, env: Mapping[str, str] | None = None, under: Path | None = None
) -> dict[str, int]:
    """Run the very program that the guest runs, and return what it reports.

    Its files lie in a temporary folder, which may be chosen to be `under` another.
    """
    require_x86_64()
    workload = config.workload
    if TRACE_KEY in workload.parameters:
        raise BadInputError(f"{workload.name} runs only in a guest")
    folder = GUEST / "launcher" if workload.command else workload.folder
    program = guest.program(folder, dynamic=bool(workload.libraries))
    command = [str(program), *(config.command() or config.arguments())]
    with tempfile.TemporaryDirectory(prefix="faultfloor-", dir=under) as scratch:
        # A server may give up root, and must still reach its files.
        Path(scratch).chmod(0o755)
        start, env = _working_folder(config, Path(scratch)), {"TMPDIR": scratch, **(env or {})}
        done = subprocess.run(
            command, capture_output=True, text=True, env=env, stdin=DEVNULL, cwd=start
        )
    if done.returncode:
        cause = done.stderr.strip() or f"status {done.returncode}"
        raise RunFailedError(f"{config.workload.name} failed on this host: {cause}")
    return read_reports(done.stdout)
