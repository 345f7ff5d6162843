"""Runs inside gem5: `script.py SETUP.json KERNEL CPU ours|plain`. Plain has none of our parts."""

import sys
from dataclasses import replace
from pathlib import Path

from faultfloor_gem5 import FaultFloorProcessor, Setup, build_board
from faultfloor_gem5.driver import drive
from gem5.components.processors.cpu_types import CPUTypes
from gem5.components.processors.simple_processor import SimpleProcessor
from gem5.isas import ISA

path, kernel, cpu, whose = sys.argv[1:]
setup = replace(Setup.load(path), kernel=Path(kernel))
if whose == "plain":
    kind = {"o3": CPUTypes.O3, "timing": CPUTypes.TIMING, "boot": CPUTypes.ATOMIC}[cpu]
    processor = SimpleProcessor(kind, 1, ISA.X86)
else:
    processor = FaultFloorProcessor(setup, cpu)
board = build_board(setup, processor)
board.workload.load_addr_mask = 2**64 - 1
drive(board, setup, wants_checkpoint=False)
