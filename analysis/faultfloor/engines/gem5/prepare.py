"""Everything that a measured run starts from: builds, the job and two checkpoints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultfloor import __version__
from faultfloor.build import guest
from faultfloor.build.cache import cached
from faultfloor.build.gem5 import Gem5, extension
from faultfloor.build.scons import compiler_version
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.resolve import Config
from faultfloor.engines.gem5.launch import console_text, launch
from faultfloor.results import model_version
from faultfloor.storage import hash_file, hash_folders, hash_value

SETUP_FORMAT = 1


@dataclass(frozen=True)
class Prepared:
    setup: dict[str, Any]
    """What `Setup.load` reads inside gem5."""
    console: str
    """What the guest printed before the checkpoint."""
    provenance: dict[str, str]


def boot_config(config: Config) -> dict[str, Any]:
    """What the guest can see of `config`, and defaults for the rest.

    A checkpoint made with this is the same whichever design first asked for it.
    """
    return {"cores": config.cores} | {
        key: config[key] if parameter.guest_visible else parameter.default
        for key, parameter in PARAMETERS.items()
    }


def _job(config: Config, program: Path) -> Path:
    line = " ".join(["workload", *config.arguments()]) + "\n"

    def write(folder: Path) -> None:
        (folder / "job").write_bytes(line.encode() + program.read_bytes())

    return cached("job", [line, hash_file(program)], write) / "job"


def _checkpoint(kind: str, inputs: object, setup: dict[str, Any], title: str) -> Path:
    def make(folder: Path) -> None:
        launch(setup, "checkpoint", folder, title)

    return cached(kind, inputs, make)


def prepare(config: Config, gem5: Gem5, kernel: Path | None = None) -> Prepared:
    vmlinux = guest.check_kernel(kernel) if kernel else guest.kernel()
    initramfs, program = guest.initramfs(), guest.program(config.workload.folder)
    setup = {
        "format": SETUP_FORMAT,
        "gem5": str(gem5.binary),
        "extension": str(extension(gem5)),
        "kernel": str(vmlinux),
        "initramfs": str(initramfs),
        "job": str(_job(config, program)),
        "checkpoint": None,
        "config": config.flat(),
    }
    provenance = {
        "faultfloor": __version__,
        "model": model_version(),
        "gem5": gem5.version,
        "gem5_sha256": gem5.sha256,
        "compiler": compiler_version("gcc"),
        "kernel": guest.kernel_release(vmlinux),
        "kernel_sha256": hash_file(vmlinux),
        "initramfs_sha256": hash_file(initramfs),
        "program_sha256": hash_file(program),
        "workload_sha256": hash_folders(config.workload.folder),
        "config_sha256": hash_value(config.flat()),
    }
    if not config["boot.checkpoint"]:
        return Prepared(setup, "", provenance)

    visible = boot_config(config)
    limits = {key: config[key] for key in PARAMETERS if key.startswith("limits.")}
    fast = setup | {"config": visible | limits}
    booted_from = ("model", "gem5_sha256", "kernel_sha256", "initramfs_sha256")
    inputs = [visible, [provenance[name] for name in booted_from]]
    title = f"Booting Linux on {config.machine.name} (once)"
    booted = _checkpoint("boot-checkpoint", inputs, fast | {"job": None}, title)

    fast["checkpoint"] = str(booted / "checkpoint")
    inputs = [inputs, provenance["program_sha256"], config.arguments()]
    ready = _checkpoint("workload-checkpoint", inputs, fast, f"Starting {config.workload.name}")
    return Prepared(
        setup | {"checkpoint": str(ready / "checkpoint")},
        console_text(booted) + console_text(ready),
        provenance | {"checkpoint": ready.name},
    )
