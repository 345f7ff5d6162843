"""Stores a shipped study as an archive, for the notebook that analyses it."""

import tempfile
from pathlib import Path

from faultfloor.metrics.archive import archive_sweep
from faultfloor.paths import STUDIES
from faultfloor.studies.expansion import load_study
from faultfloor.tables.files import ARCHIVED_FILE
from manual.workspace import Workspace


def store(name: str, workspace: Workspace, with_faults: bool = False) -> None:
    """The latencies of single faults are large, so only a study that draws them keeps them."""
    study = load_study(STUDIES / f"{name}.toml", workspace.engines)
    if workspace.make(name, study, {}):
        with tempfile.TemporaryDirectory() as archive:
            archive_sweep(workspace.work / name, archive)
            for file in Path(archive).iterdir():
                if with_faults or file.name == ARCHIVED_FILE:
                    workspace.keep(file, Path(name, file.name))
