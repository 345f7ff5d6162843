"""The first release, which some figures of the benchmark are ratios to."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "292e254"
# Linux starts a child's peak memory at its parent's, so a small process stands between the two.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def unpack(folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", ROOT, "archive", FIRST_RELEASE], capture_output=True)
    if archive.returncode:
        raise SystemExit(f"this group needs a clone that has the commit {FIRST_RELEASE}")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def faultfloor(tree: Path, *words: str | Path) -> tuple[float, int]:
    """Processor seconds and peak bytes of a whole command, as `tree` has it."""
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, sys.executable, "-m", "faultfloor", *words],
        env=os.environ | {"PYTHONPATH": str(tree / "analysis")},
        stdout=subprocess.PIPE,
    )
    if done.returncode:
        raise SystemExit(f"`{words[0]}` failed in {tree}")
    seconds, kib = done.stdout.split()
    return float(seconds), int(kib) * 1024
