"""`doctor`."""

import shutil
from collections.abc import Callable

from faultfloor.build import bundle, linux_source, tools
from faultfloor.build.gem5 import find_gem5, locate
from faultfloor.build.packages import missing_in
from faultfloor.build.qemu import find_qemu
from faultfloor.build.scons import compiler_version
from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_table
from faultfloor.errors import FaultFloorError
from faultfloor.paths import ROOT, cache_folder
from faultfloor.processes import require_x86_64
from faultfloor.storage import check_folder

KERNEL_BUILD_GIB = 2
# The groups of debian-packages.txt, and what a host cannot do without each.
PURPOSES = {
    "qemu": "the QEMU engine",
    "compiler": "every build",
    "kernel": "the guest's kernel",
    "more": "some workloads and commands",
}
OPTIONAL = "more"


def register(commands: Commands) -> None:
    options.add_gem5(options.add_command(commands, doctor, "doctor"))


def _host() -> str:
    require_x86_64()
    return "Linux on x86-64"


def _gem5(given: str | None) -> str:
    if locate(given) is None:
        return "none, so the QEMU engine is the default"
    gem5 = find_gem5(given)
    return f"{gem5.version} at {gem5.binary}, for {compiler_version.of_builder(gem5.compiler)}"


def _qemu() -> str:
    qemu = find_qemu()
    return f"{qemu.version} at {qemu.binary}, with plug-ins"


def _compiler() -> str:
    version, level = compiler_version.of_builder("gcc"), tools.isa_level.of_builder(64)
    return version + f", whose programs need x86-64-v{level}" * (level > 1)


def _kernel_source() -> str:
    if linux_source.is_downloaded() and not linux_source.source_place().exists():
        return f"{linux_source.release_url()}, when it is first needed"
    linux_source.check_linux_build()
    return str(linux_source.source_place())


def _bundle() -> str:
    given = bundle.given()
    assert given
    return f"{given.path}, with {len(given.entries)} builds and checkpoints"


def _cache() -> str:
    folder = cache_folder()
    free = shutil.disk_usage(check_folder(folder)).free / 2**30
    if free < KERNEL_BUILD_GIB:
        raise FaultFloorError(
            f"{folder} has {free:.1f} GiB free; a kernel needs {KERNEL_BUILD_GIB}"
        )
    return f"{folder}, {free:.0f} GiB free"


def _checked(name: str, check: Callable[[], str]) -> tuple[str, str, str]:
    try:
        return name, "ok", check()
    except FaultFloorError as error:
        return name, "PROBLEM", str(error)


def _print_remedy(packages: list[str]) -> None:
    print(f"On Debian or Ubuntu: sudo apt-get install --no-install-recommends {' '.join(packages)}")
    if (ROOT / "run").exists():
        print("`./run setup` does that, and without root it unpacks them into the cache.")
    print("On another system, get the same from its packages, or use a bundle or the container.")


def doctor(arguments: Arguments) -> int:
    has_bundle = bundle.is_given()
    checks: dict[str, Callable[[], str]] = {
        "host": _host,
        **({"bundle": _bundle} if has_bundle else {"kernel source": _kernel_source}),
        "compiler": _compiler,
        "FAULTFLOOR_CACHE": _cache,
        "QEMU": _qemu,
        "gem5": lambda: _gem5(arguments.gem5),
    }
    rows = [_checked(name, check) for name, check in checks.items()]
    missing = missing_in(*(["qemu"] if has_bundle else PURPOSES))
    rows += [
        (package, "absent" if group == OPTIONAL else "PROBLEM", f"{what}, for {PURPOSES[group]}")
        for package, group, what in missing
    ]
    print_table("This host", ["check", "state", "detail"], rows)
    packages = [package for package, *_ in missing]
    if ("QEMU", "PROBLEM") in (row[:2] for row in rows):
        packages.append("qemu-system-x86")
    if packages:
        _print_remedy(list(dict.fromkeys(packages)))
    return int(any(state == "PROBLEM" for _, state, _ in rows))
