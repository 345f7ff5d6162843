"""The files that the guest's `init` sends as a run ends. See workloads/init/ending.c."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from faultfloor.engines.reports import Records, figures, sent_records

OUTPUT, ERRORS = "stdout.txt", "stderr.txt"
END_BYTES = 1 << 16


@dataclass(frozen=True)
class GuestOutput:
    """The guest does not send a file that would be empty."""

    folder: Path

    def text(self, name: str) -> str:
        path = self.folder / name
        return path.read_bytes().decode(errors="replace") if path.exists() else ""

    def ends(self, name: str) -> str:
        """Of a long file, only its start and its end."""
        if not (path := self.folder / name).exists():
            return ""
        with path.open("rb") as stream:
            start = stream.read(END_BYTES)
            stream.seek(max(stream.tell(), path.stat().st_size - END_BYTES))
            return (start + stream.read()).decode(errors="replace")

    @property
    def kernel_log(self) -> str:
        """From the workload's start on."""
        return self.text("kernel.txt")

    def ending(self, kind: str) -> list[list[str]]:
        """The other words of each line that starts with `kind`."""
        lines = (line.split("\t") for line in self.text("ending.txt").split("\n"))
        return [words for first, *words in lines if first == kind]

    def _records(self) -> Records:
        return sent_records(self.text("reports.bin"))

    def reports(self) -> dict[str, int]:
        return figures(self._records())

    @property
    def signal(self) -> int | None:
        """The one that ended the workload. A launcher of ours outlives it, and reports it."""
        own = [value for ours, name, value in self._records() if ours and name == "killed_by"]
        return next(iter(own + [int(number) for (number,) in self.ending("signal")]), None)

    def write_transcript(self, console: str, path: Path) -> None:
        """For people to read: the kernel's console, the output, the errors and the reports."""
        with path.open("wb") as out:
            out.write(console.encode())
            for part in filter(Path.exists, (self.folder / OUTPUT, self.folder / ERRORS)):
                with part.open("rb") as stream:
                    shutil.copyfileobj(stream, out)
                    stream.seek(-1, os.SEEK_END)
                    out.write(b"\n" * (stream.read() != b"\n"))
            for _, name, value in self._records():
                out.write(f"faultfloor: {name}={value}\n".encode())
