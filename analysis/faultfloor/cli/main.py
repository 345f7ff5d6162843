"""Parses the command line, and turns failures into messages and exit statuses."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from faultfloor import __version__
from faultfloor.cli import (
    calibrate,
    compare,
    doctor,
    investigate,
    listing,
    measure,
    profile,
    redraw,
    reprice,
    reproduce,
    run,
    survey,
    sweep,
    trace,
    validate,
)
from faultfloor.errors import FaultFloorError

INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="faultfloor",
        description="What a cheaper page fault would be worth, simulated on real Linux.",
        epilog="Exit status: 0 done, 1 a run failed, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    analyses = (compare, investigate, profile, survey, reprice, validate, redraw)
    for module in (reproduce, run, sweep, trace, *analyses, calibrate, measure, listing, doctor):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    ours = words.index("--") if "--" in words else len(words)
    arguments = build_parser().parse_args(words[:ours])
    arguments.passed_on = words[ours + 1 :]
    warnings.formatwarning = lambda message, *_, **__: f"faultfloor: warning: {message}\n"
    # These then unwind as Ctrl-C does, which ends our children.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        status = int(arguments.command(arguments) or 0)
        sys.stdout.flush()
        return status
    except FaultFloorError as error:
        print(f"faultfloor: {error}", file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"faultfloor: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("faultfloor: interrupted", file=sys.stderr)
        return INTERRUPTED
