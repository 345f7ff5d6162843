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
from faultfloor.errors import RunFailedError
from faultfloor.processes import last_lines, run_logged

SHELL_SIGNAL_BASE = 128

Outcome = dict[str, Any]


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
        deadline = time.monotonic() + limit

        def fail(cause: str) -> RunFailedError:
            places = f"The guest's console is {console} and {self.name}'s log is {log}"
            return RunFailedError(f"{cause}\n{places}")

        def check_console() -> None:
            if panic := re.search(r"(Kernel panic - .*|PANIC: early .*)\n", self.console(folder)):
                raise fail(f"the guest panicked: {panic[1].strip()}")

        with progress.step(title) as report:

            def watch() -> None:
                check_console()
                if time.monotonic() > deadline:
                    raise fail(f"the run hung: it is not done after limits.host_seconds = {limit}")
                if (folder / "progress.json").exists():
                    state = json.loads((folder / "progress.json").read_text())
                    where = ", in the region" if state["in_region"] else ""
                    report(f"{state['instructions']:,} instructions{where}")

            status = run_logged(command, folder, log, watch)
            check_console()
            if status or not (folder / "outcome.json").exists():
                raise fail(self._crash(status, log))
            outcome: Outcome = json.loads((folder / "outcome.json").read_text())
            if outcome["cause"] != goal:
                raise fail(self._early_end(outcome, config, console))
        return outcome

    def _crash(self, status: int, log: Path) -> str:
        if status == 0:
            return "the guest reset itself before the workload's end"
        how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
        pattern = r"^.*(?:panic:|fatal:|Assertion|Error:|Exception:|what\(\)|qemu-system.*:).*$"
        reason = re.search(pattern, log.read_text(errors="replace"), re.MULTILINE)
        return f"{self.name} crashed with {how}" + (f": {reason[0].strip()}" if reason else "")

    def _early_end(self, outcome: Outcome, config: Mapping[str, Any], console: Path) -> str:
        if outcome["cause"] == "deadline":
            limit = config["limits.guest_seconds"]
            return f"the guest hung: it is not done after limits.guest_seconds = {limit}"
        if outcome["cause"] in ("exit", "unready"):
            return "the workload ended without calling ff_ready()"
        if outcome["cause"] != "fail":
            return f"{self.name} stopped early: {outcome['cause']}"
        code = outcome["code"]
        killed = code > SHELL_SIGNAL_BASE and code - SHELL_SIGNAL_BASE in set(signal.Signals)
        how = (
            f"was killed by {signal.Signals(code - SHELL_SIGNAL_BASE).name}"
            if killed
            else f"exited with status {code}"
        )
        if code == SHELL_SIGNAL_BASE + signal.SIGILL:
            how += ". The guest's CPU has nothing past SSSE3, so no AVX: build with -march=x86-64."
        elif code == SHELL_SIGNAL_BASE + signal.SIGKILL:
            how += ". If it ran out of memory, raise memory.size_mib."
        return "\n  ".join([f"the workload {how}", *last_lines(console, 3)])
