"""Finds the added cycles with which simulation gives the targets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from faultfloor.config.parameters import MAX_CYCLES, STAGES
from faultfloor.config.resolve import Config
from faultfloor.errors import BadInputError, RunFailedError

MAX_ROUNDS = 8
# The search stops within AIM. If it cannot get there, it fails beyond TOLERANCE.
AIM, TOLERANCE = 0.003, 0.02

Observe = Callable[[Config], Mapping[str, float]]


@dataclass(frozen=True)
class Fitted:
    """One target, in cycles."""

    name: str
    target: float
    least: float
    reached: float
    values: dict[str, int]


def pipeline_bound(config: Config, name: str) -> int:
    """A lower bound that needs no simulation: one refill, and the loads that wait on each other."""
    refill: int = config["core.frontend_depth"] + 5
    load: int = config["cache.l1d.latency"]
    trap: int = config["core.trap_cycles"]
    bounds = {"entry": trap + 2 * refill + 3 * load, "return": refill + 2 * load}
    return bounds.get(name, 1)


def check_targets(config: Config, targets: Mapping[str, float]) -> None:
    for name, target in targets.items():
        if target < (bound := pipeline_bound(config, name)):
            raise _unreachable(name, target, f"at least {bound}")
        if name in STAGES and not any(_shares(config, name).values()):
            raise BadInputError(f"every {name}.*.share is 0, so no stage can take the cycles")


def _unreachable(name: str, target: float, least: str) -> BadInputError:
    return BadInputError(
        f"target.{name} = {target:g} is below what the pipeline can reach: "
        f"with nothing added it takes {least} cycles"
    )


def _shares(config: Config, name: str) -> dict[str, float]:
    if name not in STAGES:
        return {f"{name}.cycles": 1}
    return {f"{name}.{stage}.cycles": config[f"{name}.{stage}.share"] for stage in STAGES[name]}


def divide(total: int, shares: Mapping[str, float]) -> dict[str, int]:
    """Whole parts in proportion to `shares` that add up to `total`."""
    parts, running, given = {}, 0.0, 0
    for key, share in shares.items():
        running += share
        parts[key] = round(total * running / sum(shares.values())) - given
        given += parts[key]
    return parts


def fit(config: Config, targets: Mapping[str, float], observe: Observe) -> list[Fitted]:
    """Start from nothing added. An added cycle costs one cycle, so each round adds the miss."""
    added = dict.fromkeys(targets, 0)
    rounds = []
    while True:
        parts = {name: divide(added[name], _shares(config, name)) for name in targets}
        seen = observe(
            config.with_values({k: v for part in parts.values() for k, v in part.items()})
        )
        # Below one cycle, no setting could do better.
        misses = {
            name: max(abs(seen[name] - target) - 1, 0) / target for name, target in targets.items()
        }
        rounds.append((max(misses.values()), parts, seen))
        for name, target in targets.items():
            if len(rounds) == 1 and seen[name] > target and misses[name] > TOLERANCE:
                raise _unreachable(name, target, f"{seen[name]:.0f}")
            added[name] = min(max(round(added[name] + target - seen[name]), 0), MAX_CYCLES)
        if max(misses.values()) <= AIM or len(rounds) == MAX_ROUNDS:
            break

    miss, parts, seen = min(rounds, key=lambda each: each[0])
    if miss > TOLERANCE:
        state = ", ".join(f"{name} {seen[name]:.0f} for {targets[name]:g}" for name in targets)
        raise RunFailedError(f"the fit did not converge in {MAX_ROUNDS} rounds: {state}")
    least = rounds[0][2]
    return [Fitted(name, targets[name], least[name], seen[name], parts[name]) for name in targets]
