"""Runs inside gem5, and prints what building the extension needs to know about it."""

import json
import sysconfig

from _m5 import core
from m5.defines import buildEnv

facts = {
    "version": core.gem5Version,
    "x86": bool(buildEnv.get("USE_X86_ISA")),
    "tracing": bool(core.TRACING_ON),
    "python_include": sysconfig.get_path("include"),
}
print("faultfloor:", json.dumps(facts))
