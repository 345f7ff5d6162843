"""Where the windows of a sampled run lie, and how one is measured."""

import random
from collections.abc import Iterator
from typing import Any

import m5

from .counters import counters, statistics
from .processor import FaultFloorCore, FaultFloorProcessor
from .setup import Setup
from .version import DRAINED, extension, try_to_drain, windows_extension

STOP = "sampling"
CAUSES = (STOP, DRAINED)

Window = dict[str, float]


class SamplingProcessor(FaultFloorProcessor):
    """A fast CPU, which keeps caches, TLBs and predictor warm, with the detailed one beside it."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup, "fast")
        # Its fetches stall only once `take_turns` has it keep the estimated time.
        self.cores[0].core.simulate_inst_stalls = True
        self.detailed = FaultFloorCore(setup, setup["cpu"], 0, beside=self.cores[0].core)

    def get_total_instructions(self) -> int:
        return int(super().get_total_instructions() + self.detailed.core.totalInsts())


def gaps(setup: Setup) -> Iterator[int]:
    """The instructions from the end of each window to the start of the next one's warm-up."""
    spare = setup["sampling.period"] - setup["sampling.warmup"] - setup["sampling.window"]
    # A window at the same place in each period could keep step with a loop of the program.
    chance, left = random.Random(setup["sampling.seed"]), 0
    while True:
        offset = chance.randrange(spare)
        yield left + offset + 1
        left = spare - offset - 1


def drain() -> Iterator[None]:
    """Left to drain by itself, gem5 would swallow the end of the region."""
    while not try_to_drain():
        yield


def switch(board: Any, old: Any, new: Any) -> Iterator[None]:
    yield from drain()
    m5.switchCpus(board, [(old, new)], verbose=False)


def meter_of(cpu: Any) -> Window:
    return dict(windows_extension().statistics(cpu.getCCObject().getStatGroups()["meter"]))


def _figures(board: Any, cpu: Any) -> Window:
    own = statistics(board.get_processor().cores[0].core.mechanisms)
    return (
        meter_of(cpu)
        | counters(board)
        | {f"mechanisms.{name}": value for name, value in own.items()}
    )


def measure(board: Any, cpu: Any, setup: Setup, windows: list[Window]) -> Iterator[None]:
    """Runs the warm-up and the window on `cpu`, and adds by how much each figure grew."""
    cpu.scheduleInstStop(0, setup["sampling.warmup"], STOP)
    yield
    before = _figures(board, cpu)
    cpu.scheduleInstStop(0, setup["sampling.window"], STOP)
    yield
    # This makes each mechanism say whether it is on.
    board.get_processor().cores[0].core.mechanisms.preDumpStats()
    grown = {name: n - before.get(name, 0) for name, n in _figures(board, cpu).items()}
    windows.append({name: n for name, n in grown.items() if n})


def take_turns(board: Any, setup: Setup, windows: list[Window]) -> Iterator[None]:
    """Step it when the region begins and at each of `CAUSES`. It adds each window's figures."""
    processor = board.get_processor()
    fast, detailed = processor.cores[0].core, processor.detailed.core
    pacing, own = extension(), fast.getCCObject()
    pacing.pace(own, setup["sampling.period"], detailed.getCCObject())
    for gap in gaps(setup):
        fast.scheduleInstStop(0, gap, STOP)
        yield
        yield from switch(board, fast, detailed)
        steps = measure(board, detailed, setup, windows)
        yield next(steps)
        pacing.begin_window(own)
        yield from steps
        pacing.end_window(own)
        yield from switch(board, detailed, fast)
