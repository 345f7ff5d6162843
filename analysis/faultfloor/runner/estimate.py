"""What a sweep would take, without simulating."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from faultfloor.config.keys import is_workload_key
from faultfloor.config.resolve import Config
from faultfloor.engines.gem5.windows import fast_config
from faultfloor.engines.lengths import expected, last_seconds
from faultfloor.provenance import Staleness
from faultfloor.runner.points import Engines, Point, Study
from faultfloor.runner.sweep import Sweep
from faultfloor.storage import hash_value
from faultfloor.store import POINTS_FOLDER

# Of the host in docs/accuracy.md. They stand until the folder has a finished point of the kind.
START_SECONDS = {"qemu": 0.6, "gem5": 3.0}
INSTRUCTIONS_A_SECOND = {"qemu": 17e6, "gem5": 80e3}
FAST_CPU_INSTRUCTIONS_A_SECOND = 400e3
UNKNOWN_INSTRUCTIONS = 1e6
BASES = {
    "timed": "finished points of this folder",
    "remembered": "the last run of the same workload",
    "scaled": "the known length of the workload, and a typical host's speed",
    "guessed": f"a guess of {UNKNOWN_INSTRUCTIONS:,.0f} instructions, for a workload of yours",
}
REPEATED = "the least repeats; a comparison whose interval is not tight gets up to 4 times as many"


@dataclass(frozen=True)
class Estimate:
    points: int
    repriced: int
    simulations: dict[str, int]
    """Of each engine, before any is confirmed."""
    done: int
    confirmations: int
    """The further simulations that earlier ones choose: on gem5 to confirm, or as repeats."""
    processor_seconds: float
    longest_seconds: float
    bases: list[str]

    def seconds(self, jobs: int) -> float:
        return max(self.processor_seconds / jobs, self.longest_seconds)


class _Clock:
    def __init__(self) -> None:
        self.timed: defaultdict[object, list[float]] = defaultdict(list)
        self.bases: set[str] = set()
        self.forwarded: set[str] = set()

    @staticmethod
    def kind(point: Point, engine: str) -> object:
        sizes = (pair for pair in point.values if is_workload_key(pair[0]))
        return engine, point.workload, tuple(p for p in sizes if p[0] != "workload.seed")

    def _instructions(self, config: Config) -> float:
        length = expected(config.flat())
        self.bases.add("scaled" if length else "guessed")
        return length or UNKNOWN_INSTRUCTIONS

    def seconds(self, point: Point, engine: str) -> float:
        if times := self.timed.get(self.kind(point, engine)):
            self.bases.add("timed")
            return median(times)
        config = point.config()
        if known := last_seconds(config.flat(), engine):
            self.bases.add("remembered")
            return known
        instructions = config.cores * self._instructions(config)
        seconds = instructions / INSTRUCTIONS_A_SECOND[engine]
        if engine == "gem5" and (period := config["sampling.period"]):
            seconds *= (config["sampling.warmup"] + config["sampling.window"]) / period
            shared = hash_value([self.kind(point, engine), fast_config(config)])
            if shared not in self.forwarded or not config["sampling.reuse"]:
                seconds += instructions / FAST_CPU_INSTRUCTIONS_A_SECOND
            self.forwarded.add(shared)
        return float(START_SECONDS[engine] + seconds)


def _distinct(engines: Engines, points: Iterable[Point]) -> list[Point]:
    """Points of the same configuration share a simulation, as a reference and a baseline may."""
    found: dict[object, Point] = {}
    for point in {each.simulation: each for each in points}.values():
        config = engines.checked(point)
        sources = (config.workload.folder, *config.workload.files.values())
        found.setdefault((point.engine, hash_value(config.flat()), sources), point)
    return list(found.values())


def _finished(sweep: Sweep, clock: _Clock) -> tuple[set[object], list[Point] | None]:
    """The simulations that are done, and the further ones that are not, if they can be chosen."""
    staleness, ended = Staleness(), defaultdict[str, list[int]](list)
    further: list[Point] | None = []
    for stage, runs in enumerate(sweep.stages()):
        left = []
        for run in runs:
            if (stored := run.stored(sweep.store, staleness)).status == "done":
                clock.timed[clock.kind(run.point, run.point.engine)].append(stored.seconds)
                ended[run.hash].append(run.point.repeat)
            else:
                left.append(run.point)
        if left:
            further = left if stage else None
            break
    hashes = {each.simulation: sweep.planner.run_of(each).hash for each in sweep.points}
    return {(key, repeat) for key, run in hashes.items() for repeat in ended[run]}, further


def estimate(study: Study, out: Path, engines: Engines) -> Estimate:
    clock, distinct = _Clock(), _distinct(engines, study.points)
    distinct = [replace(p, repeat=n) for p in distinct for n in range(1, p.counts[0] + 1)]
    done, confirmations = set[object](), None
    # Planning builds the guests, which a new sweep need not wait for.
    if (out / POINTS_FOLDER).is_dir():
        done, confirmations = _finished(Sweep(study, out, engines), clock)
    if confirmations is None:
        repeats = {(point.workload, point.seed): point for point in study.points}
        # One more is for the reference.
        confirmed = [replace(point, engine="gem5") for point in repeats.values()]
        confirmations = [point for point in confirmed for _ in range(point.counts[0])]
        confirmations *= study.most_following + 1 if study.following else 0
    left = [point for point in distinct if (point.simulation, point.repeat) not in done]
    times = [clock.seconds(point, point.engine) for point in left]
    times += [clock.seconds(point, point.engine) for point in confirmations]
    return Estimate(
        points=len(study.points),
        repriced=sum(bool(point.costs) for point in study.points),
        simulations=dict(Counter(point.engine for point in distinct)),
        done=len(distinct) - len(left),
        confirmations=len(confirmations),
        processor_seconds=sum(times),
        longest_seconds=max(times, default=0),
        bases=[text for basis, text in BASES.items() if basis in clock.bases]
        + [REPEATED] * any(point.repeats is None for point in distinct),
    )
