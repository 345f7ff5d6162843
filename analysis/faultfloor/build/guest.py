"""The guest's kernel, initramfs and programs."""

import re
import subprocess
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from faultfloor.build.scons import build, compiler_version
from faultfloor.errors import BadInputError
from faultfloor.paths import BENCHMARKS, GUEST
from faultfloor.storage import hash_file, hash_folders

LINUX_SOURCE = Path("/usr/src/linux-source-6.12.tar.xz")
KERNEL_ADDRESSES = 1 << 63


def linux_source() -> Path:
    if not LINUX_SOURCE.is_file():
        raise BadInputError(
            f"{LINUX_SOURCE} is missing. Install Debian's linux-source-6.12, or give --kernel."
        )
    return LINUX_SOURCE


def kernel() -> Path:
    inputs = [hash_file(linux_source()), hash_folders(GUEST / "kernel"), compiler_version("gcc")]
    title = "the guest kernel (once; some minutes)"
    return build("kernel", title, inputs, {"LINUX": LINUX_SOURCE}) / "vmlinux"


def check_kernel(path: Path) -> Path:
    """Refuse a user's kernel that gem5 could not boot."""
    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            machine = elf["e_machine"]
            loads = list(elf.iter_segments("PT_LOAD"))
    except OSError as error:
        raise BadInputError(f"--kernel {path}: {error.strerror}") from error
    except ELFError as error:
        raise BadInputError(
            f"--kernel {path} is not a whole ELF file. Give the uncompressed vmlinux, not bzImage."
        ) from error
    if machine != "EM_X86_64":
        raise BadInputError(f"--kernel {path} is for {machine}; gem5 needs an x86-64 kernel")
    if not any(load["p_vaddr"] >= KERNEL_ADDRESSES for load in loads):
        raise BadInputError(f"--kernel {path} is a program, not a vmlinux")
    if any(load["p_offset"] + load["p_filesz"] > path.stat().st_size for load in loads):
        raise BadInputError(f"--kernel {path} is cut short")
    return path.resolve()


def kernel_release(vmlinux: Path) -> str:
    with vmlinux.open("rb") as stream:
        constants = ELFFile(stream).get_section_by_name(".rodata")
        banner = constants and re.search(rb"Linux version (\d[!-~]*)", constants.data())
    return banner[1].decode() if banner else "unknown"


def _toolchain() -> list[str]:
    """What a statically linked program depends on, beside its source."""
    compiler = compiler_version("gcc")
    found = subprocess.run(["gcc", "-print-file-name=libc.a"], capture_output=True, text=True)
    library = Path(found.stdout.strip())
    if not library.is_absolute():
        raise BadInputError("gcc has no static C library. Install libc6-dev.")
    return [compiler, hash_file(library), hash_folders(GUEST / "include")]


def initramfs() -> Path:
    inputs = [hash_folders(GUEST / "init"), _toolchain()]
    return build("initramfs", "the initramfs", inputs, {}) / "initramfs.cpio"


def program(source: Path) -> Path:
    """Link the C files in `source` into one static program, for the guest or for this host."""
    inputs = [hash_folders(source), hash_file(BENCHMARKS / "SConscript"), _toolchain()]
    return build("program", f"the workload {source.name}", inputs, {"WORKLOAD": source}) / "program"
