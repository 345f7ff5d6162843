"""The figures that a workload prints with `ff_report`."""

import re


def read_reports(output: str) -> dict[str, int]:
    lines = re.findall(r"^faultfloor: ([\w.-]+)=(\d+)\r?$", output, re.MULTILINE)
    return {name: int(value) for name, value in lines}
