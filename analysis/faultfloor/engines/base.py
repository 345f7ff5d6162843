"""What the engines have in common: from a configuration to a result folder."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from faultfloor.build import guest
from faultfloor.config.resolve import Config
from faultfloor.config.workloads import TRACE_KEY
from faultfloor.engines.reports import read_reports
from faultfloor.engines.stats import Meter, read_stats
from faultfloor.engines.system import build_system
from faultfloor.engines.watch import Outcome, Simulator
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.results import (
    CONSOLE_FILE,
    ENGINE_FOLDER,
    SCHEMA,
    Host,
    Region,
    Result,
    load_result,
    model_version,
    nest,
    result_folder,
)
from faultfloor.storage import check_folder
from faultfloor.traces.replay import replay_caveats


@dataclass
class Record:
    """What an engine learns of a run, beside its outcome."""

    provenance: dict[str, str]
    earlier_console: str = ""
    caveats: list[str] = field(default_factory=list)


class Engine(ABC):
    """`kernel` is as for --kernel."""

    name: ClassVar[Literal["gem5", "qemu"]]
    simulator: ClassVar[Simulator]

    def __init__(self, kernel: Path | None) -> None:
        self.kernel = kernel.resolve() if kernel else None
        self.kernel_bits = guest.check_kernel(kernel) if kernel else None

    @abstractmethod
    def _own_bits(self, config: Config) -> int:
        """The guest's word size where nothing else decides it."""

    @abstractmethod
    def _refuse(self, config: Config) -> None:
        """Raise if this engine cannot model `config`."""

    @abstractmethod
    def _caveats(self, config: Config) -> list[str]: ...

    @abstractmethod
    def _identity(self) -> dict[str, str]:
        """The simulator's version and hash."""

    @abstractmethod
    def _simulate(self, config: Config, work: Path, title: str, record: Record) -> Outcome: ...

    def _provenance(self, config: Config) -> dict[str, str]:
        """Builds what is missing."""
        model = {"model": model_version(self.name)}
        return model | self._identity() | build_system(config, self.kernel).provenance

    def check(self, config: Config) -> Config:
        """`config` as this engine would run it. Refuses it before any work."""
        bits = config["guest.bits"] or self.kernel_bits or self._own_bits(config)
        if self.kernel_bits not in (None, bits):
            raise BadInputError(f"guest.bits = {bits}, but --kernel has {self.kernel_bits} bits")
        if bits not in config.workload.bits:
            raise BadInputError(
                f"{config.workload.name} has no {bits}-bit form. "
                f"Add --set guest.bits={config.workload.bits[0]}."
            )
        if config["guest.bits"] is None:
            config = config.with_values({"guest.bits": bits}, note="chosen by the engine")
        self._refuse(config)
        return config

    def run_unless_done(self, config: Config, out: Path) -> Result:
        """The result in `out` if it was made from the same inputs, and otherwise a new one."""
        config = self.check(config)
        with suppress(BadInputError):
            earlier = load_result(out)
            if self._provenance(config).items() <= earlier.provenance.items():
                return earlier
        return self.run(config, out)

    def run(self, config: Config, out: Path) -> Result:
        """Simulate `config`. `out` gets a `result.json` only if all went well."""
        config = self.check(config)
        title = f"Simulating {config.workload.name}, {config.machine.name}, {config.design.name}"
        check_folder(out)
        provenance = self._provenance(config)
        with result_folder(out) as folder:
            work, record = folder / ENGINE_FOLDER, Record(provenance)
            work.mkdir()
            try:
                outcome = self._simulate(config, work, title, record)
            finally:
                console = record.earlier_console + self.simulator.console(work)
                (folder / CONSOLE_FILE).write_text(console)
            if len(outcome["regions"]) != 1:
                raise RunFailedError(
                    f"the workload marked {len(outcome['regions'])} regions; it must call "
                    f"ff_begin() and ff_end() once each. Its output is {folder / CONSOLE_FILE}"
                )
            result = self._result(
                config, outcome, record, Meter(read_stats(work / "stats.txt")), console
            )
            result.save(folder)
            return result

    def _result(
        self, config: Config, outcome: Outcome, record: Record, meter: Meter, console: str
    ) -> Result:
        region = outcome["regions"][0]
        return Result(
            schema=SCHEMA,
            engine=self.name,
            config=nest(config.flat()),
            sources=config.sources(),
            provenance=record.provenance,
            caveats=[
                *config.machine.caveats,
                *config.design.caveats,
                *self._caveats(config),
                *record.caveats,
                *(replay_caveats(config) if TRACE_KEY in config.settings else []),
            ],
            roi=Region(
                cycles=round(region["ticks"] / outcome["cycle_ticks"]),
                instructions=int(meter.totals["instructions"]),
            ),
            guest=read_reports(console),
            host=Host(
                seconds=region["seconds"],
                cpu_seconds=region["cpu_seconds"],
                peak_rss_bytes=outcome["peak_rss_bytes"],
            ),
            **meter.figures(),
        )
