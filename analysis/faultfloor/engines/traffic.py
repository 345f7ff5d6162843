"""What moved between the caches and memory in a region, from gem5's statistics."""

import re
from collections.abc import Mapping

LINE_BYTES = 64


def traffic(stats: Mapping[str, float]) -> dict[str, int]:
    """Over all cores. A miss is one that fetches a line, which a write of the whole does not."""

    def total(pattern: str) -> int:
        found = re.compile(rf"board\.(?:cache_hierarchy\.)?{pattern}").fullmatch
        return int(sum(value for name, value in stats.items() if found(name)))

    # The bus below the private caches counts the data that one of them supplies to another. It
    # also counts each written line that the L3 evicts, since the L3 asks who else has it.
    if any(".l3bus." in name for name in stats):
        evictions = total(r"membus\.transDist::WritebackDirty")
        transfers = total(r"l3bus\.snoopTraffic") // LINE_BYTES - evictions
    else:
        transfers = total(r"membus\.snoopTraffic") // LINE_BYTES
    whole_lines = total(r"l1d\d*\.WriteLineReq\.mshrMisses::total")
    return {
        "l1d_misses": total(r"l1d\d*\.overallMshrMisses::total") - whole_lines,
        "l2_misses": total(r"l2\d*\.demandMisses::total"),
        "memory_read_lines": total(r"memory\.\w+\.bytesRead::total") // LINE_BYTES,
        "memory_written_lines": total(r"memory\.\w+\.bytesWritten::total") // LINE_BYTES,
        "transfers": transfers,
    }
