"""Components for gem5's standard library. They run inside gem5 and need nothing else."""

from .board import build_board, set_guest
from .caches import FaultFloorCacheHierarchy
from .processor import FaultFloorProcessor
from .setup import Setup

__all__ = ["FaultFloorCacheHierarchy", "FaultFloorProcessor", "Setup", "build_board", "set_guest"]
