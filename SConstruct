"""Builds one of faultfloor's own parts into the current folder.

    scons -f /path/to/SConstruct PART=extension GEM5_BUILD=DIR GEM5_SOURCE=DIR ...
    scons -f /path/to/SConstruct PART=plugin
    scons -f /path/to/SConstruct PART=kernel BITS=64 [VARIANT=switchable] LINUX=ARCHIVE SCRATCH=DIR
    scons -f /path/to/SConstruct PART=tree TREE=defconfig LINUX=ARCHIVE SCRATCH=DIR
    scons -f /path/to/SConstruct PART=initramfs BITS=64
    scons -f /path/to/SConstruct PART=program BITS=64 STATIC=-static WORKLOAD=DIR

`faultfloor` calls this with the right variables and keeps the products in its cache.
"""

import os
from pathlib import Path

ROOT = Path((GetOption("file") or ["SConstruct"])[0]).resolve().parent
RECIPES = {
    "extension": "src-models/gem5",
    "plugin": "src-models/qemu",
    "kernel": "workloads/kernel",
    "tree": "workloads/kbuild",
    "initramfs": "workloads/init",
    "program": "workloads/benchmarks",
}

if ARGUMENTS.get("PART") not in RECIPES:
    print(f"Give PART= one of: {', '.join(RECIPES)}")
    Exit(2)

# Values are paths. Doubling `$` keeps SCons from reading them as its own variables.
variables = {name: value.replace("$", "$$") for name, value in ARGUMENTS.items()}
env = Environment(ENV={"PATH": os.environ["PATH"]}, **variables)
env.Append(CCFLAGS=["-O2", "-Wall", "-Wextra", "-Werror"], CFLAGS=["-std=gnu11"])
env["ROOT"] = Dir(str(ROOT))
if "OBJECT_CACHE" in ARGUMENTS:
    CacheDir(ARGUMENTS["OBJECT_CACHE"])

env["HERE"] = env["ROOT"].Dir(RECIPES[ARGUMENTS["PART"]])
SConscript(env["HERE"].File("SConscript"), exports="env")
