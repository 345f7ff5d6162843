"""`measure` and `native`: the two commands that time this host."""

import json
import shutil
from pathlib import Path

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.cli.output import print_notes, print_table
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.hardware.host import run_natively
from faultfloor.storage import check_new, write_atomically, written_atomically


def register(commands: Commands) -> None:
    parser = options.add_command(commands, measure, "measure")
    parser.add_argument("--out", type=Path, metavar="FILE", help="for `calibrate --from`")
    parser.add_argument("--json", action="store_true", help="print only the measurement")
    parser.add_argument(
        "--bare", action="store_true", help="boot a kernel with empty handlers, under KVM"
    )
    own_machine = parser.add_mutually_exclusive_group()
    own_machine.add_argument(
        "--image", type=Path, metavar="FILE", help="only write that kernel, for a multiboot loader"
    )
    own_machine.add_argument(
        "--log", type=Path, metavar="FILE", help="read what it printed on a serial port"
    )

    parser = options.add_command(commands, native, "native")
    parser.add_argument("workload", help="a name from `list`, or a workload's folder")
    parser.add_argument("--full", action="store_true", help="the workload's full size")
    options.add_set(parser)
    parser.add_argument("--json", action="store_true", help="print only the figures")


def _write_image(arguments: Arguments) -> None:
    from faultfloor.build.bare import bare_kernel

    if arguments.out or arguments.json:
        raise BadInputError("--image measures nothing, so it takes neither --out nor --json")
    check_new(arguments.image)
    with written_atomically(arguments.image) as partial:
        shutil.copyfile(bare_kernel("hardware") / "image", partial)
    print(
        f"Boot {arguments.image} with a multiboot loader. It prints on the first serial port, at "
        "115,200 baud. Save that, and give it to `measure --bare --log`."
    )


def measure(arguments: Arguments) -> None:
    from faultfloor.hardware import core, measurement

    if arguments.image:
        _write_image(arguments)
        return
    if arguments.out:
        check_new(arguments.out)
    if arguments.log:
        found = measurement.read_bare_log(arguments.log)
    else:
        found = measurement.measure_bare() if arguments.bare else measurement.measure()
    text = found.model_dump_json(indent=1)
    if arguments.out:
        write_atomically(arguments.out, text + "\n")
    if arguments.json:
        print(text)
        return
    print_table(
        f"{found.host.cpu}, in core cycles, over {found.provenance['runs']} runs",
        ["", "median", "low", "high"],
        (
            [title, *found.cycles[name].model_dump().values()]
            for name, title in found.titles.items()
        ),
    )
    if found.core:
        titles = core.FIGURES | {core.TRANSFER: "a line from another core"}
        rows = (
            [titles[name], cycles] for name, cycles in found.core.probes.items() if name in titles
        )
        print_table(f"Its core, beside {len(found.core.loops)} loops", ["", "cycles"], rows)
    print(
        f"One TSC tick is {found.cycles['cycles_per_tick'].value:.3f} core cycles. {found.method}"
    )
    print_notes(found.caveats())


def native(arguments: Arguments) -> None:
    overrides = options.overrides_of(arguments)
    if simulated := [key for key in overrides if not key.startswith("workload.")]:
        raise BadInputError(f"{simulated[0]} cannot be set on real hardware; only workload.* can")
    config = resolve(arguments.workload, overrides=overrides, full=arguments.full)
    reports = run_natively(config)
    if arguments.json:
        print(json.dumps(reports))
        return
    rows: list[tuple[str, float]] = list(reports.items())
    if faults := reports.get("minor_faults"):
        rows.append(("tsc_cycles for each fault", reports["tsc_cycles"] / faults))
    print_table(f"{config.workload.name} on this host", ["", "value"], rows)
