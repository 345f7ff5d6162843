"""`reproduce`."""

from pathlib import Path

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_notes, print_table
from faultfloor.config.resolve import resolve
from faultfloor.processes import in_parallel
from faultfloor.results import Result


def register(commands: Commands) -> None:
    parser = options.add_command(commands, reproduce, "reproduce")
    options.add_engine(parser)
    options.add_set(parser)
    parser.add_argument("--out", type=Path, default=options.OUT / "reproduce", metavar="DIR")


def _handler_note(result: Result) -> str:
    faults = result.faults
    return (
        f"On {result.config['machine']}, {result.config['guest']['bits']}-bit Linux "
        f"{result.provenance['kernel']} runs {faults.handler_instructions or 0:.0f} "
        f"instructions in {faults.handler_cycles or 0:.0f} cycles for each fault. "
        "The published shares come from another kernel."
    )


def reproduce(arguments: Arguments) -> None:
    """Simulate the published page-fault floor of Haswell and Core Duo."""
    # pandas and matplotlib take a second to load, which no other command should wait for.
    from faultfloor.report import floor, plots, tables

    overrides = options.overrides_of(arguments)
    engine, out = options.engine_of(arguments), arguments.out
    has_stock = engine.name == "gem5"
    configs = [
        engine.check(resolve("zero-page", machine, design, overrides=overrides))
        for design in (floor.DESIGNS if has_stock else ["baseline"])
        for machine in floor.PUBLISHED
    ]
    results = in_parallel(
        lambda each: engine.run(each, out / f"{each.machine.name}-{each.design.name}"), configs
    )

    table, parts = floor.floor_table(results), floor.breakdown_table(results)
    for name, data, draw in (
        ("floor", table, plots.floor_figure),
        ("breakdown", parts, plots.breakdown_figure),
    ):
        tables.write_csv(data, out / f"{name}.csv")
        draw(data).savefig(out / f"{name}.png", dpi=150)
    print_table(
        f"The zero-page loop: published (Torvalds, 2014) and simulated by {engine.name}",
        ["machine", "figure", "basis", "published", "simulated", "error %", "stock gem5"],
        table.drop(columns=["engine", "stale"]).to_numpy().tolist(),
    )
    print_notes(_handler_note(each) for each in results if each.config["design"] == "baseline")
    print_notes(caveat for result in results for caveat in result.caveats)
    if not has_stock:
        print_notes(["Only gem5 can run its stock microcode."])
    print(f"Figures: {out / 'floor.png'} {out / 'breakdown.png'}")
