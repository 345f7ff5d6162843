"""`compare`."""

from pathlib import Path

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_notes, print_table
from faultfloor.config.resolve import Config, resolve
from faultfloor.storage import check_folder


def register(commands: Commands) -> None:
    parser = options.add_command(commands, compare, "compare")
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help="default: the manual's")
    parser.add_argument("--workload", action="append", metavar="CASE", help="default: its five")
    parser.add_argument(
        "--machine",
        action="append",
        metavar="NAME|FILE",
        help="default: haswell, and without a design skylake too",
    )
    options.add_engine(parser)
    options.add_set(parser)
    parser.add_argument("--out", type=Path, default=options.OUT / "compare", metavar="DIR")


def _runs(arguments: Arguments) -> list[tuple[str, Config]]:
    from faultfloor import cases
    from faultfloor.comparison.runs import DESIGNS, WORKLOADS

    own = {case.name: case for case in WORKLOADS}
    chosen = [own.get(n) or cases.named([n])[0] for n in dict.fromkeys(arguments.workload or own)]
    machines = arguments.machine or (["haswell"] if arguments.designs else list(DESIGNS))
    runs = []
    for machine in dict.fromkeys(machines):
        designs = ["baseline", *(arguments.designs or DESIGNS.get(machine, DESIGNS["haswell"]))]
        given = options.overrides_by_design(arguments, designs)
        for case in chosen:
            sizes = {f"workload.{key}": n for key, n in {**case.sizes, **case.quick_sizes}.items()}
            sizes["guest.bits"] = 64
            runs += [
                (case.name, resolve(case.workload, machine, design, overrides=sizes | overrides))
                for design, overrides in given.items()
            ]
    return runs


def compare(arguments: Arguments) -> None:
    """Give designs' speed-ups over the baseline, as simulated work and fitted cycles removed."""
    from faultfloor.comparison import runs as running
    from faultfloor.report import designs, tables
    from faultfloor.results import load_result

    runs, path = _runs(arguments), arguments.out / "designs.csv"
    check_folder(arguments.out)
    tables.write_csv(running.compare(options.engine_of(arguments), runs, arguments.out), path)
    table = designs.load_comparison(path)
    titled = {"Speed-up in total time": designs.summary_table(table)}
    if table["design"].nunique() > 1:
        title = "% of the time saved, as work + fitted cycles (the speed-up's range)"
        titled[title] = designs.gains_table(table)
        designs.designs_figure(table).savefig(path.with_suffix(".png"), dpi=150)
    for title, shown in titled.items():
        print_table(title, list(shown.columns), shown.to_numpy().tolist())
    folders = (running.folder_of(*run, arguments.out) for run in runs)
    print_notes(caveat for folder in folders for caveat in load_result(folder).caveats)
    print(f"Table and figure: {path} {path.with_suffix('.png')}")
