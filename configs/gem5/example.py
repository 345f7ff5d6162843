"""faultfloor's processor in a gem5 standard-library script of your own.

./run prepare zero-page --out zero-page.json
PYTHONPATH=configs/gem5 gem5.opt --listener-mode=off configs/gem5/example.py zero-page.json
"""

import sys
from pathlib import Path

from faultfloor_gem5 import FaultFloorProcessor, Setup, set_guest
from gem5.components.boards.x86_board import X86Board
from gem5.components.cachehierarchies.classic.private_l1_private_l2_cache_hierarchy import (
    PrivateL1PrivateL2CacheHierarchy,
)
from gem5.components.memory import SingleChannelDDR3_1600
from gem5.simulate.simulator import Simulator

setup = Setup.load(Path(sys.argv[1]))
board = X86Board(
    clk_freq=setup.clock,
    processor=FaultFloorProcessor(setup),
    memory=SingleChannelDDR3_1600(size=setup.memory_size),
    cache_hierarchy=PrivateL1PrivateL2CacheHierarchy("32KiB", "32KiB", "1MiB"),
)
set_guest(board, setup)
# The simulator's defaults reset the statistics where the region begins and dump them at its end.
Simulator(board).run()
