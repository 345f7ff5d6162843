"""The files that a workload takes from a host, and a copy of them for other hosts."""

import json
import os
import shutil
import stat
from pathlib import Path

from faultfloor.build import facts
from faultfloor.build.cache import cached, stored
from faultfloor.build.libraries import (
    GUEST_FOLDER,
    check_program,
    find_library,
    libraries_if_program,
    libraries_of,
    matching_library,
)
from faultfloor.config import mirror
from faultfloor.config.layout import WORKING_FOLDER, Layout
from faultfloor.config.workloads import MANIFEST, Workload
from faultfloor.errors import BadInputError
from faultfloor.paths import GUEST
from faultfloor.storage import hash_file, hash_value

KIND, LAYOUT_FILE = "host-files", "layout.json"

Attributes = dict[Path, tuple[int, int]]
"""Each file's time and permissions. What we build has neither."""


def _add_libraries(layout: Layout, libraries: dict[str, Path], workload: Workload) -> None:
    """A library outside the system's folder may look for others, or for data, beside itself."""
    program = next((word for word in workload.command if word.startswith("/")), "/")
    is_absolute = not program.startswith(f"{WORKING_FOLDER}/")
    for place, path in libraries.items():
        real = path.resolve()
        if place in layout.files or place in layout.links:
            continue
        if workload.is_laid_out and real.parent != Path(GUEST_FOLDER).resolve():
            layout.links[place] = Layout(workload.home).home(real, is_absolute)
            layout.files.setdefault(layout.links[place], real)
        else:
            layout.files[place] = path


def host_files(workload: Workload, with_tools: bool = False) -> Layout:
    """All that the workload takes from this host as it is."""
    files = workload.files | {str(path): path for path in workload.own_tree_files if with_tools}
    if missing := [path for path in files.values() if not path.is_file()]:
        raise BadInputError(f"{workload.name} needs the file {missing[0]}, which is missing")
    if shut := [path for path in files.values() if not os.access(path, os.R_OK)]:
        raise BadInputError(f"{workload.name} needs the file {shut[0]}, which you may not read")
    named = [find_library(name) for name in workload.libraries]
    named += filter(None, map(matching_library, workload.optional_libraries))
    layout = Layout(files=dict(files), links=dict(workload.links), folders={*workload.folders})
    layout.files |= {f"{GUEST_FOLDER}/{path.name}": path for path in named}
    searched = workload.variables.get("LD_LIBRARY_PATH", "")
    if workload.program and check_program(workload.program):
        named.append(workload.program)
    _add_libraries(layout, libraries_of(named, searched) if named else {}, workload)
    for path in files.values():
        _add_libraries(layout, libraries_if_program(path, searched), workload)
    for path in sorted((GUEST / "launcher/etc").iterdir()) if workload.is_laid_out else ():
        layout.files.setdefault(f"/etc/{path.name}", path)
    return layout


def _key(workload: Workload, with_tools: bool) -> str:
    """The same on a host that has other files."""
    if workload.is_users:
        named: object = [workload.command, mirror.originals(workload.files)]
    else:
        named = " ".join([hash_file(workload.folder / MANIFEST), *workload.sizes])
    return f"{KIND} {hash_value([named, with_tools])}"


def is_carried(workload: Workload, with_tools: bool = False) -> bool:
    """Whether a bundle or a Slurm plan has its files."""
    return any(_key(workload, with_tools) in answers for answers in facts.carried())


def _of_this_host(workload: Workload, with_tools: bool) -> tuple[Layout, Attributes]:
    layout = host_files(workload, with_tools)
    found = ((path, path.stat()) for path in workload.files.values())
    attributes = {path: (int(own.st_mtime), own.st_mode & 0o777) for path, own in found}
    # The user has asked for this one to run, whatever its permissions.
    for path in (p for p in attributes if workload.program and p.samefile(workload.program)):
        attributes[path] = attributes[path][0], attributes[path][1] | stat.S_IXUSR
    return layout, attributes


def keep_host_files(workload: Workload, with_tools: bool) -> None:
    """Copy them into the cache. A user's own files may be large, and stay where they are."""
    key = _key(workload, with_tools)
    if key in facts.own or is_carried(workload, with_tools):
        return
    layout, attributes = _of_this_host(workload, with_tools)
    stay = set(workload.files.values()) - workload.found if workload.is_users else set()
    sources = dict.fromkeys(layout.files.values())
    names = {
        p: str(mirror.original(p) if p in stay else number) for number, p in enumerate(sources)
    }
    copied = {names[path]: path for path in sources if path not in stay}
    described = {
        "files": [(place, names[path]) for place, path in layout.files.items()],
        "links": layout.links,
        "folders": sorted(layout.folders),
        "attributes": {names[path]: each for path, each in attributes.items()},
    }

    def copy(folder: Path) -> None:
        for name, path in copied.items():
            shutil.copyfile(path, folder / name)
        (folder / LAYOUT_FILE).write_text(json.dumps(described))

    digest = hash_value([described, [hash_file(path) for path in copied.values()]])
    cached(KIND, digest, copy)
    facts.own[key] = digest


def files_for(workload: Workload, with_tools: bool) -> tuple[Layout, Attributes]:
    """Those that a bundle or a Slurm plan carries, or else this host's."""
    for answers in facts.carried():
        digest = answers.get(_key(workload, with_tools))
        if folder := digest and stored(KIND, digest):
            kept = json.loads((folder / LAYOUT_FILE).read_bytes())
            paths = {
                name: mirror.led_to(workload.home, name) if "/" in name else folder / name
                for _, name in kept["files"]
            }
            files = {place: paths[name] for place, name in kept["files"]}
            layout = Layout(files=files, links=kept["links"], folders=set(kept["folders"]))
            return layout, {paths[name]: tuple(each) for name, each in kept["attributes"].items()}
    return _of_this_host(workload, with_tools)
