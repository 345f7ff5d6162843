"""Takes turns between a fast CPU, which keeps caches, TLBs and predictor warm, and the detailed."""

import random
from collections.abc import Iterator
from typing import Any

import m5

from .processor import FaultFloorCore, FaultFloorProcessor
from .setup import Setup
from .version import DRAINED, try_to_drain

STOP = "sampling"
CAUSES = (STOP, DRAINED)


class SamplingProcessor(FaultFloorProcessor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, "fast")
        self.detailed = FaultFloorCore(setup, setup["cpu"], 0, beside=self.cores[0].core)

    def get_total_instructions(self) -> int:
        return int(super().get_total_instructions() + self.detailed.core.totalInsts())


def _counters(group: Any, prefix: str = "") -> Iterator[tuple[str, float]]:
    """Named as in the text statistics. Distributions have no `value`."""
    for counter in group.getStats():
        value = getattr(counter, "value", 0)
        if isinstance(value, list):
            names = (f"{prefix}{counter.name}::{name}" for name in counter.subnames)
            yield from zip(names, value, strict=False)
        else:
            yield prefix + counter.name, value
    for name, inner in group.getStatGroups().items():
        yield from _counters(inner, f"{prefix}{name}.")


def _switch(board: Any, old: Any, new: Any) -> Iterator[None]:
    # Left to drain by itself, switchCpus would swallow the end of the region.
    while not try_to_drain():
        yield
    m5.switchCpus(board, [(old, new)], verbose=False)


def sample(board: Any, setup: Setup, windows: list[dict[str, float]]) -> Iterator[None]:
    """Step it when the region begins and at each of `CAUSES`. It adds each window's figures."""
    processor = board.get_processor()
    fast, detailed = processor.cores[0].core, processor.detailed.core
    meter = detailed.getCCObject().getStatGroups()["meter"]
    warmup, window = setup["sampling.warmup"], setup["sampling.window"]
    spare = setup["sampling.period"] - warmup - window
    # A window at the same place in each period could keep step with a loop of the program.
    chance, left = random.Random(setup["sampling.seed"]), 0
    while True:
        offset = chance.randrange(spare)
        fast.scheduleInstStop(0, left + offset + 1, STOP)
        left = spare - offset - 1
        yield
        yield from _switch(board, fast, detailed)
        detailed.scheduleInstStop(0, warmup, STOP)
        yield
        before = dict(_counters(meter))
        detailed.scheduleInstStop(0, window, STOP)
        yield
        windows.append(
            {name: n - before[name] for name, n in _counters(meter) if n != before[name]}
        )
        yield from _switch(board, detailed, fast)
