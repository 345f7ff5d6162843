"""The QEMU engine approximates a mechanism that it does not execute, by dropping its stalls."""

from typing import Any

from faultfloor.config.mechanisms import Mechanism
from faultfloor.config.resolve import Config
from faultfloor.config.stages import COSTS, STAGES
from faultfloor.results import Result


def executed_by_qemu(config: Config) -> tuple[Mechanism, ...]:
    """Only a shipped mechanism has a twin in the plug-in."""
    twinned = (x for x in config.mechanisms if x.is_shipped and x.declared.qemu == "executed")
    return () if config["qemu.prices"] else tuple(twinned)


def approximated(config: Config) -> list[Mechanism]:
    return [each for each in config.mechanisms if each not in executed_by_qemu(config)]


def beyond_approximation(config: Config) -> str | None:
    for mechanism in approximated(config):
        if mechanism.is_shipped and not mechanism.declared.waives:
            return f"the mechanism {mechanism.name} with qemu.prices, since it waives no stage"
        if not mechanism.is_shipped and mechanism.declared.qemu != "priced":
            return f"the mechanism {mechanism.name}, which it can neither execute nor approximate"
        for key, parameter in mechanism.parameters.items():
            if config[key] != parameter.default:
                return f"{key}, since it only approximates {mechanism.name}"
    return None


def _waived(config: Config) -> list[str]:
    return sorted({stage for each in approximated(config) for stage in each.declared.waives})


def free_stages(config: Config) -> dict[str, Any]:
    """The values that stand in for those of `config`."""
    prefixes = tuple(f"{stage}." for stage in _waived(config))
    return {key: COSTS[key].default for key in COSTS if key.startswith(prefixes)}


def approximation_caveats(config: Config) -> list[str]:
    if not approximated(config):
        return []
    return [
        f"Priced, not executed: QEMU ran the usual entry and return, without the added cycles that "
        f"{' and '.join(each.name for each in approximated(config))} would waive. It takes every "
        "shortcut to succeed, and leaves out the real work that a mechanism adds or saves."
    ]


def as_approximated(result: Result, config: Config) -> Result:
    if not approximated(config):
        return result

    def counts(path: str, kinds: dict[str, int], skipped: dict[str, int]) -> dict[str, int]:
        names = (name for name in STAGES[path] if f"{path}.{name}" in _waived(config))
        return skipped | dict.fromkeys(names if kinds else (), sum(kinds.values()))

    fields = result.model_dump()
    for events in (fields["faults"], *fields["vectors"].values()):
        for path in STAGES:
            name = f"{path}_waived"
            events[name] = counts(path, events[f"{path}_kinds"], events[name])
    others = fields["other_returns"]
    others["waived"] = counts("return", others["kinds"], others["waived"])
    return Result.model_validate(fields | {"priced_only": True})
