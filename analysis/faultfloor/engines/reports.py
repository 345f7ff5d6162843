"""The figures that a workload gives with `ff_report`."""

import re
from collections import defaultdict

# As in guest_files.h.
BY_US = "f"


def read_reports(output: str) -> dict[str, int]:
    """Outside a simulator, a workload prints its reports."""
    lines = re.findall(r"faultfloor: (.*)=(\d{1,20})\r?$", output, re.MULTILINE)
    return {name: int(value) for name, value in lines}


Records = list[tuple[bool, str, int]]
"""Whether each is one of our own figures, its name and its value."""


def sent_records(sent: str) -> Records:
    found = re.findall(r"([^\0])([^\0]*)=(\d{1,20})\0", sent)
    return [(author == BY_US, name, int(value)) for author, name, value in found]


def figures(records: Records) -> dict[str, int]:
    """A name goes to our own figure, or else to the last. The others get `#1`, `#2` and so on."""
    named = {name: value for is_ours, name, value in records if is_ours}
    theirs: defaultdict[str, list[int]] = defaultdict(list)
    for is_ours, name, value in records:
        if not is_ours:
            theirs[name].append(value)
    named |= {name: values.pop() for name, values in theirs.items() if name not in named}
    for name, values in theirs.items():
        for number, value in enumerate(values, 1):
            numbered = f"{name}#{number}"
            while numbered in named:
                numbered += "#"
            named[numbered] = value
    return named
