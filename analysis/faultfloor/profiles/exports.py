"""A profile in other tools' formats."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from faultfloor.profiles.functions import KERNEL
from faultfloor.profiles.store import Profile
from faultfloor.results import Result


def _path(profile: Profile, context: int) -> list[int]:
    """The contexts from the outermost down to `context`."""
    path = []
    while context:
        path.append(context)
        context = profile.contexts.caller[context]
    return path[::-1]


def folded_stacks(profile: Profile) -> Iterator[str]:
    """The lines that flamegraph.pl and speedscope read. The former colours `_[k]` as kernel."""
    frames = [
        re.sub(r"[;\r\n]", ":", name) + "_[k]" * (file == KERNEL)
        for name, file in profile.functions
    ]
    for context, cycles in enumerate(profile.contexts.cycles):
        if cycles:
            stack = (frames[profile.contexts.function[each]] for each in _path(profile, context))
            yield f"{';'.join(stack)} {cycles}\n"


def _events(result: Result, profile: Profile) -> Iterator[dict[str, object]]:
    config = result.config
    title = result.title + " (STALE)" * result.stale
    yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": title}}
    for core in range(config["cores"]):
        name = {"name": f"core {core}"}
        yield {"ph": "M", "pid": 1, "tid": core + 1, "name": "thread_name", "args": name}

    stacks: defaultdict[int, list[int]] = defaultdict(list)
    clocks: defaultdict[int, int] = defaultdict(int)

    def move(core: int, path: list[int]) -> Iterator[dict[str, object]]:
        microseconds = round(clocks[core] / config["core"]["clock_mhz"], 3)
        place, stack = {"pid": 1, "tid": core + 1, "ts": microseconds}, stacks[core]
        while stack != path[: len(stack)]:
            stack.pop()
            yield {"ph": "E", **place}
        for context in path[len(stack) :]:
            stack.append(context)
            name, file = profile.functions[profile.contexts.function[context]]
            yield {"ph": "B", "name": name, "cat": file or "core", **place}

    spans = profile.timeline
    for core, context, cycles in zip(spans.core, spans.context, spans.cycles, strict=True):
        yield from move(core, _path(profile, context))
        clocks[core] += cycles
    for core in stacks:
        yield from move(core, [])


def timeline(result: Result, profile: Profile) -> Iterator[str]:
    """Chrome's trace-event JSON, which Perfetto opens: a track for each core."""
    yield '{"displayTimeUnit":"ns","traceEvents":[\n'
    for number, event in enumerate(_events(result, profile)):
        yield ",\n" * (number > 0) + json.dumps(event, separators=(",", ":"))
    yield "\n]}\n"
