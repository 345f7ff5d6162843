"""Finds the added cycles with which simulation gives the targets."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from faultfloor.config.resolve import Config
from faultfloor.config.stages import MAX_CYCLES, STAGES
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

    @property
    def is_missed(self) -> bool:
        return _miss(self.reached, self.target) > TOLERANCE


def _miss(seen: float, target: float) -> float:
    """Below one cycle, no setting could do better."""
    return max(abs(seen - target) - 1, 0) / target


def pipeline_bound(config: Config, name: str) -> int:
    """A lower bound that needs no simulation: one refill, and the loads that wait on each other."""
    refill: int = config["core.frontend_depth"] + 5
    load: int = config["cache.l1d.latency"]
    trap: int = config["core.trap_cycles"]
    bounds = {"entry": trap + 2 * refill + 3 * load, "return": refill + 2 * load}
    return bounds.get(name, 1)


def check_targets(
    config: Config, targets: Mapping[str, float], inherited: Collection[str] = ()
) -> None:
    for name, target in targets.items():
        if name not in inherited and target < (bound := pipeline_bound(config, name)):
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


def fit(
    config: Config, targets: Mapping[str, float], observe: Observe, inherited: Collection[str] = ()
) -> list[Fitted]:
    """Start from nothing added. An added cycle costs one cycle, so each round adds the miss.

    A target that is only `inherited` gets the nearest setting, however far off that is.
    """
    added = dict.fromkeys(targets, 0)
    rounds: list[tuple[dict[str, float], dict[str, dict[str, int]], Mapping[str, float]]] = []
    while len(rounds) < MAX_ROUNDS:
        parts = {name: divide(added[name], _shares(config, name)) for name in targets}
        if any(parts == earlier for _, earlier, _ in rounds):
            break
        seen = observe(
            config.with_values({k: v for part in parts.values() for k, v in part.items()})
        )
        misses = {name: _miss(seen[name], target) for name, target in targets.items()}
        rounds.append((misses, parts, seen))
        for name, target in targets.items():
            is_beyond = len(rounds) == 1 and seen[name] > target and misses[name] > TOLERANCE
            if is_beyond and name not in inherited:
                raise _unreachable(name, target, f"{seen[name]:.0f}")
            added[name] = min(max(round(added[name] + target - seen[name]), 0), MAX_CYCLES)
        if max(misses.values()) <= AIM:
            break

    def worst(misses: Mapping[str, float]) -> float:
        return max((miss for name, miss in misses.items() if name not in inherited), default=0)

    misses, parts, seen = min(rounds, key=lambda each: (worst(each[0]), sum(each[0].values())))
    if worst(misses) > TOLERANCE:
        state = ", ".join(f"{name} {seen[name]:.0f} for {targets[name]:g}" for name in targets)
        raise RunFailedError(f"the fit did not converge in {len(rounds)} rounds: {state}")
    least = rounds[0][2]
    return [Fitted(name, targets[name], least[name], seen[name], parts[name]) for name in targets]
