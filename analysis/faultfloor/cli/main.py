"""Parses the command line, and turns failures into messages and exit statuses."""

import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from faultfloor import __version__

if TYPE_CHECKING:
    import argparse

INTERRUPTED = 130
STOPPING = (signal.SIGINT, signal.SIGTERM)
# They take a while to load, so that is left until Ctrl-C has its handler.
COMMAND_MODULES = (
    *("reproduce", "run", "sweep", "trace", "compare", "investigate", "profile", "survey"),
    *("reprice", "validate", "calibrate", "evidence", "measure", "listing", "doctor"),
)


class Stopped(KeyboardInterrupt):
    """If a plain one leaves `exec`, as when a dataclass is made, Python kills itself at exit."""


def build_parser(command: str = "", module: str = "") -> "argparse.ArgumentParser":
    """For a `command` that has a module of its name, only that module is loaded.

    With `module`, the parser has that module's commands in place of ours.
    """
    import argparse

    parser = argparse.ArgumentParser(
        prog="faultfloor",
        description="What a cheaper page fault would be worth, simulated on real Linux.",
        epilog="Exit status: 0 done, 1 a run failed, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    ours = [command] if command in COMMAND_MODULES else COMMAND_MODULES
    for name in [module] if module else (f"faultfloor.cli.{name}" for name in ours):
        importlib.import_module(name).register(commands)
    return parser


def _command(words: list[str], module: str) -> int:
    from faultfloor.errors import FaultFloorError, Queued
    from faultfloor.storage import NO_ROOM, disk_full

    ours = words.index("--") if "--" in words else len(words)
    # A compiled library that is interrupted as it loads may panic, so Ctrl-C waits for the imports.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    try:
        parser = build_parser("".join(words[:1]), module)
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
    arguments = parser.parse_args(words[:ours])
    arguments.args = words[ours + 1 :]
    try:
        status = int(arguments.command(arguments) or 0)
        sys.stdout.flush()
        return status
    except Queued as queued:
        print(queued, "Once they have ended, the same command prints the tables.")
        return 0
    except FaultFloorError as error:
        print(f"faultfloor: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        cause = disk_full(error.filename or "the output") if error.errno in NO_ROOM else error
        print(f"faultfloor: {cause}", file=sys.stderr)
        return 1


def main(argv: Sequence[str] | None = None, module: str = "") -> int:
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        """Unwinds the command, which ends our children."""
        received.append(number)
        raise Stopped

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that arises in a finalizer, so this one is raised again."""
        if event.exc_type is Stopped:
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            sys.__unraisablehook__(event)

    sys.unraisablehook = unraisable
    warnings.formatwarning = lambda message, *_, **__: f"faultfloor: warning: {message}\n"
    try:
        try:
            for number in STOPPING:
                signal.signal(number, interrupt)
            return _command(list(sys.argv[1:] if argv is None else argv), module)
        finally:
            # What is left is the interpreter's exit, unless a program of the user's called us.
            for number in STOPPING if argv is None else ():
                signal.signal(number, signal.SIG_IGN)
    except BaseException:
        # A library that is interrupted as it loads may raise another error.
        if not received:
            raise
        print("faultfloor: interrupted", file=sys.stderr)
        return INTERRUPTED
