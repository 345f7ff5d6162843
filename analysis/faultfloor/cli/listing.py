"""`list`."""

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_table
from faultfloor.config import files
from faultfloor.config.parameter import show
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.resolve import resolve
from faultfloor.config.workloads import load_workload, workload_names
from faultfloor.report.reference import parameters_page

KINDS = ("workloads", "machines", "designs")


def register(commands: Commands) -> None:
    parser = options.add_command(commands, listing, "list")
    parser.add_argument("kind", nargs="?", choices=(*KINDS, "parameters"))
    options.add_machine(parser)
    parser.add_argument("--markdown", action="store_true", help="print docs/parameters.md")


def _described(kind: str) -> list[tuple[str, str]]:
    if kind == "workloads":
        return [(name, load_workload(name).description) for name in workload_names()]
    kind = kind.removesuffix("s")
    return [(name, files.load(kind, name).description) for name in files.preset_names(kind)]


def listing(arguments: Arguments) -> None:
    """List the workloads, machines and designs, or a machine's parameters."""
    if arguments.markdown:
        print(parameters_page(), end="")
    elif arguments.kind == "parameters":
        config = resolve("zero-page", arguments.machine)
        sources = config.sources()
        print_table(
            f"Parameters of {config.machine.name}; docs/parameters.md has their meanings",
            ["key", "value", "unit", "source"],
            (
                [key, show(config[key]), parameter.unit, sources.get(key, "assumed")]
                for key, parameter in PARAMETERS.items()
            ),
        )
    else:
        for kind in [arguments.kind] if arguments.kind else KINDS:
            print_table(kind.capitalize(), ["name", "description"], _described(kind))
