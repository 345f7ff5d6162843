"""When a run gets the ordinary kernel, which has all that most programs call."""

from pathlib import Path

from faultfloor.build.images import kernel_symbols
from faultfloor.config.devices import KIND, SWAP
from faultfloor.config.resolve import SET_FOR_THIS_RUN, Config
from faultfloor.errors import BadInputError

KEY, ORDINARY = "kernel.build", "ordinary"
# Those of swap, and of its compressed device.
SWAP_SYMBOLS = {"swap_info", "disksize_store"}


def with_ordinary_kernel(config: Config, kernel: Path | None) -> Config:
    """`config`, whose switches have had their say. `kernel` is the user's own."""
    workload, build = config.workload, config[KEY]
    if kernel:
        if config[KIND]:
            raise BadInputError(f"{KIND} needs our own kernel, which has the device's driver")
        if config[SWAP] and not kernel_symbols(kernel).keys() >= SWAP_SYMBOLS:
            raise BadInputError(
                f"{SWAP} needs CONFIG_SWAP=y and CONFIG_ZRAM=y of --kernel {kernel}"
            )
        return config
    storage = next((key for key in (KIND, SWAP) if config[key]), None)
    needy = storage or (workload.name if workload.kernel else None)
    if config["guest.bits"] != 64 and (needy or build == ORDINARY):
        what = needy or f"{KEY} = {ORDINARY}"
        raise BadInputError(f"{what} needs a 64-bit guest. Add --set guest.bits=64.")
    if not needy or build == ORDINARY:
        return config
    if build is None:
        return config.with_values({KEY: ORDINARY}, note=f"chosen for {needy}")
    # Many programs do without, and so may a workload whose user says so.
    why = config.settings[KEY].note
    if storage or not (workload.is_users or why == SET_FOR_THIS_RUN):
        raise BadInputError(f"{needy} needs the {ORDINARY} kernel, but {KEY} = {build}: {why}")
    return config


def ordinary_caveats(config: Config, kernel: Path | None) -> list[str]:
    if config[KEY] == ORDINARY:
        return [
            "This ran the ordinary kernel, whose handler is a little longer than that of the usual "
            "one. Compare it with runs of the same kernel.build."
        ]
    if config.workload.kernel and not kernel:
        return [
            f"The {config[KEY]} kernel lacks calls such as eventfd, and /sys. A program that finds "
            "them missing may do other work than it would elsewhere."
        ]
    return []
