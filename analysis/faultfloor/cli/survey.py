"""`survey`."""

from pathlib import Path

from faultfloor import cases
from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_table


def register(commands: Commands) -> None:
    parser = options.add_command(commands, survey, "survey")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: every workload")
    parser.add_argument("--full", action="store_true", help="at the full sizes, which takes hours")
    options.add_machine(parser)
    options.add_set(parser)
    parser.add_argument("--out", type=Path, default=options.OUT / "survey", metavar="DIR")


def survey(arguments: Arguments) -> None:
    """Give each workload's floor share and kinds of fault, on the QEMU engine."""
    from faultfloor import survey as surveying
    from faultfloor.report import plots, tables, workloads

    chosen = cases.named(arguments.cases) or [case for case in cases.cases() if case.is_workload]
    overrides, size = options.overrides_of(arguments), "full" if arguments.full else "quick"
    runs = [
        (case.name, case.config(arguments.machine, overrides, arguments.full)) for case in chosen
    ]
    path = arguments.out / "survey.csv"
    tables.write_csv(surveying.survey(runs, size, arguments.out), path)
    table = workloads.load_survey(path)
    plots.workloads_figure(table).savefig(path.with_suffix(".png"), dpi=150)
    columns = ["workload", "instructions", "faults", "guest_faults"]
    columns += ["system_percent", "floor_percent", "published_percent"]
    print_table(
        f"Workloads at their {size} size on {table['machine'][0]}, simulated by qemu",
        [name.replace("_percent", " %").replace("_", " ") for name in columns],
        table[columns].to_numpy().tolist(),
    )
    print(f"Table and figure: {path} {path.with_suffix('.png')}")
