"""Keys that a stored file may have, and that have since got other names."""

from collections.abc import Mapping
from typing import Any

from faultfloor.config.parameter import UNSET

RENAMED = {
    "qemu.forward_cycles": ("core.forward_cycles",),
    "qemu.divide_cycles": ("instructions.divide.cycles", "instructions.divide_64.cycles"),
}


def _is_unset(given: Any) -> bool:
    return bool((given.get("value") if isinstance(given, dict) else given) == UNSET)


def migrated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Where an old key was set, it outranked the keys that replace it."""
    kept = {key: given for key, given in values.items() if key not in RENAMED}
    old = (key for key in RENAMED if key in values and not _is_unset(values[key]))
    return kept | {new: values[key] for key in old for new in RENAMED[key]}
