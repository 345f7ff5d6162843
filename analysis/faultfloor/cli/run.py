"""`run` and `prepare`."""

import json
from pathlib import Path

from faultfloor.build.gem5 import find_gem5
from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands, Parser
from faultfloor.cli.output import print_notes, print_table
from faultfloor.config.resolve import Config, resolve
from faultfloor.engines.gem5.prepare import prepare as prepare_gem5
from faultfloor.errors import BadInputError
from faultfloor.processes import in_parallel
from faultfloor.results import Result
from faultfloor.storage import check_writable, hash_value, write_atomically


def _add_configuration(parser: Parser) -> None:
    parser.add_argument("workload", help="a name from `list`, or a workload's folder")
    options.add_machine(parser)
    parser.add_argument("--design", action="append", metavar="NAME|FILE", help="default: baseline")
    parser.add_argument("--cpu", default="o3", metavar="o3|timing", help="default: o3")
    parser.add_argument("--cores", type=int, default=1, metavar="N")
    options.add_set(parser)


def register(commands: Commands) -> None:
    parser = options.add_command(commands, run, "run")
    _add_configuration(parser)
    options.add_engine(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="has a subfolder for each of several designs"
    )
    parser.add_argument(
        "--json", action="store_true", help="print only the result, or a list of them"
    )

    parser = options.add_command(commands, prepare, "prepare")
    _add_configuration(parser)
    options.add_gem5(parser)
    parser.add_argument("--kernel", type=Path, metavar="VMLINUX", help="boot your own kernel")
    parser.add_argument("--out", type=Path, required=True, metavar="SETUP.json")


def _configs(arguments: Arguments) -> list[Config]:
    configs = [
        resolve(
            arguments.workload,
            arguments.machine,
            design,
            cpu=arguments.cpu,
            cores=arguments.cores,
            overrides=options.overrides_of(arguments),
        )
        for design in arguments.design or ["baseline"]
    ]
    names = [config.design.name for config in configs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInputError(f"two designs are called {repeated[0]}, and would share a folder")
    return configs


def _folder(config: Config, out: Path | None, alone: bool) -> Path:
    if out:
        return out if alone else out / config.design.name
    names = (config.workload.name, config.machine.name, config.design.name)
    return options.OUT / "-".join([*names, hash_value(config.flat())[:8]])


def _figures(result: Result) -> dict[str, object]:
    faults = result.faults
    return {
        "region (cycles)": result.roi.cycles,
        "region (instructions)": result.roi.instructions,
        "page faults": faults.count,
        "  as the guest counted": result.guest.get("minor_faults"),
        "entry (cycles)": faults.entry_cycles,
        "  in the failing walk": faults.detection_cycles,
        "  squashed micro-ops": faults.squashed_uops,
        "handler (cycles)": faults.handler_cycles,
        "return (cycles)": faults.return_cycles,
        "  in the retried walk": faults.retry_cycles,
        "floor share (%)": 100 * faults.floor_share,
        "host (seconds)": result.host.seconds,
    }


def run(arguments: Arguments) -> None:
    """Simulate a workload on a machine, with one design or several."""
    configs = _configs(arguments)
    engine = options.engine_of(arguments)
    folders = [_folder(config, arguments.out, len(configs) == 1) for config in configs]
    results = in_parallel(lambda job: engine.run(*job), zip(configs, folders, strict=True))
    if arguments.json:
        texts = [result.to_json() for result in results]
        print(texts[0] if len(texts) == 1 else f"[{','.join(texts)}]")
        return
    first, columns = configs[0], [_figures(result) for result in results]
    print_table(
        f"{first.workload.name} on {first.machine.name}, simulated by {engine.name} ({first.cpu})",
        ["", *(config.design.name for config in configs)],
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
    print_notes(caveat for result in results for caveat in result.caveats)
    print("Results:", *folders)


def prepare(arguments: Arguments) -> None:
    """Build and boot what a workload needs, for use in a gem5 script of your own."""
    config, *others = _configs(arguments)
    if others:
        raise BadInputError("prepare takes one --design")
    check_writable(arguments.out)
    setup = prepare_gem5(config, find_gem5(arguments.gem5), arguments.kernel).setup
    write_atomically(arguments.out, json.dumps(setup, indent=1) + "\n")
