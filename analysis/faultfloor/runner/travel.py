"""Builds all that a run needs of this host, so that another host can run it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from faultfloor.build import bundle, cache, facts, guest
from faultfloor.build.chosen import described
from faultfloor.build.images import maps_beside
from faultfloor.config import mirror
from faultfloor.config.includes import with_includes
from faultfloor.config.resolve import Config
from faultfloor.config.workloads import LAUNCHER
from faultfloor.engines.base import Engine
from faultfloor.engines.host_files import keep_host_files
from faultfloor.engines.memory import wanted_mib
from faultfloor.provenance import users_files
from faultfloor.runner.plan import guest_of
from faultfloor.runner.points import Point
from faultfloor.runner.sweep import Sweep
from faultfloor.storage import hash_file, hash_value

# Any host makes these in moments, with no tool, or they describe files of this one.
STAY = (
    *("job", "input", "lookups", "functions", "additions", "qemu-boot-checkpoint"),
    *("gem5-facts", "source-facts", "linux-source"),
)


def build_ahead(engine: Engine, config: Config) -> None:
    """`config` has been checked. A run would build some of this only as it goes."""
    system, _ = engine.plan(config)
    keep_host_files(engine.with_files(config).workload, bool(config.own_tree))
    if system.is_guess:
        guest.program(LAUNCHER, config["guest.bits"])
    engine.model(config)
    if engine.name == "qemu" and engine.kernel:
        guest.loader(system.kernel)


def guests_of(sweep: Sweep) -> list[Point]:
    """A point for each thing that the sweep may boot, on each engine that may boot it."""
    points = list({guest_of(run.point): run.point for run in sweep.first}.values())
    if sweep.study.most_following and sweep.engines.has_made("gem5"):
        points += [replace(point, engine="gem5") for point in points if point.engine != "gem5"]
    return points


def take_users_files(engine: Engine, config: Config) -> None:
    """Notes them for the mirror. `config` has been checked."""
    workload, whole = config.workload, engine.with_files(config)
    mirror.named.update(users_files(whole, engine.kernel))
    mirror.named.update(maps_beside(engine.kernel) if engine.kernel else ())
    if workload.key:
        mirror.named.update([*workload.files.values(), *whole.workload.files.values()])
        mirror.named.update(filter(None, [workload.program]))
        facts.own[workload.key] = described(workload, wanted_mib(config))


def _mirrored() -> dict[str, Path]:
    """Each file by the name that leads to it, which may be a link."""
    sources = (path for path in mirror.named if path.suffix == ".cc" and path.is_file())
    paths = filter(Path.exists, mirror.named | with_includes(sources))
    return {str(mirror.original(path)): path for path in paths}


def _members(entries: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    for entry in entries:
        for file in filter(Path.is_file, entry.rglob("*")):
            yield str(file.relative_to(entry.parents[1])), file


def write_bundle(
    path: Path, study: bundle.PackedStudy | None = None, more: Mapping[str, Path] = {}
) -> list[Path]:
    """Of all that this process has built or found in the cache. Returns those entries."""
    entries = [entry for entry in cache.used if entry.parent.name not in STAY and entry.is_dir()]
    files = _mirrored()
    digest = hash_value({name: each.is_file() and hash_file(each) for name, each in files.items()})
    root = cache.entry_name(mirror.KIND, digest)
    members = {**dict(_members(entries)), **more} | {root + name: files[name] for name in files}
    manifest = bundle.Manifest(format=2, facts=facts.own, mirror=digest, study=study)
    bundle.write(path, manifest, members)
    return entries
