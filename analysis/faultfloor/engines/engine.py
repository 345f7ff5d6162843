"""What every engine offers, and the choice of one."""

import tempfile
from pathlib import Path
from shutil import rmtree
from typing import Protocol

from faultfloor.config.resolve import Config
from faultfloor.engines.gem5.engine import Gem5Engine
from faultfloor.errors import BadInputError
from faultfloor.results import Result


class Engine(Protocol):
    name: str

    def run(self, config: Config, out: Path) -> Result: ...


def choose_engine(
    name: str | None = None,
    gem5: str | None = None,
    kernel: Path | None = None,
    gem5_options: tuple[str, ...] = (),
) -> Engine:
    if name not in (None, "gem5"):
        raise BadInputError(f"this release has no engine '{name}': it has only gem5")
    return Gem5Engine(gem5, kernel, gem5_options)


def run_aside(engine: Engine, config: Config) -> Result:
    """Run for the result alone. The folder stays only after a failure, for its logs."""
    folder = Path(tempfile.mkdtemp(prefix="faultfloor-"))
    result = engine.run(config, folder)
    rmtree(folder)
    return result
