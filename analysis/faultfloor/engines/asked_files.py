"""Finds the host's files that a user's command asks for and the guest lacks, so as to bring them.

An untimed *trial* on QEMU logs each path that the command looks up or lists. It runs again with
what was missing, until nothing is. The timed runs then get exactly what was asked for.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from faultfloor.build import facts, guest
from faultfloor.build.cache import cached
from faultfloor.build.prepared import with_input
from faultfloor.build.qemu import find_qemu, locate_qemu
from faultfloor.config import mirror
from faultfloor.config.kernels import ORDINARY
from faultfloor.config.layout import WORKING_FOLDER, Layout, is_of_system, is_taken
from faultfloor.config.parameters import MAX_MEMORY_MIB
from faultfloor.config.resolve import Config, resolve
from faultfloor.config.workloads import Workload
from faultfloor.engines.host_files import is_carried
from faultfloor.engines.job import job_of
from faultfloor.engines.memory import KEY as MEMORY
from faultfloor.engines.memory import occupied_mib
from faultfloor.engines.qemu.launch import launch
from faultfloor.engines.system import System
from faultfloor.errors import BadInputError, DiskFullError, RunFailedError
from faultfloor.outputs import is_our_output
from faultfloor.paths import BENCHMARKS, GUEST
from faultfloor.storage import hash_value

LOG_FILE, ASKED, LISTED = "lookups.bin", "a", "l"
MOST_TRIALS = 100
# A trial gets so much of each folder that it lists. Otherwise each module would cost a trial.
AHEAD_BYTES = 64 << 20
# A compiler stops at the first header that it lacks. So a trial also gets the system's files that
# have the folder and the suffix of one that was missing, if they are no larger than this.
ALIKE_BYTES = 256 << 10
# Every dynamic program asks for this, so the first trial has it.
USUAL = f"{ASKED}/etc/ld.so.cache"
# What else lies in these has nothing to do with the command, and changes from day to day.
UNLISTED = (str(WORKING_FOLDER), "/", "/tmp", "/var/tmp", "/dev/shm", "/run")


def _empty() -> Path:
    return cached("empty", "", lambda folder: (folder / "empty").touch()) / "empty"


class _Gathering:
    """The workload's files, and those that the `lookups` of its trials add."""

    def __init__(self, workload: Workload, lookups: Iterable[str]) -> None:
        self.workload, self.lookups = workload, sorted(lookups)
        parts = dict(workload.files), dict(workload.links), {*workload.folders}
        self.layout = Layout(workload.start or Path(), *parts)
        self._empty = _empty()
        self._has = self.layout.places() | {str(WORKING_FOLDER), "/tmp"}
        self._has |= {f"/etc/{path.name}" for path in (GUEST / "launcher/etc").iterdir()}
        asked = list(self._paths(ASKED))
        self._missing = [given for given in asked if self._lacks(given)]
        for given in asked:
            self._bring(given)

    def _paths(self, kind: str) -> Iterator[Path]:
        """Each as it leads to the same file on this host."""
        for path in (
            PurePosixPath(each[1:].replace("//", "/")) for each in self.lookups if each[0] == kind
        ):
            if not path.is_relative_to(WORKING_FOLDER):
                yield Path(path)
            elif self.workload.start:
                yield Path(path.relative_to(WORKING_FOLDER))

    def _lacks(self, given: Path) -> bool:
        place = os.path.normpath(os.path.join(WORKING_FOLDER, given))
        if place in self._has or is_taken(place):
            return False
        with suppress(OSError, ValueError):
            host = self.layout.start / given
            is_there = host.is_file() or (host.is_dir() and not is_our_output(host))
            return is_there and os.access(host, os.R_OK)
        return False

    def _bring(self, given: Path) -> None:
        # Linux walks through each folder of a path, even one that `..` then leaves.
        ups = (up.parent for up in given.parents if up.name == "..") if ".." in given.parts else ()
        for each in (*ups, given):
            if self._lacks(each):
                with suppress(BadInputError):
                    self._has.add(self.layout.carry(each, with_contents=False))

    def _entries(self, given: Path) -> list[Path]:
        with suppress(OSError):
            return [given / name for name in sorted(os.listdir(self.layout.start / given))]
        return []

    def _name(self, given: Path) -> None:
        """The guest gets an empty file of that name, or an empty folder."""
        if not self._lacks(given):
            return
        if (self.layout.start / given).is_dir():
            self._bring(given)
        else:
            self.layout.files.setdefault(os.path.normpath(WORKING_FOLDER / given), self._empty)

    def with_names(self) -> Layout:
        """Each folder that was listed has the names that it has here."""
        for folder in self._paths(LISTED):
            for entry in (
                self._entries(folder) if str(WORKING_FOLDER / folder) not in UNLISTED else ()
            ):
                self._name(entry)
        return self.layout

    def _bring_alike(self) -> None:
        kinds = {(given.parent, given.suffix) for given in self._missing if is_of_system(given)}
        # A library would bring all those that it needs.
        for folder, suffix in sorted(kind for kind in kinds if kind[1][1:].isalpha()):
            for entry in self._entries(folder) if suffix != ".so" else ():
                is_alike = entry.suffix == suffix and entry.is_file()
                if is_alike and entry.stat().st_size <= ALIKE_BYTES:
                    self._bring(entry)

    def with_more(self) -> Layout:
        """For a trial: each folder that was listed has much of what lies beneath it too."""
        self._bring_alike()
        for folder in self._paths(LISTED):
            place = str(WORKING_FOLDER / folder)
            entries, room = self._entries(folder), AHEAD_BYTES * (place not in UNLISTED)
            waiting = deque(entries)
            while waiting and room > 0:
                if self._lacks(entry := waiting.popleft()):
                    host = self.layout.start / entry
                    if (room := room - max(host.stat().st_size, 4096)) > 0:
                        self._bring(entry)
                    waiting += self._entries(entry) if not host.is_symlink() else []
            for entry in entries if place not in UNLISTED[1:] else ():
                self._name(entry)
        return self.layout


def _with(workload: Workload, layout: Layout) -> Workload:
    new = set(layout.files.values()) - set(workload.files.values())
    found = {path for path in new if is_of_system(mirror.original(path))} | {_empty()}
    return replace(
        workload,
        files=layout.files,
        links=layout.links,
        folders=tuple(sorted(layout.folders)),
        named_files=(*workload.named_files, *sorted(new - found)),
        found=frozenset(found),
    )


def _versions(workload: Workload) -> list[object]:
    found = ((place, path.stat()) for place, path in workload.files.items() if path.exists())
    return [(place, own.st_size, own.st_mtime_ns, own.st_mode) for place, own in found]


def _trial(config: Config, workload: Workload) -> set[str]:
    """What the command looks up if it has the files of `workload`."""
    more = 2 * occupied_mib(set(workload.files.values()) - set(config.workload.files.values()))
    values = {
        key: config[key] for key in config.settings if key.startswith(("workload.", "limits."))
    }
    values |= {"guest.bits": 64, "kernel.build": ORDINARY, "identity.isa": "avx2"}
    values[MEMORY] = min(config[MEMORY] + 64 * round(more / 64 + 0.5), MAX_MEMORY_MIB)
    trial = resolve(workload, overrides=values)
    kernel, initramfs = guest.kernel(64, ORDINARY), guest.initramfs(64)

    def run(folder: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="faultfloor-") as name:
            work, title = Path(name), f"Finding the files that {workload.name} asks for"
            try:
                system = System(kernel, initramfs, job_of(trial, trial=work).archive, {})
                launch(find_qemu(), trial, system, work, title, lists_faults=False, timed=False)
            except RunFailedError as error:
                # It may fail for want of a file. If it fails with all of them, so does the run.
                if isinstance(error, DiskFullError):
                    raise
            logged = work / LOG_FILE
            (folder / LOG_FILE).write_bytes(logged.read_bytes() if logged.exists() else b"")

    inputs = [trial.command(), values, _versions(workload), workload.links, workload.folders]
    folder = cached("lookups", [inputs, kernel.parent.name, initramfs.parent.name], run)
    return set(map(os.fsdecode, filter(None, (folder / LOG_FILE).read_bytes().split(b"\0"))))


def _asked(config: Config) -> Layout:
    workload, lookups = config.workload, {USUAL}
    offered = _Gathering(workload, lookups).with_more()
    for _ in range(MOST_TRIALS):
        found = _trial(config, _with(workload, offered))
        lookups |= found
        had, offered = offered, _Gathering(workload, lookups).with_more()
        new = offered.places() - had.places()
        new |= {place for place, path in had.files.items() if offered.files.get(place) != path}
        if not new:
            return _Gathering(workload, found).with_names()
    raise RunFailedError(
        f"{workload.name} still asks for more of this host's files after {MOST_TRIALS} trials, "
        f"such as {min(new)}. Name their folder with --input."
    )


def can_try() -> bool:
    with suppress(BadInputError):
        return bool(locate_qemu())
    return False


def takes_files(config: Config) -> bool:
    """A shipped workload lists its own, unless it is prepared."""
    workload = config.workload
    is_own = workload.folder.parent != BENCHMARKS or workload.is_prepared
    return bool(workload.command) and is_own and config["guest.bits"] == 64


def _with_prepared_files(config: Config, known: dict[str, Layout]) -> Workload:
    """None of them is the user's, so its result names none."""
    workload = replace(config.workload, sizes=tuple(config.arguments()))
    if is_carried(workload):
        return workload
    if (key := " ".join([workload.name, *workload.sizes])) not in known:
        find_qemu()
        known[key] = _asked(replace(config, workload=with_input(config)))
    layout = known[key]
    folders = tuple(sorted(layout.folders))
    return replace(workload, files=layout.files, links=layout.links, folders=folders)


def with_asked_files(config: Config, known: dict[str, Layout]) -> Config:
    """`config` has been checked. A bundle or a Slurm plan has what its own host found.

    `known` keeps each answer, so that a study's runs get the same files whatever is written
    meanwhile.
    """
    workload = config.workload
    if not takes_files(config):
        return config
    if workload.is_prepared:
        return replace(config, workload=_with_prepared_files(config, known))
    named = [config.command(), mirror.originals(workload.files)]
    key = f"asked files {hash_value(named)}"
    carried = next((answers[key] for answers in facts.carried() if key in answers), None)
    if carried:
        files = {
            place: mirror.led_to(workload.home, path) for place, path in carried["files"].items()
        }
        layout = Layout(Path(), files, carried["links"], set(carried["folders"]))
    elif can_try():
        layout = known.get(key) or known.setdefault(key, _asked(config))
        described = {"files": mirror.originals(layout.files), "links": layout.links}
        facts.own[key] = described | {"folders": sorted(layout.folders)}
    else:
        return config
    return replace(config, workload=_with(workload, layout))
