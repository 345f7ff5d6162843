"""Predicts a finished run's result at other stage costs, without simulating."""

import resource
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from faultfloor.arguments import PathName, checked_call
from faultfloor.config.evidence import stage_of
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.stages import COSTS, KINDS, STAGES, SYSTEM_INSTRUCTIONS
from faultfloor.costs import ledger
from faultfloor.costs.ledger import Accounts, Array
from faultfloor.costs.ranges import pinning, with_division
from faultfloor.errors import BadInputError, unknown
from faultfloor.result_folders import result_folder
from faultfloor.results import Events, Host, Result, flatten, nest
from faultfloor.storage import hash_value

KEYS = [key for key in COSTS if key.endswith(("cycles", "uops")) and not key.startswith("strings")]
SOURCE = "assumed: set for this re-pricing"
CAVEAT = "Re-priced: predicted from a run at other stage costs, not simulated."


def obstacle(config: Mapping[str, Any]) -> str | None:
    """Why the stalls of a run with this configuration would not add up, if they would not."""
    if config["sampling.period"]:
        return "it is sampled (sampling.period), and its intervals would not hold"
    if config["microcode"] == "stock":
        return "stock microcode has no stages"
    return ledger.why_stalls_do_not_add(config)


def obstacle_in(result: Result) -> str | None:
    """As `obstacle`, for what only the finished run shows."""
    if result.repriced:
        return "it is itself re-priced; start from the simulated run"
    if result.work and result.work.score:
        return "its score is the program's own figure"
    if result.work and result.sleeps:
        return "it sleeps, and a cheaper fault may only make it sleep longer"
    return None


def _check_run(result: Result, config: Mapping[str, Any]) -> None:
    if cause := obstacle_in(result) or obstacle(config):
        raise BadInputError(f"this result cannot be re-priced: {cause}")


def _check_key(key: str, config: Mapping[str, Any]) -> None:
    if key not in config:
        raise BadInputError(unknown("key", key, KEYS))
    if key not in KEYS:
        raise BadInputError(
            f"{key} cannot be re-priced: it is not the cycles or micro-ops of a stage or of a "
            "priced instruction. Simulate it with `run`."
        )


def _column(key: str, given: ArrayLike) -> Array:
    """NaN stands for an override that is not set."""
    parameter = PARAMETERS[key]
    assert parameter.bounds
    try:
        values = np.atleast_1d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        raise BadInputError(f"{key} has a value that is not a number") from None
    good = (values >= parameter.bounds[0]) & (values <= parameter.bounds[1])
    good = good & (values == np.round(values)) | (np.isnan(values) & bool(parameter.optional))
    if not good.all():
        parameter.check(key, float(values[~good][0]))
    return values


class _Changes:
    """How much longer each stage and priced instruction takes, at each point."""

    def __init__(self, result: Result, points: Mapping[str, ArrayLike]) -> None:
        self.config = flatten(result.config)
        _check_run(result, self.config)
        for key in points:
            _check_key(key, self.config)
            if ledger.shortening_caveat(stage_of(key)) in result.caveats:
                raise BadInputError(
                    f"{key} cannot be re-priced, since a mechanism of this run shortens that "
                    "stall. Simulate it with `run`."
                )
        columns = {key: _column(key, values) for key, values in points.items()}
        if len({column.shape for column in columns.values()} - {(1,)}) > 1:
            raise BadInputError("the keys to re-price have different numbers of values")
        self.columns = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
        self.zero = np.zeros(np.broadcast_shapes((1,), *(each.shape for each in columns.values())))

        self.by_kind = {}
        for item in ledger.ITEMS:
            if any(key.startswith(f"{item}.") for key in columns):
                old, new = (ledger.prices(item, self.config | each) for each in ({}, self.columns))
                self.by_kind[item] = {kind: new[kind] - old[kind] for kind in KINDS}

    def added(self, payments: Accounts, *within: str) -> Array:
        total: Array = self.zero + ledger.charge(payments, self.by_kind, *within)
        return total


def _figures(result: Result, changes: _Changes) -> dict[str, Array]:
    faults, paid = result.faults, ledger.paid_in(result)
    items = {
        "user": ["syscall"],
        "kernel": [name for name in SYSTEM_INSTRUCTIONS if name != "syscall"],
        "idle": [],
        **{path: [path] for path in STAGES},
    }
    added = {bucket: changes.added(paid, *names) for bucket, names in items.items()}
    before = result.cycles.model_dump()
    figures = {"roi.cycles": result.roi.cycles + sum(added.values(), changes.zero)}
    figures |= {f"cycles.{bucket}": before[bucket] + cycles for bucket, cycles in added.items()}

    floor = changes.zero
    for path in STAGES:
        kinds, mean = getattr(faults, f"{path}_kinds"), getattr(faults, f"{path}_cycles")
        total = (mean or 0) * sum(kinds.values()) + changes.added(ledger.paid_by(faults), path)
        figures[f"faults.{path}_cycles"] = total / (sum(kinds.values()) or np.nan)
        floor = floor + total
    figures["faults.floor_share"] = floor / (figures["roi.cycles"] - result.cycles.idle)
    return figures


@checked_call
def reprice_points(result: Result, points: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
    """A row for each point. `points` has a column of values, or one value, for each key."""
    changes = _Changes(result, {str(key): column for key, column in points.items()})
    labels = {"engine": result.engine, "repriced": True, "stale": result.stale}
    return pd.DataFrame(changes.columns | _figures(result, changes)).assign(**labels)


def _events(events: Events, changes: _Changes) -> dict[str, Any]:
    fields, paid = events.model_dump(), ledger.paid_by(events)
    for path, names in STAGES.items():
        kinds = fields[f"{path}_kinds"]
        for stage in names if kinds else ():
            added = float(changes.added(paid, f"{path}.{stage}")[0]) / sum(kinds.values())
            fields[f"{path}_stages"][stage] += added
            fields[f"{path}_cycles"] += added
    # The run does not say which priced instructions lay inside which handler.
    if not changes.by_kind.keys().isdisjoint(SYSTEM_INSTRUCTIONS):
        fields["handler_cycles"] = None
    return fields


@checked_call
def reprice(result: Result, values: Mapping[str, object], out: PathName | None = None) -> Result:
    """A whole result for one point. `values` are given as in a file or as typed.

    With `out`, it is also stored in that folder.
    """
    if not values:
        raise BadInputError("give the new costs, as in --set entry.assist.cycles=50")
    started = time.monotonic(), time.process_time()
    for key in values:
        _check_key(key, flatten(result.config))
    checked: dict[str, Any] = {key: PARAMETERS[key].check(key, values[key]) for key in values}
    changes = _Changes(result, checked)
    figures = {name: float(column[0]) for name, column in _figures(result, changes).items()}

    fields = result.model_dump()
    fields["roi"]["cycles"] = round(figures["roi.cycles"])
    fields["cycles"] = {name: round(figures[f"cycles.{name}"]) for name in fields["cycles"]}
    fields["faults"] = _events(result.faults, changes)
    fields["faults"]["floor_share"] = figures["faults.floor_share"]
    fields["vectors"] = {number: _events(each, changes) for number, each in result.vectors.items()}
    others = fields["other_returns"]
    if others["count"]:
        added = changes.added(ledger.paid_by_other_returns(result), "return")
        others["cycles"] += added[0] / others["count"]
    for name, timed in fields["priced"].items():
        if timed["count"]:
            timed["cycles"] += changes.added({name: {"usual": 1}}, name)[0]

    config = changes.config | checked
    fields["config"] = nest(config)
    fields["sources"] |= dict.fromkeys(checked, SOURCE)
    fields["provenance"]["repriced_from_sha256"] = hash_value(result.to_json())
    fields["provenance"]["config_sha256"] = hash_value(config)
    # Whatever else the guest reported may be a time.
    fields["guest"] = {name: n for name, n in result.guest.items() if name == "minor_faults"}
    fields["latency"] = None
    fields["host"] = Host(
        seconds=time.monotonic() - started[0],
        cpu_seconds=time.process_time() - started[1],
        peak_rss_bytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
    )
    fields |= {"repriced": True, "caveats": [CAVEAT, *result.caveats]}
    division = result.division and pinning(result.division, checked)
    after = with_division(Result.model_validate(fields), division)
    after = after.model_copy(update={"fitted_cycles": ledger.fitted_cycles(after)})
    if out:
        with result_folder(Path(out)) as folder:
            after.save(folder)
    return after
