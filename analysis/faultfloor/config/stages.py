"""The stages of entry and return, the priced instructions, and the keys of their costs."""

from faultfloor.config.parameter import Parameter, count

MAX_CYCLES = 100_000
# An out-of-order core takes this long to start and retire a stall, so a shorter one costs as much.
LEAST_STALL = 6

STAGES = {
    "entry": {
        "flush": "Empty the pipeline",
        "assist": "Start the microcode",
        "gate": "Read and check the IDT gate",
        "segment": "Read and check the handler's code descriptor",
        "stack": "Find the stack in the TSS",
        "frame": "Push the frame",
        "mode": "Change privilege, flags and stack pointer",
        "redirect": "Fetch the handler",
    },
    "return": {
        "frame": "Pop the frame",
        "segment": "Read and check the code and stack descriptors",
        "mode": "Restore privilege, flags and stack pointer",
        "serialize": "Wait for all earlier work",
        "redirect": "Fetch the interrupted code",
    },
}
KINDS = (
    *("usual", "same_privilege", "interrupt", "interrupt_same_privilege"),
    *("software", "software_same_privilege"),
)
# Some crossings skip a part of a stage's work. The key STAGE.PART_cycles says how much that is.
PARTS = {
    "entry.assist.fault": "only an exception pays: sorting out its kind, CR2 and the error code",
    "entry.stack.privilege": "only an entry from user mode pays",
    "return.segment.stack": "loads the stack segment, which a far return within one level keeps",
    "return.segment.privilege": "only a return to user mode pays: checking the data segments",
}
SYSTEM_INSTRUCTIONS = {
    "syscall": "`syscall`",
    "sysret": "`sysret`",
    "swapgs": "`swapgs`",
    "cr3_write": "a write to CR3",
    "invlpg": "`invlpg`",
    "verw": "`verw`",
}


def _cost(key: str) -> dict[str, Parameter]:
    return {
        f"{key}.cycles": count(0, 0, MAX_CYCLES, "cycles", "A stall, added to the real work"),
        f"{key}.uops": count(0, 0, 1000, "micro-ops", "A chain of added one-cycle micro-ops"),
        f"{key}.serialize": Parameter(False, "Whether it first waits for an empty pipeline"),
    }


def _stage(path: str, stage: str) -> dict[str, Parameter]:
    cases = {"same_privilege": "within kernel mode, or an `iret` within user mode"}
    if path == "entry":
        cases |= {"interrupt": "for interrupts", "interrupt_same_privilege": "for both at once"}
    overrides = {
        f"{path}.{stage}.{case}_cycles": Parameter(
            None, f"Replaces `cycles` {when}", "cycles", (0, MAX_CYCLES), optional=int
        )
        for case, when in cases.items()
    }
    overrides |= {
        f"{part}_cycles": count(0, 0, MAX_CYCLES, "cycles", f"The part of `cycles` that {meaning}")
        for part, meaning in PARTS.items()
        if part.startswith(f"{path}.{stage}.")
    }
    share = Parameter(1.0, "Its weight when `calibrate` divides a total", bounds=(0, 1000))
    keys = _cost(f"{path}.{stage}") | overrides | {f"{path}.{stage}.share": share}
    if stage != next(iter(STAGES[path])):
        meaning = "Whether its stall runs beside that of the stage before it"
        keys[f"{path}.{stage}.overlap"] = Parameter(False, meaning)
    return keys


COSTS = {
    key: parameter
    for group in (
        *(_stage(path, stage) for path, stages in STAGES.items() for stage in stages),
        *(_cost(name) for name in (*SYSTEM_INSTRUCTIONS, "strings")),
    )
    for key, parameter in group.items()
}
