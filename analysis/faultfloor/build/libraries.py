"""The shared libraries that a program needs in the guest."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from faultfloor.errors import BadInputError

LOADER = Path("/lib64/ld-linux-x86-64.so.2")
# The loader looks here without being told.
GUEST_FOLDER = "/lib/x86_64-linux-gnu"


def check_program(path: Path) -> bool:
    """Refuse what the guest could not run. Returns whether it is linked dynamically."""
    try:
        with path.open("rb") as stream:
            if stream.read(2) == b"#!":
                raise BadInputError(
                    f"{path} is a script. Give its interpreter as --program, and it as --input."
                )
            elf = ELFFile(stream)
            loaders = [
                os.fsdecode(each.data().rstrip(b"\0")) for each in elf.iter_segments("PT_INTERP")
            ]
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except ELFError as error:
        raise BadInputError(f"{path} is not a whole ELF program") from error
    if elf["e_machine"] != "EM_X86_64":
        raise BadInputError(f"{path} is for {elf['e_machine']}. Build it for x86-64.")
    if not elf["e_entry"]:
        raise BadInputError(f"{path} has no entry point. Give a linked program.")
    if loaders and loaders != [str(LOADER)]:
        raise BadInputError(
            f"{path} needs the loader {loaders[0]}. Link it with glibc, or -static."
        )
    return bool(loaders)


def is_linked_dynamically(path: Path) -> bool:
    """Whether a file of any kind is a program that the guest could start with its loader."""
    try:
        return check_program(path)
    except BadInputError:
        return False


def find_library(name: str) -> Path:
    asked = subprocess.run(["gcc", f"-print-file-name={name}"], capture_output=True, text=True)
    if not (path := Path(asked.stdout.strip())).is_absolute():
        raise BadInputError(f"the library {name} is missing. See `doctor`.")
    return path


def libraries_of(programs: Iterable[Path]) -> dict[str, Path]:
    """By their paths in the guest. The host's loader finds them, and runs none of their code."""
    found = {str(LOADER): LOADER}
    for program in programs:
        done = subprocess.run([LOADER, "--list", program.resolve()], capture_output=True, text=True)
        if done.returncode:
            raise BadInputError(
                f"{program} lacks a library: {done.stderr.strip().split('libraries: ')[-1]}. "
                "Install it, or name its folder in LD_LIBRARY_PATH."
            )
        for name, path in re.findall(r"^\t(\S+) => (.+) \(0x\w+\)$", done.stdout, re.MULTILINE):
            found[f"{GUEST_FOLDER}/{name}"] = Path(path)
    return found
