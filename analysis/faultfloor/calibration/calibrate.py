"""`calibrate`: which simulation each target is fitted to, and which probes are held back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from faultfloor.calibration.fit import Fitted, Observe, check_targets, fit
from faultfloor.calibration.solve import TRIAL_STALLS, solve
from faultfloor.config.evidence import Evidence
from faultfloor.config.files import FROM_EVIDENCE, Setting
from faultfloor.config.parameters import PARAMETERS
from faultfloor.config.resolve import Config
from faultfloor.config.stages import STAGES, SYSTEM_INSTRUCTIONS
from faultfloor.costs.ranges import stalls_of
from faultfloor.engines.base import Engine
from faultfloor.engines.engine import run_aside
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.hardware import bare
from faultfloor.hardware.measurement import Measurement
from faultfloor.hardware.probes import estimate

# No cost is fitted to these. The first two enter the estimate of entry, but only as terms.
HELD_BACK = ("page_fault", "syscall", "ud", "int3", "clear_page", "copy_page")
# Nor to these, where a measurement has them.
HELD_BACK_CROSSINGS = ("far_call_lret", "segment_load", "popf")

Targets = dict[str, float]


@dataclass(frozen=True)
class Calibration:
    fitted: list[Fitted]
    settings: dict[str, Setting]
    """What the new machine file sets."""
    held_back: dict[str, tuple[float, float]]
    """Measured and simulated cycles."""
    caveats: list[str]
    evidence: tuple[Evidence, ...] = ()
    """What the new machine file lists, beside any that it inherits."""
    notes: tuple[str, ...] = ()
    """What could not be fitted."""


def _present(name: str, cycles: float | None) -> float:
    if cycles is None:
        raise RunFailedError(f"the guest ran no {name} in the region, so it cannot be fitted")
    return cycles


def _observe_faults(engine: Engine) -> Observe:
    def observe(config: Config) -> Mapping[str, float]:
        faults = run_aside(engine, config.with_workload("zero-page")).faults
        return {
            "entry": _present("page fault", faults.entry_cycles),
            "return": _present("iret", faults.return_cycles),
        }

    return observe


def _observe_priced(engine: Engine, names: list[str]) -> Observe:
    def observe(config: Config) -> Mapping[str, float]:
        priced = run_aside(engine, config.with_workload("crossings")).priced
        return {name: _present(name, priced[name].cycles) for name in names}

    return observe


def simulate_probes(engine: Engine, config: Config) -> dict[str, float]:
    """What `measure` would find if `config`'s machine were the host."""
    loads_segments = {"workload.segment_load": int(engine.name == "qemu")}
    probes = config.with_workload("probes").with_values(loads_segments)
    figures = estimate(run_aside(engine, probes).guest, probes["workload.repeats"])
    return {name: figure.value for name, figure in figures.items()}


def _settings(fitted: list[Fitted], measured: bool) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for each in fitted:
        goal = "measure's estimate" if measured else f"target.{each.name}"
        note = f"to {goal}" + (", by share" if each.name in STAGES else "")
        settings |= {key: Setting(value, "fitted", note) for key, value in each.values.items()}
    return settings


def _inherited(config: Config) -> list[str]:
    """The targets that the user has from a preset, and did not ask for."""
    machine = config.machine
    return [
        name
        for name in (*STAGES, *SYSTEM_INSTRUCTIONS)
        if (key := f"target.{name}") not in machine.users
        and config.settings[key] == machine.settings.get(key)
    ]


def targets_of(config: Config, measurement: Measurement | None) -> tuple[Targets, Targets]:
    """The totals for entry and return, and for priced instructions. Refuses impossible ones.

    The bare kernel does not time entry and return apart, so its measurement gives no totals.
    """
    if config["microcode"] == "stock":
        raise BadInputError("stock microcode has no costs to fit")
    priced = {
        name: config[f"target.{name}"] for name in SYSTEM_INSTRUCTIONS if config[f"target.{name}"]
    }
    totals = {
        name: measurement.cycles[name].value if measurement else config[f"target.{name}"]
        for name in STAGES
        if not (measurement and measurement.bare)
    }
    if None in totals.values():
        raise BadInputError("calibrate needs two totals: give --entry and --return, or --from")
    check_targets(config, totals | priced, () if measurement else _inherited(config))
    return totals, priced


def _with(config: Config, settings: Mapping[str, Setting]) -> Config:
    return config.with_values({key: each.value for key, each in settings.items()})


def _forgotten(config: Config) -> dict[str, Setting]:
    """Undoes what an earlier fit took from evidence."""
    keys = (key for key in FROM_EVIDENCE if config[key] != PARAMETERS[key].default)
    return {key: Setting(PARAMETERS[key].default, "assumed", "no evidence") for key in sorted(keys)}


def calibrate(
    engine: Engine, config: Config, measurement: Measurement | None = None
) -> Calibration:
    """Fit every `target.*` of the machine, and divide entry and return by its evidence.

    `measurement` replaces those two targets, and the evidence.
    """
    totals, priced = targets_of(config, measurement)
    inherited, machine = _inherited(config), config.machine
    # Other probes contain a system call, so that is fitted first.
    observe = _observe_priced(engine, list(priced))
    fitted = fit(config, priced, observe, inherited) if priced else []
    settings = _settings(fitted, False) | _forgotten(config)
    # Evidence is of the CPU that has the machine's own totals.
    is_its_cpu = not any(config.changed(f"target.{name}" for name in STAGES))
    for key in (f"target.{name}_tolerance" for name in STAGES):
        if not is_its_cpu and config[key] and not config.changed([key]):
            settings[key] = Setting(0, "assumed", "none was given")
    config = _with(config, settings)

    if measurement:
        done = _calibrate_to_measurement(engine, config, measurement, totals)
    elif machine.evidence and is_its_cpu:
        given = [row for row in machine.evidence if row not in machine.users]
        solved = solve(engine, config, machine.evidence, totals, _observe_faults(engine), given)
        done = Calibration(solved.fitted, solved.settings, {}, [], notes=solved.notes)
    else:
        stages = fit(config, totals, _observe_faults(engine), inherited)
        done = Calibration(stages, _settings(stages, False), {}, [])

    fitted = [*done.fitted, *fitted]
    missed = (
        f"target.{each.name} = {each.target:g} is out of this machine's reach: it takes "
        f"{each.reached:.0f} cycles."
        for each in fitted
        if each.is_missed
    )
    notes = (*done.notes, *missed)
    return replace(done, fitted=fitted, settings=settings | done.settings, notes=notes)


def _as_bare(engine: Engine, config: Config, rows: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
    """Evidence is judged on the bare kernel, whose loop is not the one that `measure` times."""
    timed, alone = simulate_probes(engine, config), bare.simulate(engine, config)
    timed["iret_same_level"] = timed["iret"]

    def corrected(row: Evidence) -> Evidence:
        added = round(timed[row.probe] - alone[row.probe], 1)
        note = f"measured as {row.value:g}, of which the method adds {added:g} in simulation"
        return row.model_copy(update={"value": max(round(row.value - added, 1), 1.0), "note": note})

    return tuple(map(corrected, rows))


def _calibrate_to_measurement(
    engine: Engine, config: Config, measurement: Measurement, totals: Targets
) -> Calibration:
    """The guest's estimates are matched to the host's, so that the method's bias cancels."""
    observe = partial(simulate_probes, engine) if totals else _observe_faults(engine)
    fitted: list[Fitted] = []
    settings: dict[str, Setting] = {}
    notes: tuple[str, ...] = ()
    rows = measurement.evidence(() if measurement.bare else HELD_BACK_CROSSINGS)
    start = TRIAL_STALLS
    if totals:
        fitted = fit(config, totals, observe)
        settings = _settings(fitted, True)
        # The estimate of return is also a row of the evidence, and at these stalls the two agree.
        start = stalls_of(_with(config, settings).flat())
        rows = rows and _as_bare(engine, _with(config, settings), rows)
    if rows:
        solved = solve(engine, config, rows, totals, observe, rows, start)
        settings, notes = solved.settings, solved.notes
        fitted = fitted or solved.fitted

    at_retirement = _observe_faults(engine)(_with(config, settings))
    note = f"on {measurement.where}, as the fitted machine shows it at retirement"
    settings |= {
        f"target.{name}": Setting(round(at_retirement[name]), "measured", note) for name in STAGES
    }
    for name in totals:
        figure = measurement.cycles[name]
        reach = round(max(figure.high - figure.value, figure.value - figure.low))
        settings[f"target.{name}_tolerance"] = Setting(reach, "measured", "its interval")
    held_back = {}
    if totals:
        probes = simulate_probes(engine, _with(config, settings))
        fitted = [replace(each, reached=probes[each.name]) for each in fitted]
        known = measurement.cycles.keys() & probes.keys()
        names = (name for name in (*HELD_BACK, *HELD_BACK_CROSSINGS) if name in known)
        held_back = {name: (measurement.cycles[name].value, probes[name]) for name in names}
    caveat = " ".join(
        [f"Entry and return were measured on {measurement.where}.", *measurement.caveats()]
    )
    return Calibration(fitted, settings, held_back, [caveat], rows, notes)
