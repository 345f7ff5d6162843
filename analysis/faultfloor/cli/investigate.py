"""`investigate`."""

from pathlib import Path

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_notes, print_table
from faultfloor.investigations.plans import PLANS


def register(commands: Commands) -> None:
    parser = options.add_command(commands, investigate, "investigate")
    parser.add_argument("name", metavar="|".join(PLANS))
    parser.add_argument("--full", action="store_true", help="the manual's size; default: quick")
    options.add_machine(parser)
    options.add_set(parser)
    options.add_gem5(parser)
    options.add_width(parser, "acm-wide")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"default: {options.OUT}/NAME")


def investigate(arguments: Arguments) -> None:
    """Repeat a published study of clearing pages, many cores, mitigations or kernel time."""
    from faultfloor.investigations import runs
    from faultfloor.investigations.exhibits import EXHIBITS
    from faultfloor.report.paper import Chart, inches
    from faultfloor.results import load_result

    name, out = arguments.name, arguments.out or options.OUT / arguments.name
    inches(arguments.width)
    found = runs.investigate(
        name,
        out,
        arguments.full,
        arguments.machine,
        options.overrides_of(arguments),
        arguments.gem5,
    )
    for title, exhibit in EXHIBITS[name](found, arguments.width).items():
        exhibit.save(out / "report" / title)
        if not isinstance(exhibit, Chart):
            cells = exhibit.cells
            print_table(
                f"{title}, on {exhibit.maker}", list(cells.columns), cells.to_numpy().tolist()
            )
    quick = ["The quick size shows only that it runs. Add --full for figures to quote."]
    caveats = (note for run in found.runs.index for note in load_result(out / run).caveats)
    print_notes([*caveats, *quick * (not arguments.full)])
    print(f"Runs: {out / runs.RUNS_FILE}\nTables and figures: {out / 'report'}")
