"""The suite of real programs: what the floor costs each, and what each design gains."""

from pathlib import Path

from faultfloor.report.exhibit import Exhibits


def exhibits(results: Path, width: str) -> Exhibits:
    return {}
