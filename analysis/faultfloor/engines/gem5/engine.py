"""Runs one configuration on gem5."""

import re
from collections.abc import Sequence
from pathlib import Path

from faultfloor.build.gem5 import extension, find_gem5
from faultfloor.config.core import QEMU
from faultfloor.config.parameters import FEW_CORES
from faultfloor.config.resolve import Config
from faultfloor.config.stages import COSTS
from faultfloor.engines.base import Engine, RunFacts
from faultfloor.engines.gem5.launch import GEM5, launch
from faultfloor.engines.gem5.prepare import Prepared, prepare
from faultfloor.engines.gem5.windows import PLACES, simulate_windows, wants_fault_windows
from faultfloor.engines.system import System
from faultfloor.engines.watch import Outcome
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.storage import hash_file

# Hints, and what Linux runs in booting and to reset the x87 unit.
HARMLESS = {"fninit", "fwait", "wbinvd", "sgdt_Ms", "prefetch_nta", "prefetch_t1", "prefetch_t2"}

LOW_MEMORY_MIB = 3072


class Gem5Engine(Engine):
    """`binary` is as for --gem5. `options` go to gem5 itself."""

    name = "gem5"
    simulator = GEM5

    def __init__(
        self, binary: str | None = None, kernel: Path | None = None, options: Sequence[str] = ()
    ) -> None:
        super().__init__(kernel)
        self.gem5 = find_gem5(binary)
        self.options = options

    def prepare(self, config: Config) -> Prepared:
        config = self.check(config)
        if config["sampling.period"]:
            raise BadInputError("sampling.period has no effect in a gem5 script of your own")
        system = self.system(config)
        return self._retrying_for_markers(
            config, system, lambda each: prepare(config, self.gem5, each)
        )

    def model(self, config: Config) -> Path:
        return extension(self.gem5, config.mechanisms)

    def _own_bits(self, config: Config) -> int:
        return 64

    def _refuse(self, config: Config) -> None:
        if config["guest.bits"] != 64:
            raise BadInputError("gem5 cannot run a 32-bit kernel. Use --engine qemu.")
        if ignored := config.changed(QEMU):
            raise BadInputError(f"{ignored[0]} has no effect on gem5")
        if config.cores > FEW_CORES:
            raise BadInputError(f"gem5 has at most {FEW_CORES} cores. Use --engine qemu.")
        if config["sampling.period"] and config.cores > 1:
            raise BadInputError(
                "on gem5, sampling.period takes one core: the fast CPU would change how several "
                "interleave. Use --engine qemu."
            )

    def _identity(self) -> dict[str, str]:
        return {"gem5": self.gem5.version, "gem5_sha256": self.gem5.sha256}

    def _simulate(
        self, config: Config, system: System, work: Path, title: str, facts: RunFacts
    ) -> Outcome:
        prepared = prepare(config, self.gem5, system)
        facts.provenance |= {"checkpoint": prepared.checkpoint} if prepared.checkpoint else {}
        facts.provenance["extension_sha256"] = hash_file(Path(prepared.setup["extension"]))
        facts.earlier_console = prepared.console
        outcome = self._measure(config, prepared, work, title, facts)
        region = outcome["regions"][0] if outcome["regions"] else {}
        if wants_fault_windows(prepared, region):
            prepared.setup["config"][PLACES] = region[PLACES]
            outcome = self._measure(config, prepared, work, f"{title}, at its faults", facts)
        log = (work / "gem5.log").read_text(errors="replace")
        if skipped := set(re.findall(r"instruction '(\w+)' unimplemented", log)) - HARMLESS:
            raise RunFailedError(
                f"gem5 skipped instructions that it lacks: {', '.join(sorted(skipped))}. "
                "Use --engine qemu."
            )
        return outcome

    def _measure(
        self, config: Config, prepared: Prepared, work: Path, title: str, facts: RunFacts
    ) -> Outcome:
        facts.provenance.pop("windows", None)
        reuses = config["sampling.period"] and config["sampling.reuse"] and prepared.checkpoint
        shared = reuses and simulate_windows(config, prepared, work, title, self.options, self.jobs)
        if not shared:
            return launch(prepared.setup, "exit", work, title, self.options)
        outcome, facts.provenance["windows"] = shared
        return outcome

    def _caveats(self, config: Config) -> list[str]:
        caveats = []
        if not config["identity.long_mode"]:
            caveats.append(
                f"The real {config.machine.name} has no 64-bit mode, but gem5 cannot run a 32-bit "
                "kernel, so this ran the 64-bit one."
            )
        if config["memory.size_mib"] > LOW_MEMORY_MIB:
            caveats.append(
                "gem5 has the memory past 3 GiB in a second module, with a bandwidth of its own."
            )
        if config.cpu == "timing":
            caveats.append("The timing CPU has no pipeline; machines are fitted on the O3 CPU.")
            if any(config[key] for key in COSTS if key.endswith(".uops")):
                caveats.append("Added micro-ops take no time on the timing CPU.")
        return caveats
