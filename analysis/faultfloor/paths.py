"""Where the project's files and the user's cache are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MACHINES = ROOT / "configs" / "machines"
DESIGNS = ROOT / "configs" / "designs"
GEM5_SCRIPTS = ROOT / "configs" / "gem5"
MODELS = ROOT / "src-models"
GUEST = ROOT / "workloads"
BENCHMARKS = GUEST / "benchmarks"


def cache_folder() -> Path:
    if chosen := os.environ.get("FAULTFLOOR_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "faultfloor"
