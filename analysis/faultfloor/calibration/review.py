"""Sets a machine beside its evidence, and predicts each measurement from the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from faultfloor.calibration.solve import feasible_for, own_work, path_sums, shares_of
from faultfloor.config.evidence import PROBES, UNKNOWNS, Evidence
from faultfloor.config.resolve import Config
from faultfloor.config.stages import STAGES
from faultfloor.costs.feasible import WITHOUT_COST, Feasible, Limit, form, sum_of
from faultfloor.costs.ranges import stalls_of
from faultfloor.engines.base import Engine
from faultfloor.engines.engine import run_aside
from faultfloor.errors import BadInputError
from faultfloor.hardware import bare

COLUMNS = (
    *("probe", "what", "cpu", "source", "note", "measured", "least", "most", "simulated", "agrees"),
    *("bounds", "predicted", "predicted_least", "predicted_most", "error_percent"),
)


@dataclass(frozen=True)
class Review:
    rows: pd.DataFrame
    """One for each measurement, and for each probe that has none."""
    stages: pd.DataFrame
    """One for each group of stages that nothing separates. Empty if there is a conflict."""
    conflict: list[Evidence]


def bounded_by(probe: str) -> str:
    pays = PROBES[probe].pays
    if len(pays) == len(UNKNOWNS):
        return "all"
    return " ".join(name for name in UNKNOWNS if name in pays and name != WITHOUT_COST)


def _left_out(
    row: Evidence, others: Feasible, work: float, shares: Mapping[str, float]
) -> dict[str, float]:
    """What the centre of the other measurements gives for this one, and what they allow."""
    weights = sum_of(PROBES[row.probe].pays)
    predicted = work + float(weights @ form(others.centre(shares)))
    least, most = (work + end for end in others.extent(weights))
    error = 100 * (predicted / row.value - 1)
    return {
        "predicted": predicted,
        "predicted_least": least,
        "predicted_most": most,
        "error_percent": error,
    }


def _measured(row: Evidence, simulated: float) -> dict[str, object]:
    # The simulated probe is whole, unless it is only the part of an abort that a fault shares.
    least, most = row.value - row.tolerance, row.value + row.tolerance
    is_part = row.probe == "tsx_abort"
    return row.model_dump(include={"cpu", "source", "note"}) | {
        "measured": row.value,
        "least": None if is_part else least,
        "most": most,
        "agrees": (is_part or least <= round(simulated)) and round(simulated) <= most,
    }


def stage_ranges(feasible: Feasible, stalls: Mapping[str, int]) -> pd.DataFrame:
    rows = [
        (" + ".join(group), sum(stalls[name] for name in group), *feasible.extent(sum_of(group)))
        for group in ([] if feasible.is_empty else feasible.groups())
    ]
    return pd.DataFrame(rows, columns=["stages", "cycles", "least", "most"]).round(1)


def _totals(engine: Engine, config: Config) -> Iterator[dict[str, object]]:
    """These were measured under Linux, where `iret` is followed by the retried access."""
    faults = run_aside(engine, config.with_workload("zero-page")).faults
    for path, what in zip(STAGES, ("page-fault entry", "its `iret`"), strict=True):
        target = config.settings[f"target.{path}"]
        yield {
            **{"probe": path, "what": what, "source": target.note, "measured": target.value},
            **{"simulated": getattr(faults, f"{path}_cycles"), "bounds": f"all of {path}"},
        }


def _probes(
    config: Config,
    evidence: Sequence[Evidence],
    cycles: Mapping[str, float],
    feasible: Feasible,
) -> Iterator[dict[str, object]]:
    work = own_work(config, cycles)
    for name, probe in PROBES.items():
        known = {"probe": name, "what": probe.title, "simulated": cycles[name]}
        known |= {"bounds": bounded_by(name)}
        places = [place for place, row in enumerate(evidence) if row.probe == name]
        yield from [known] * (not places)
        for place in places:
            others: list[Limit] = [each for at, each in enumerate(feasible.limits) if at != place]
            row, predicted = evidence[place], {}
            if probe.relation == "is" and not feasible.is_empty:
                predicted = _left_out(
                    row, feasible.with_limits(others), work[name], shares_of(config)
                )
            yield known | _measured(row, cycles[name]) | predicted


def examine(engine: Engine, config: Config) -> Review:
    if config["microcode"] == "stock":
        raise BadInputError("stock microcode has no stages for evidence to bound")
    engine.check(config)
    evidence, cycles = config.machine.evidence, bare.simulate(engine, config)
    stalls = stalls_of(config.flat())
    feasible = feasible_for(evidence, own_work(config, cycles), path_sums(stalls).values())
    rows = [*_totals(engine, config), *_probes(config, evidence, cycles, feasible)]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).round(1)
    table = table.fillna(dict.fromkeys(("cpu", "source", "note"), ""))
    if not evidence:
        stalls[f"{WITHOUT_COST}.privilege"] += stalls[WITHOUT_COST]
    conflict = [evidence[place] for place in feasible.conflict()]
    return Review(table, stage_ranges(feasible, stalls), conflict)
