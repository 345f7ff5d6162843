"""Solves for the stages: each measurement is a linear constraint on their stalls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from faultfloor.calibration.fit import AIM, Fitted, Observe
from faultfloor.config.evidence import PROBES, UNKNOWNS, Evidence, stage_of
from faultfloor.config.files import Setting
from faultfloor.config.resolve import Config
from faultfloor.config.stages import STAGES
from faultfloor.costs.feasible import PATHS, WITHOUT_COST, Feasible, Limit, form
from faultfloor.costs.ranges import keys_of, stalls_of
from faultfloor.engines.base import Engine
from faultfloor.errors import BadInputError
from faultfloor.hardware import bare

# A probe's own work is found with stalls this long, since the shortest cost more than they say.
TRIAL_STALLS = dict.fromkeys(UNKNOWNS, 20) | {WITHOUT_COST: 0}
CORRECTIONS, SOLUTIONS = 3, 3


@dataclass(frozen=True)
class Solved:
    fitted: list[Fitted]
    settings: dict[str, Setting]
    notes: tuple[str, ...]


def own_work(config: Config, cycles: Mapping[str, float]) -> dict[str, float]:
    """What each probe takes beside the stalls that it bounds, given its simulated `cycles`."""
    stalls = stalls_of(config.flat())
    work = {name: cycles[name] - sum(map(stalls.__getitem__, p.pays)) for name, p in PROBES.items()}
    # These two are simulated with costs of their own, and not with the stages'.
    work["syscall_sysret"] = (
        cycles["syscall_sysret"] - config["syscall.cycles"] - config["sysret.cycles"]
    )
    work["cr2_write"] = 0
    return {name: round(float(each), 1) for name, each in work.items()}


def path_sums(stalls: Mapping[str, float]) -> dict[str, float]:
    return dict(zip(STAGES, map(float, PATHS @ form(stalls)), strict=True))


def shares_of(config: Config) -> dict[str, float]:
    return {stage: config[f"{stage}.share"] for stage in map(stage_of, UNKNOWNS)}


def feasible_for(
    rows: Sequence[Evidence], work: Mapping[str, float], totals: Collection[float]
) -> Feasible:
    return Feasible(tuple(Limit.of(row, work[row.probe]) for row in rows), tuple(totals))


def contradiction(rows: Sequence[Evidence]) -> str:
    listed = "".join(f"\n  {row.label}" for row in rows)
    return f"no division of this machine's entry and return agrees with all of:{listed}"


def _without_conflicts(
    rows: Sequence[Evidence],
    work: Mapping[str, float],
    totals: Collection[float],
    dispensable: Collection[Evidence],
) -> tuple[list[Evidence], tuple[str, ...]]:
    kept, notes = list(rows), []
    while conflict := [kept[place] for place in feasible_for(kept, work, totals).conflict()]:
        if not all(row in dispensable for row in conflict):
            raise BadInputError(f"the evidence contradicts itself: {contradiction(conflict)}")
        # The whole fault is what holds a set together that has no totals.
        loosest = max(
            conflict, key=lambda row: (row.probe != "fault_iret", row.tolerance / row.value)
        )
        kept = [row for row in kept if row.probe != loosest.probe]
        notes.append(f"{loosest.probe} is left out, because {contradiction(conflict)}")
    if not totals and all(row.probe != "fault_iret" for row in kept):
        raise BadInputError(f"the measurement cannot be fitted: {notes[-1]}")
    return kept, tuple(notes)


def _too_quick(rows: Collection[Evidence], work: Mapping[str, float]) -> dict[str, float]:
    """The measured cycles of each probe whose own work takes the pipeline longer than that."""
    longest = {row.probe: row for row in sorted(rows, key=lambda row: row.value)}
    return {
        probe: row.value
        for probe, row in longest.items()
        if (most := Limit.of(row, work[probe]).most) is not None and most < 0
    }


def _corrected(
    config: Config, centre: Mapping[str, float], targets: Mapping[str, float], observe: Observe
) -> tuple[dict[str, int], Mapping[str, float]]:
    """Rounding and the shortest stalls leave a few cycles, which each path's longest stall takes.

    Returns the stalls, and the totals that they give.
    """
    stalls = {name: round(cycles) for name, cycles in centre.items()}

    def lengthen(path: str, cycles: float) -> None:
        longest = max((name for name in stalls if name.startswith(path)), key=stalls.__getitem__)
        stalls[longest] = max(stalls[longest] + round(cycles), 0)

    if not targets:
        for path, whole in path_sums(centre).items():
            lengthen(path, whole - path_sums(stalls)[path])
    for corrections_left in reversed(range(CORRECTIONS + 1)):
        seen = observe(config.with_values(keys_of(stalls)))
        misses = {path: target - seen[path] for path, target in targets.items()}
        if not corrections_left or all(abs(misses[p]) <= max(AIM * targets[p], 1) for p in misses):
            break
        for path, miss in misses.items():
            lengthen(path, miss)
    return stalls, seen


def solve(
    engine: Engine,
    config: Config,
    rows: Sequence[Evidence],
    targets: Mapping[str, float],
    observe: Observe,
    dispensable: Collection[Evidence] = (),
    start: Mapping[str, int] = TRIAL_STALLS,
) -> Solved:
    """Takes the centre of the feasible set. Without `targets`, that also decides the two totals.

    Where only `dispensable` rows conflict, the least exact of them is left out. Each probe's own
    work is first found with the stalls `start`, and then with the solution's if that misses a row.
    """

    def work_with(stalls: Mapping[str, int]) -> dict[str, float]:
        trial = config.with_values(keys_of(stalls))
        work = own_work(trial, bare.simulate(engine, trial))
        # The nearest that the machine can come to such a row is to have no stall there.
        too_quick.update(_too_quick(dispensable, work))
        return work | too_quick

    too_quick: dict[str, float] = {}
    stalls = dict(start)
    seen, work = observe(config.with_values(keys_of(stalls))), work_with(stalls)
    least = {path: seen[path] - added for path, added in path_sums(stalls).items()}
    for _ in range(SOLUTIONS):
        added = path_sums(stalls)
        totals = [max(added[path] + target - seen[path], 0) for path, target in targets.items()]
        kept, notes = _without_conflicts(rows, work, totals, dispensable)
        centre = feasible_for(kept, work, totals).centre(shares_of(config))
        stalls, seen = _corrected(config, centre, targets, observe)
        work = work_with(stalls)
        if feasible_for(kept, work, ()).allows(stalls):
            break

    values = keys_of(stalls)
    # A probe's work moves a little with the stalls, which can empty a narrow set.
    kept, further = _without_conflicts(kept, work, path_sums(stalls).values(), dispensable)
    settings = {key: Setting(n, "fitted", "to the evidence") for key, n in values.items()}
    for row in rows:
        used = Setting(work[row.probe], "fitted", f"on {engine.name}")
        settings[f"work.{row.probe}"] = used if row in kept else Setting(None, "fitted", "left out")
    fitted = [
        Fitted(
            path,
            targets.get(path, seen[path]),
            least[path],
            seen[path],
            {f"{path}.{name}.cycles": values[f"{path}.{name}.cycles"] for name in names},
        )
        for path, names in STAGES.items()
    ]
    further += tuple(
        f"{probe} = {cycles:g} is quicker than this machine's pipeline, so its stages hardly stall."
        for probe, cycles in too_quick.items()
    )
    return Solved(fitted, settings, notes + further)
