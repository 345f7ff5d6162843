"""`validate`."""

from pathlib import Path

from faultfloor import cases
from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_table
from faultfloor.config import files
from faultfloor.config.parameters import QEMU
from faultfloor.engines.engine import choose_engine


def register(commands: Commands) -> None:
    parser = options.add_command(commands, validate, "validate")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all but the long ones")
    parser.add_argument("--machine", action="append", metavar="NAME|FILE", help="default: all")
    parser.add_argument("--fit", action="store_true", help="first fit the qemu.* keys anew")
    options.add_set(parser)
    options.add_gem5(parser)
    parser.add_argument("--out", type=Path, default=options.OUT / "validate", metavar="DIR")


def validate(arguments: Arguments) -> None:
    """Run the same work on both engines, and give the QEMU engine's error for each figure."""
    from faultfloor import validation
    from faultfloor.report.tables import write_csv

    chosen = cases.named(arguments.cases) or [case for case in cases.cases() if not case.long]
    machines = arguments.machine or files.preset_names("machine")
    overrides = options.overrides_of(arguments)
    engines = choose_engine("gem5", arguments.gem5), choose_engine("qemu")
    if arguments.fit:
        fitted = validation.fit_core(*engines, machines)
        rows = ([key, QEMU[key].default, value] for key, value in fitted.items())
        print_table("The QEMU engine's core, fitted to gem5's", ["key", "default", "fitted"], rows)
        overrides = {**fitted, **overrides}

    table = validation.validate(*engines, chosen, machines, overrides, arguments.out)
    path = arguments.out / "validation.csv"
    write_csv(table, path)
    print_table(
        "The QEMU engine against gem5's O3 CPU, with the 64-bit guest; times in cycles",
        ["machine", "case", "figure", "basis", "gem5", "qemu", "error %"],
        table.iloc[:, :7].to_numpy().tolist(),
    )
    print(f"Table: {path}")
