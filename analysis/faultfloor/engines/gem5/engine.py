"""Runs one configuration on gem5."""

from collections.abc import Sequence
from pathlib import Path

from faultfloor.build.gem5 import find_gem5
from faultfloor.config.parameters import COSTS
from faultfloor.config.resolve import Config
from faultfloor.engines.gem5.launch import console_text, launch
from faultfloor.engines.gem5.prepare import prepare
from faultfloor.engines.gem5.stats import Meter, read_stats
from faultfloor.engines.reports import read_reports
from faultfloor.errors import RunFailedError
from faultfloor.results import (
    CONSOLE_FILE,
    ENGINE_FOLDER,
    SCHEMA,
    Host,
    Region,
    Result,
    nest,
    result_folder,
)


class Gem5Engine:
    """`binary` and `kernel` are as for --gem5 and --kernel. `options` go to gem5 itself."""

    name = "gem5"

    def __init__(
        self, binary: str | None = None, kernel: Path | None = None, options: Sequence[str] = ()
    ) -> None:
        self.gem5 = find_gem5(binary)
        self.kernel = kernel
        self.options = options

    def run(self, config: Config, out: Path) -> Result:
        """Simulate `config`. `out` gets a `result.json` only if all went well."""
        with result_folder(out) as folder:
            prepared = prepare(config, self.gem5, self.kernel)
            work = folder / ENGINE_FOLDER
            work.mkdir()
            title = (
                f"Simulating {config.workload.name}, {config.machine.name}, {config.design.name}"
            )
            try:
                outcome = launch(prepared.setup, "measure", work, title, self.options)
            finally:
                console = prepared.console + console_text(work)
                (folder / CONSOLE_FILE).write_text(console)
            if len(outcome["regions"]) != 1:
                raise RunFailedError(
                    f"the workload marked {len(outcome['regions'])} regions; it must call "
                    f"ff_begin() and ff_end() once each. Its output is {folder / CONSOLE_FILE}"
                )
            region = outcome["regions"][0]
            meter = Meter(read_stats(work / "stats.txt"))
            result = Result(
                schema=SCHEMA,
                engine=self.name,
                config=nest(config.flat()),
                sources=config.sources(),
                provenance=prepared.provenance,
                caveats=_caveats(config),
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
            result.save(folder)
            return result


def _caveats(config: Config) -> list[str]:
    caveats = [*config.machine.caveats, *config.design.caveats]
    if not config["identity.long_mode"]:
        caveats.append(
            f"The real {config.machine.name} has no 64-bit mode, but gem5 cannot run a 32-bit "
            "kernel, so this ran the 64-bit one."
        )
    if config.cpu == "timing":
        caveats.append("The timing CPU has no pipeline; machines are fitted on the O3 CPU.")
        if any(config[key] for key in COSTS if key.endswith(".uops")):
            caveats.append("Added micro-ops take no time on the timing CPU.")
    return caveats
