"""Starts a simulator once, watches it, and names the cause if it does not finish."""

import json
import re
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultfloor import progress
from faultfloor.engines.failures import failure
from faultfloor.engines.guest_output import ERRORS, OUTPUT, GuestOutput
from faultfloor.engines.lengths import Forecast
from faultfloor.engines.memory import more_memory
from faultfloor.errors import RunFailedError
from faultfloor.processes import run_logged

# By the cause of an outcome.
MISPLACED = {
    "unready": "the workload never called ff_ready()",
    "begin before ready": "the workload called ff_begin(), but never called ff_ready() before it",
    "begin in region": "the workload called ff_begin() inside a region. Regions cannot nest or "
    "overlap: a run has one, which covers every thread and process.",
    "ready in region": "the workload called ff_ready() inside its region",
    "end outside region": "the workload called ff_end() with no ff_begin() before it",
    "exit in region": "the workload called ff_begin(), and never called ff_end()",
}

Outcome = dict[str, Any]


class MarkerError(RunFailedError):
    """`cause` is a key of `MISPLACED`."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


def _panic(console: str, config: Mapping[str, Any]) -> str | None:
    """Only the kernel and `init` can write to the console."""
    panic = re.search(r"(Kernel panic - .*|PANIC: early .*)\n", console)
    if not panic:
        return None
    if re.search("Out of memory|deadlocked on memory", console):
        return f"the guest ran out of memory. {more_memory(config['memory.size_mib'])}"
    before = console[: panic.start()].splitlines()[-1:] if "kill init" in panic[1] else []
    return "\n  ".join([f"the guest panicked: {panic[1].strip()}", *before])


@dataclass(frozen=True)
class Simulator:
    """A program that leaves `progress.json`, `stats.txt` and `outcome.json` in its folder."""

    name: str
    console_file: str

    def console(self, folder: Path) -> str:
        path = folder / self.console_file
        return path.read_text(errors="replace") if path.exists() else ""

    def run(
        self, command: Sequence[str], folder: Path, title: str, config: Mapping[str, Any], goal: str
    ) -> Outcome:
        """`goal` is the cause that the outcome must give: `checkpoint` or `exit`."""
        log, console = folder / f"{self.name.lower()}.log", folder / self.console_file
        limit = config["limits.host_seconds"]
        deadline, forecast = time.monotonic() + limit, Forecast(config)

        def fail(cause: str) -> RunFailedError:
            sent = [str(folder / name) for name in (OUTPUT, ERRORS) if (folder / name).exists()]
            places = f"Its output is in {' and '.join(sent)}\n" if sent else ""
            places += f"The guest's console is {console} and {self.name}'s log is {log}"
            return RunFailedError(f"{cause}\n{places}")

        def check_console() -> None:
            if cause := _panic(self.console(folder), config):
                raise fail(cause)

        with progress.step(title) as report:

            def watch() -> None:
                check_console()
                if time.monotonic() > deadline:
                    raise fail(f"the run is not done after limits.host_seconds = {limit}")
                if (folder / "progress.json").exists():
                    report(forecast.describe(json.loads((folder / "progress.json").read_text())))

            status = run_logged(command, folder, log, watch)
            check_console()
            if status or not (folder / "outcome.json").exists():
                raise fail(self._crash(status, log))
            outcome: Outcome = json.loads((folder / "outcome.json").read_text())
            cause = outcome["cause"]
            code = outcome["code"] if cause == "fail" else None
            if problem := failure(GuestOutput(folder), code, self.name, config):
                raise fail(problem)
            if cause in MISPLACED:
                raise MarkerError(str(fail(MISPLACED[cause])), cause)
            if cause == "deadline":
                limit = config["limits.guest_seconds"]
                raise fail(f"the guest's kernel hung: limits.guest_seconds = {limit} has passed")
            if cause != goal:
                raise fail(f"{self.name} stopped early: {cause}")
        return outcome

    def _crash(self, status: int, log: Path) -> str:
        if status == 0:
            return "the guest reset itself before the workload's end"
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        pattern = r"^.*(?:panic:|fatal:|Assertion|Error:|Exception:|what\(\)|qemu-system.*:).*$"
        reason = re.search(pattern, log.read_text(errors="replace"), re.MULTILINE)
        return f"{self.name} crashed with {how}" + (f": {reason[0].strip()}" if reason else "")
