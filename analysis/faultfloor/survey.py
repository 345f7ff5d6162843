"""What the floor costs each workload, and which kinds of fault it takes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from faultfloor.config.resolve import Config
from faultfloor.engines.qemu.engine import QemuEngine
from faultfloor.processes import in_parallel
from faultfloor.report.workloads import FAULT_KINDS, shares_of
from faultfloor.traces.format import Fault, read_faults

TRACE_FILE = "faults.trace"


def kind_of(fault: Fault) -> str:
    if not fault.address:
        return "signal"
    if fault.access == "w" and fault.page == "present":
        return "copy-on-write"
    if fault.backing != "anon":
        return "file write" if fault.access == "w" else "file read"
    return "zero-fill" if fault.access == "w" else "zero page"


def _row(name: str, config: Config, size: str, out: Path) -> dict[str, object]:
    folder = out / f"{name}-{config.machine.name}-{size}"
    engine = QemuEngine(trace=folder / TRACE_FILE)
    run = engine.run_unless_done if (folder / TRACE_FILE).exists() else engine.run
    result = run(config, folder)
    kinds = Counter(map(kind_of, read_faults(folder / TRACE_FILE)))
    return {
        "workload": name,
        "size": size,
        **shares_of(result),
        **{kind: kinds[kind] for kind in FAULT_KINDS},
        "machine": config.machine.name,
        "engine": result.engine,
        **{key: result.provenance[key] for key in ("model", "qemu", "kernel", "job_sha256")},
    }


def survey(runs: Sequence[tuple[str, Config]], size: str, out: Path) -> pd.DataFrame:
    """A row for each named run. Only the QEMU engine tells kinds. The runs stay, for reuse."""
    runs = [(name, QemuEngine().check(config)) for name, config in runs]
    return pd.DataFrame(in_parallel(lambda run: _row(*run, size, out), runs))
