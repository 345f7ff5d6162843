"""Stores a shipped study as an archive, for the notebook that analyses it."""

import tempfile
from pathlib import Path

from faultfloor.metrics.archive import archive_sweep
from faultfloor.paths import STUDIES
from faultfloor.studies.expansion import load_study
from manual.workspace import Workspace


def store(name: str, workspace: Workspace) -> None:
    study = load_study(STUDIES / f"{name}.toml", workspace.engines)
    if workspace.make(name, study, {}):
        with tempfile.TemporaryDirectory() as archive:
            archive_sweep(workspace.work / name, archive)
            for file in Path(archive).iterdir():
                workspace.keep(file, Path(name, file.name))
