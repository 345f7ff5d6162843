"""The input that a shipped workload's `prepare.sh` makes on this host, such as a work tree."""

from dataclasses import replace
from pathlib import Path

from faultfloor import progress
from faultfloor.build.cache import cached
from faultfloor.build.packages import require_packages
from faultfloor.config.resolve import Config
from faultfloor.config.workloads import PREPARATION, Workload, program_workload
from faultfloor.errors import RunFailedError
from faultfloor.processes import last_lines, run_logged
from faultfloor.storage import hash_file

KIND, FILES, LOG_FILE = "input", "files", "prepare.log"


def _input(config: Config, program: Path) -> Path:
    """The script runs in an empty folder. Its variables are the parameters, and `here`."""
    workload = config.workload

    def prepare(folder: Path) -> None:
        (folder / FILES).mkdir()
        variables = ["PATH=/usr/bin:/bin", f"here={workload.folder}", *config.arguments()]
        script = str(workload.folder / PREPARATION)
        command = ["env", "-i", *variables, "bash", "-euo", "pipefail", script]
        with progress.step(f"Preparing the input of {workload.name}"):
            if run_logged(command, folder / FILES, folder / LOG_FILE, lambda: None):
                said = "\n".join(last_lines(folder / LOG_FILE, 5))
                raise RunFailedError(f"the input of {workload.name} could not be made:\n{said}")

    sources = sorted(path for path in workload.folder.rglob("*") if path.is_file())
    inputs = [config.arguments(), *map(hash_file, (program, *sources))]
    return cached(KIND, inputs, prepare) / FILES


def with_input(config: Config) -> Workload:
    """The workload, whose command then starts in the folder of its input."""
    workload, program = config.workload, config.workload.program
    assert program
    require_packages(workload.name)
    words, folder = config.command(), _input(config, program)
    arguments = words[words.index(str(program)) + 1 :]
    laid_out = program_workload(program, arguments, [Path()], folder, workload.variables)
    return replace(
        workload, files=laid_out.files, links=laid_out.links, folders=laid_out.folders, start=folder
    )
