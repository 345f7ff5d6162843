"""The manual's page of parameters, made from their declarations."""

from collections.abc import Iterable, Mapping

from faultfloor.config import parameters
from faultfloor.config.core import CORE, QEMU
from faultfloor.config.devices import DEVICE
from faultfloor.config.evidence import WORK
from faultfloor.config.instructions import CLASSES, INSTRUCTIONS
from faultfloor.config.mechanisms import load_mechanism, mechanism_names, parameters_of
from faultfloor.config.parameter import Parameter, show
from faultfloor.config.stages import COSTS, PARTS, STAGES, SYSTEM_INSTRUCTIONS
from faultfloor.config.workloads import load_workload, workload_names

INTRODUCTION = """\
# Parameters

`./run list --markdown` writes this page. Set a key in a [machine or design file](machines.md), or
with `--set KEY=VALUE`. No key needs a rebuild. One marked † is visible to the guest, so a new
value boots Linux again. The defaults stand where a machine file is silent.
"""


def _table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    heading = list(heading)
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def _keys(group: Mapping[str, Parameter]) -> str:
    rows = (
        (f"`{key}`" + " †" * p.guest_visible, show(p.default), p.allowed, p.unit, p.meaning)
        for key, p in group.items()
    )
    return _table(("Key", "Default", "Range", "Unit", "Meaning"), rows)


def _costs() -> str:
    example = "entry.assist"
    parts = {f"{part}_cycles": COSTS[f"{part}_cycles"] for part in PARTS}
    fields = {
        key.replace(example, "PREFIX"): parameter
        for key, parameter in COSTS.items()
        if key.startswith(example) and key not in parts
    }
    prefixes = {
        f"{path}.{stage}": meaning
        for path, stages in STAGES.items()
        for stage, meaning in stages.items()
    }
    prefixes |= {name: f"The cost of {what}" for name, what in SYSTEM_INSTRUCTIONS.items()}
    prefixes["strings"] = "The start of a fast `rep stos` or `rep movs`"
    return (
        _keys(fields)
        + "\nEvery prefix has the first three. Stages have the rest, except that a path's first "
        "has no `overlap`\nand a return's no `interrupt` keys. For an interrupt within kernel "
        "mode, `interrupt_cycles` outranks\n`same_privilege_cycles`.\n\n"
        + _table(("PREFIX", "Meaning"), ((f"`{key}`", text) for key, text in prefixes.items()))
        + "\nSome [control transfers](evidence.md#control-transfers) skip a part of a stage. A "
        "part is never\nmore than its stage, and is not taken from a value that replaces "
        "`cycles`.\n\n" + _keys(parts)
    )


def _classes() -> str:
    fields = CLASSES["alu"].keys
    meanings = (
        (f"`instructions.CLASS.{name}`", p.allowed, p.unit, p.meaning) for name, p in fields.items()
    )
    defaults = (
        (f"`{name}`", *(show(keys[f].default) if f in keys else "" for f in fields), members)
        for name, (members, keys) in CLASSES.items()
    )
    return (
        _table(("Key", "Range", "Unit", "Meaning"), meanings)
        + "\nThese are the defaults. A class lacks the keys whose cells are empty, as "
        "[the core](core.md) explains.\n\n" + _table(("CLASS", *fields, "Members"), defaults)
    )


def parameters_page() -> str:
    sections = {
        "Costs": _costs(),
        "Strings": _keys(parameters.STRINGS),
        "Targets of `calibrate`": _keys(parameters.TARGETS),
        "The probes' own work": "`calibrate` sets these where a machine has "
        "[evidence](evidence.md).\n\n" + _keys(WORK),
        "Core": _keys({key: p for key, p in CORE.items() if key not in INSTRUCTIONS}),
        "Classes of instruction": _classes(),
        "Caches and memory": _keys(parameters.MEMORY),
        "MMU": _keys(parameters.MMU),
        "Guest": _keys(parameters.GUEST),
        "Software answers": _keys(parameters.SOFTWARE),
        "The kernel and its switches": "A mitigation that is unset is off in our kernels, and "
        "left to a `--kernel`.\n\n"
        + _keys(parameters.KERNEL | parameters.MITIGATIONS | parameters.SWITCHES),
        "Backing device": _keys(DEVICE),
        "Mechanisms": "Only a design that selects the mechanism has these.\n\n"
        + _keys(parameters_of(map(load_mechanism, mechanism_names()))),
        "The QEMU engine's core": _keys(QEMU),
        "Sampling, on gem5": _keys(parameters.SAMPLING),
        "Score": _keys(parameters.SCORE),
        "Run": _keys(parameters.RUN),
    }
    for workload in map(load_workload, workload_names()):
        if workload.parameters:
            full = ", ".join(f"`{key}={value}`" for key, value in workload.full_size.items())
            text = f"{workload.description}." + (f" `--full` sets {full}." if full else "")
            sections[f"Workload `{workload.name}`"] = f"{text}\n\n{_keys(workload.parameters)}"
    return INTRODUCTION + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items())
