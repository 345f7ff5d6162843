"""Starts gem5 once, watches it, and names the cause if it does not finish."""

import json
import re
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from faultfloor import progress
from faultfloor.errors import RunFailedError
from faultfloor.paths import GEM5_SCRIPTS
from faultfloor.processes import last_lines, run_logged

CONSOLE = "board.pc.com_1.device"
LOG = "gem5.log"
SHELL_SIGNAL_BASE = 128
ENDINGS = {"checkpoint": "checkpoint", "measure": "m5_exit instruction encountered"}


def console_text(folder: Path) -> str:
    console = folder / CONSOLE
    return console.read_text(errors="replace") if console.exists() else ""


def launch(
    setup: dict[str, Any], goal: str, folder: Path, title: str, options: Sequence[str] = ()
) -> dict[str, Any]:
    """Run `simulate.py` in `folder` until it reaches `goal`, and return its outcome."""
    (folder / "setup.json").write_text(json.dumps(setup, indent=1))
    command = [setup["gem5"], "--listener-mode=off", "--outdir=.", "--dot-config=", *options]
    command += [str(GEM5_SCRIPTS / "simulate.py"), "setup.json", goal]
    limit = setup["config"]["limits.host_seconds"]
    deadline = time.monotonic() + limit

    def fail(cause: str) -> RunFailedError:
        return RunFailedError(
            f"{cause}\nThe guest's console is {folder / CONSOLE} and gem5's log is {folder / LOG}"
        )

    def check_console() -> None:
        if panic := re.search(r"(Kernel panic - .*|PANIC: early .*)\n", console_text(folder)):
            raise fail(f"the guest panicked: {panic[1].strip()}")

    with progress.step(title) as report:

        def watch() -> None:
            check_console()
            if time.monotonic() > deadline:
                raise fail(f"the run hung: it is not done after limits.host_seconds = {limit}")
            if (folder / "progress.json").exists():
                state = json.loads((folder / "progress.json").read_text())
                where = " of the region" if state["in_region"] else ""
                report(f"{state['instructions']:,} instructions{where}")

        status = run_logged(command, folder, folder / LOG, watch)
        check_console()
        if status or not (folder / "outcome.json").exists():
            raise fail(_crash(status, folder / LOG))
        outcome: dict[str, Any] = json.loads((folder / "outcome.json").read_text())
        if outcome["cause"] != ENDINGS[goal]:
            raise fail(_early_end(outcome, setup["config"], folder))
    return outcome


def _crash(status: int, log: Path) -> str:
    how = f"signal {signal.Signals(-status).name}" if status < 0 else f"exit status {status}"
    pattern = r"^.*(?:panic:|fatal:|Assertion|Error:|Exception:|what\(\)).*$"
    reason = re.search(pattern, log.read_text(errors="replace"), re.MULTILINE)
    return f"gem5 crashed with {how}" + (f": {reason[0].strip()}" if reason else "")


def _early_end(outcome: dict[str, Any], config: dict[str, Any], folder: Path) -> str:
    if outcome["cause"] == "deadline":
        limit = config["limits.guest_seconds"]
        return f"the guest hung: it is not done after limits.guest_seconds = {limit}"
    if outcome["cause"] == ENDINGS["measure"]:
        return "the workload ended without calling ff_ready()"
    if not outcome["cause"].startswith("m5_fail"):
        return f"gem5 stopped early: {outcome['cause']}"
    code = outcome["code"]
    killed = code > SHELL_SIGNAL_BASE and code - SHELL_SIGNAL_BASE in set(signal.Signals)
    how = (
        f"was killed by {signal.Signals(code - SHELL_SIGNAL_BASE).name}"
        if killed
        else f"exited with status {code}"
    )
    return "\n  ".join([f"the workload {how}", *last_lines(folder / CONSOLE, 3)])
