"""`run` and `prepare`."""

import json
from pathlib import Path

from faultfloor.build.libraries import check_program
from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands, Parser
from faultfloor.cli.output import print_results
from faultfloor.config import files
from faultfloor.config.mechanisms import parameters_of
from faultfloor.config.resolve import Config, resolve
from faultfloor.config.workloads import Workload, load_workload, program_workload
from faultfloor.engines.gem5.engine import Gem5Engine
from faultfloor.errors import BadInputError
from faultfloor.processes import in_parallel
from faultfloor.storage import check_new, check_writable, hash_value, write_atomically


def _add_configuration(parser: Parser) -> None:
    parser.add_argument("workload", nargs="?", help="a name from `list`, or a workload's folder")
    parser.add_argument("--full", action="store_true", help="the workload's full size")
    parser.add_argument(
        "--program", type=Path, metavar="FILE", help="your own binary; its arguments follow `--`"
    )
    parser.add_argument(
        "--input",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder that --program reads",
    )
    options.add_machine(parser)
    parser.add_argument(
        "--design", action="append", metavar="NAME|FILE", help="default: baseline; A+B combines two"
    )
    parser.add_argument("--cpu", default="o3", metavar="o3|timing", help="default: o3")
    parser.add_argument("--cores", type=int, default=1, metavar="N")
    options.add_set(parser)


def register(commands: Commands) -> None:
    parser = options.add_command(commands, run, "run")
    _add_configuration(parser)
    options.add_engine(parser)
    parser.add_argument("--trace", type=Path, metavar="TRACE", help="also write the faults (QEMU)")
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


def _workload(arguments: Arguments) -> Workload:
    if bool(arguments.program) == bool(arguments.workload):
        raise BadInputError("give either a workload or --program FILE")
    if arguments.program:
        check_program(arguments.program)
        return program_workload(arguments.program, arguments.passed_on, arguments.input)
    if arguments.input or arguments.passed_on:
        raise BadInputError("--input, and arguments after `--`, go with --program")
    return load_workload(arguments.workload)


def _configs(arguments: Arguments) -> list[Config]:
    workload = _workload(arguments)
    designs, overrides = arguments.design or ["baseline"], options.overrides_of(arguments)
    # Beside other designs, a mechanism's key applies to those that have it.
    own = {name: parameters_of(files.load("design", name).mechanisms) for name in designs}
    shared = {key: overrides[key] for key in overrides if all(key not in own[n] for n in own)}
    configs = [
        resolve(
            workload,
            arguments.machine,
            design,
            cpu=arguments.cpu,
            cores=arguments.cores,
            overrides=shared | {key: overrides[key] for key in own[design] if key in overrides},
            full=arguments.full,
        )
        for design in designs
    ]
    names = [config.design.name for config in configs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInputError(f"two designs are called {repeated[0]}, and would share a folder")
    return configs


def _folder(config: Config, engine: str, out: Path | None, alone: bool) -> Path:
    if out:
        return out if alone else out / config.design.name
    names = (config.workload.name, config.machine.name, config.design.name, engine)
    return options.OUT / "-".join([*names, hash_value(config.flat())[:8]])


def run(arguments: Arguments) -> None:
    """Simulate a workload on a machine, with one design or several."""
    configs = _configs(arguments)
    if arguments.trace:
        if len(configs) > 1:
            raise BadInputError("--trace takes one --design")
        check_new(arguments.trace)
    engine = options.engine_of(arguments, arguments.trace)
    configs = [engine.check(config) for config in configs]
    folders = [_folder(config, engine.name, arguments.out, len(configs) == 1) for config in configs]
    results = in_parallel(lambda job: engine.run(*job), zip(configs, folders, strict=True))
    if arguments.json:
        texts = [result.to_json() for result in results]
        print(texts[0] if len(texts) == 1 else f"[{','.join(texts)}]")
        return
    print_results({each.config["design"]: each for each in results})
    print("Results:", *folders)


def prepare(arguments: Arguments) -> None:
    """Build and boot what a workload needs, for use in a gem5 script of your own."""
    config, *others = _configs(arguments)
    if others:
        raise BadInputError("prepare takes one --design")
    check_writable(arguments.out)
    setup = Gem5Engine(arguments.gem5, arguments.kernel).prepare(config).setup
    write_atomically(arguments.out, json.dumps(setup, indent=1) + "\n")
