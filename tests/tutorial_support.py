"""Follows a tutorial's commands as they are printed."""

import re
import shlex
import subprocess

from faultfloor.paths import GUEST

from support import COMMAND, script

BLOCK = re.compile(r"(?:Save\s+this\s+as\s+`(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(steps, folder):
    """As a reader would, in `folder` for the clone. Returns what the commands printed."""
    script(folder / "run", f'exec {shlex.join(COMMAND)} "$@"')
    (folder / "workloads").symlink_to(GUEST)
    printed = ""
    for name, language, text in (block for step in steps for block in BLOCK.findall(step)):
        if name:
            (folder / name).write_text(text)
        elif language != "latex":
            assert language == "sh", text
            done = subprocess.run(["sh", "-ec", text], cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr
            printed += done.stdout
    return printed


def is_on_gem5(step):
    return "gem5" in step.splitlines()[0]


def steps_of(page):
    return re.split(r"(?m)^## ", page)[1:]
