"""A resolved configuration and the built files that go with it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .version import load_extension

FORMAT = 1


@dataclass(frozen=True)
class Setup:
    """What `faultfloor prepare` writes. `config` has dotted keys, and is already validated."""

    config: dict[str, Any]
    kernel: Path
    command_line: str
    initramfs: Path
    job: Path | None
    checkpoint: Path | None

    @classmethod
    def load(cls, path: Path | str) -> "Setup":
        """Read a setup, and load the extension that it names."""
        fields = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        if fields.get("format") != FORMAT:
            raise ValueError(f"faultfloor: {path} is not a setup of format {FORMAT}")
        if not Path("/proc/self/exe").samefile(fields["gem5"]):
            raise ValueError(
                f"faultfloor: {path} was prepared for {fields['gem5']}. "
                "Prepare it again with --gem5 naming this gem5."
            )
        load_extension(Path(fields["extension"]))
        job, checkpoint = (fields[name] and Path(fields[name]) for name in ("job", "checkpoint"))
        kernel, initramfs = Path(fields["kernel"]), Path(fields["initramfs"])
        return cls(fields["config"], kernel, fields["command_line"], initramfs, job, checkpoint)

    def __getitem__(self, key: str) -> Any:
        return self.config[key]

    @property
    def cycle_ticks(self) -> int:
        """The clock's period in gem5's ticks, which are whole picoseconds."""
        return round(1e6 / int(self["core.clock_mhz"]))

    @property
    def clock(self) -> str:
        return f"{self.cycle_ticks}ps"

    @property
    def memory_size(self) -> str:
        return f"{self['memory.size_mib']}MiB"
