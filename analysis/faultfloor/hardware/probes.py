"""Turns the `probes` workload's timings, from hardware or the guest, into core cycles."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import BaseModel

ADDITIONS = 1024
RESAMPLES = 2000

FIGURES = {
    "page_fault": "#PF on the zero page, all in",
    "ud": "#UD, its signal and the return",
    "int3": "int3, its signal and the return",
    "iret": "iret without a privilege change",
    "syscall": "null system call",
    "clear_page": "rep stosb of a cached page",
    "copy_page": "rep movsb of a cached page",
    "entry": "estimate: page-fault entry",
    "return": "estimate: its return",
}
METHOD = (
    "TSC ticks become core cycles through a chain of dependent additions, one cycle each, timed "
    "beside every sample. Return is taken to cost what an iret within user mode does. Entry is "
    "what remains of a page fault after return, the kernel's work (MADV_POPULATE_READ on an absent "
    "page less the same on a present one) and a null system call, which stands for the kernel's "
    "entry and exit code and its mitigations."
)


class Estimate(BaseModel, allow_inf_nan=False):
    """A median, and its 95% bootstrap interval."""

    value: float
    low: float
    high: float


def samples_in_core_cycles(reports: Mapping[str, int], repeats: int) -> pd.DataFrame:
    """A row for each sample, with a column for each of `FIGURES` and one for the clock."""
    columns: dict[str, list[float]] = {}
    for name, ticks in reports.items():
        if "." in name:
            columns.setdefault(name.split(".")[0], []).append(ticks / repeats)
    ticks_each = pd.DataFrame(columns)
    ratio = ADDITIONS / ticks_each["additions"]
    cycles = ticks_each.sub(ticks_each["empty"], axis=0).mul(ratio, axis=0)
    software = cycles["populate_absent"] - cycles["populate_present"] + cycles["syscall"]
    cycles["return"] = cycles["iret"]
    cycles["entry"] = cycles["page_fault"] - software - cycles["return"]
    return cycles[list(FIGURES)].assign(cycles_per_tick=ratio)


def estimate(reports: Mapping[str, int], repeats: int) -> dict[str, Estimate]:
    samples = samples_in_core_cycles(reports, repeats)
    picks = np.random.default_rng(0).integers(len(samples), size=(RESAMPLES, len(samples)))
    estimates = {}
    for name in samples:
        values = samples[name].to_numpy()
        low, high = np.percentile(np.median(values[picks], axis=1), [2.5, 97.5])
        estimates[str(name)] = Estimate(
            value=round(np.median(values), 3), low=round(low, 3), high=round(high, 3)
        )
    return estimates
