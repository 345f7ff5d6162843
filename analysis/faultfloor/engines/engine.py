"""The choice of an engine."""

import tempfile
from pathlib import Path
from shutil import rmtree

from faultfloor.build.gem5 import locate
from faultfloor.config.resolve import Config
from faultfloor.engines.base import Engine
from faultfloor.engines.gem5.engine import Gem5Engine
from faultfloor.engines.qemu.engine import QemuEngine
from faultfloor.errors import BadInputError, unknown
from faultfloor.results import Result

__all__ = ["ENGINES", "Engine", "choose_engine", "run_aside"]

ENGINES = ("gem5", "qemu")


def choose_engine(
    name: str | None = None,
    gem5: str | None = None,
    kernel: Path | None = None,
    gem5_options: tuple[str, ...] = (),
    trace: Path | None = None,
) -> Engine:
    """Without a name: gem5 where there is one, else QEMU. A named engine never falls back."""
    if name is None:
        name = "gem5" if gem5_options or locate(gem5) else "qemu"
    if name not in ENGINES:
        raise BadInputError(unknown("engine", name, ENGINES))
    if name == "gem5":
        if trace:
            raise BadInputError("only the QEMU engine writes a trace. Add --engine qemu.")
        return Gem5Engine(gem5, kernel, gem5_options)
    if gem5 or gem5_options:
        raise BadInputError("--gem5 and --gem5-option have no effect with --engine qemu")
    return QemuEngine(kernel, trace)


def run_aside(engine: Engine, config: Config) -> Result:
    """Run for the result alone. The folder stays only after a failure, for its logs."""
    config = engine.check(config)
    folder = Path(tempfile.mkdtemp(prefix="faultfloor-"))
    result = engine.run(config, folder)
    rmtree(folder)
    return result
