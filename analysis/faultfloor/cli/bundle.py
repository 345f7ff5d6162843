"""`prepare --bundle`."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from faultfloor import progress
from faultfloor.build import bundle
from faultfloor.cli.main import build_parser
from faultfloor.cli.options import OUT, Arguments
from faultfloor.config.resolve import Config, resolve
from faultfloor.config.workloads import prepared_names, workload_names
from faultfloor.engines.base import Engine
from faultfloor.engines.engine import choose_engine
from faultfloor.engines.gem5.engine import Gem5Engine
from faultfloor.errors import BadInputError
from faultfloor.runner.points import Engines
from faultfloor.runner.travel import build_ahead, take_users_files, write_bundle
from faultfloor.storage import check_new, minding_disks
from faultfloor.studies.artifact import pack_study

STUDY_OPTIONS = {"workload", "bundle", "out", "repeats", "kernel", "gem5"}

Configs = Callable[[Arguments], list[Config]]


def _engines(arguments: Arguments) -> list[Engine]:
    """Both, where this host has both."""
    first = choose_engine(arguments.engine, arguments.gem5, arguments.kernel)
    both = first.name == "gem5" and not arguments.engine
    return [first, *([choose_engine("qemu", kernel=arguments.kernel)] if both else [])]


def _add(engines: list[Engine], config: Config, boots: bool) -> None:
    """For each engine that can run it. Refuses what none can."""
    refusals = []
    for engine in engines:
        try:
            build_ahead(engine, checked := engine.check(config))
            take_users_files(engine, checked)
            if boots and isinstance(engine, Gem5Engine) and not config["sampling.period"]:
                engine.prepare(config)
        except BadInputError as error:
            refusals.append(error)
    if len(refusals) == len(engines):
        raise refusals[0]


def _of_reproduce() -> Iterator[Config]:
    from faultfloor.experiments.floor import PUBLISHED

    return (resolve("zero-page", machine) for machine in PUBLISHED)


def _add_every_workload(engines: list[Engine], arguments: Arguments, configs_of: Configs) -> None:
    for config in _of_reproduce() if not arguments.kernel else ():
        _add(engines, config, boots=True)
    refusals = {}
    # A prepared one would install packages, so it goes only into a bundle that names it.
    names = [name for name in workload_names() if name not in prepared_names()]
    for name in names:
        try:
            for config in configs_of(Arguments(**vars(arguments) | {"workload": name})):
                _add(engines, config, boots=False)
        except BadInputError as error:
            refusals[name] = error
    if len(refusals) == len(names):
        raise refusals["zero-page"]
    for name, refusal in refusals.items():
        progress.console.print(f"{name} is left out: {refusal}")


def _check_packable(path: Path) -> None:
    check_new(path)
    if given := bundle.given():
        raise BadInputError(f"a bundle is packed from this host's tools, not from {given.path}")


def pack_artifact(arguments: Arguments) -> None:
    path, study = arguments.bundle, Path(arguments.workload)
    _check_packable(path)
    usual = vars(build_parser("prepare").parse_args(["prepare"]))
    if stray := [n for n in usual.keys() - STUDY_OPTIONS if usual[n] != vars(arguments)[n]]:
        raise BadInputError(f"--{min(stray)} does not go with a study: put it into {study}")
    out = arguments.out or OUT / study.stem
    if arguments.out and not out.is_dir():
        raise BadInputError(f"--out {out} is no folder. Give that of the study's results.")
    engines = Engines(arguments.gem5)
    with minding_disks(path.parent):
        table = pack_study(study, out, path, engines, arguments.kernel, arguments.repeats)
    done = (table["status"] == "done").sum()
    print(f"{path}: {_size(path)}, with {len(table):,} points and the results of {done:,}")
    if done < len(table):
        print(f"{out} has no more of the study as it is now, with this --repeats and --kernel.")


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 2**20:.0f} MiB"


def pack(arguments: Arguments, configs_of: Configs) -> None:
    """`configs_of` reads the options that `prepare` shares with `run`."""
    _check_packable(path := arguments.bundle)
    is_named = arguments.workload or arguments.program or arguments.shell
    configs, engines = configs_of(arguments) if is_named else [], _engines(arguments)
    for config in configs:
        _add(engines, config, boots=True)
    if not is_named:
        _add_every_workload(engines, arguments, configs_of)
    with minding_disks(path.parent):
        kinds = Counter(entry.parent.name for entry in write_bundle(path))
    held = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    print(f"{path}: {_size(path)}, with {held}")
