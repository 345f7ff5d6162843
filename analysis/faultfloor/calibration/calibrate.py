"""`calibrate`: which simulation each target is fitted to, and which probes are held back."""

from collections.abc import Mapping
from dataclasses import dataclass

from faultfloor.calibration.fit import Fitted, Observe, check_targets, fit
from faultfloor.config.files import Setting
from faultfloor.config.parameters import PRICED, STAGES
from faultfloor.config.resolve import Config
from faultfloor.engines.engine import Engine, run_aside
from faultfloor.errors import BadInputError, RunFailedError
from faultfloor.hardware.measurement import Measurement
from faultfloor.hardware.probes import estimate
from faultfloor.processes import in_parallel

# No cost is fitted to these. The first two enter the estimate of entry, but only as terms.
HELD_BACK = ("page_fault", "syscall", "ud", "int3", "clear_page", "copy_page")

Targets = dict[str, float]


@dataclass(frozen=True)
class Calibration:
    fitted: list[Fitted]
    settings: dict[str, Setting]
    """What the new machine file sets."""
    held_back: dict[str, tuple[float, float]]
    """Measured and simulated cycles."""
    caveats: list[str]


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
    probes = config.with_workload("probes")
    figures = estimate(run_aside(engine, probes).guest, probes["workload.repeats"])
    return {name: figure.value for name, figure in figures.items()}


def _settings(fitted: list[Fitted], measured: bool) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for each in fitted:
        goal = "measure's estimate" if measured else f"target.{each.name}"
        note = f"to {goal}" + (", by share" if each.name in STAGES else "")
        settings |= {key: Setting(value, "fitted", note) for key, value in each.values.items()}
    return settings


def targets_of(config: Config, measurement: Measurement | None) -> tuple[Targets, Targets]:
    """The totals for entry and return, and for priced instructions. Refuses impossible ones."""
    if config["microcode"] == "stock":
        raise BadInputError("stock microcode has no costs to fit")
    priced = {name: config[f"target.{name}"] for name in PRICED if config[f"target.{name}"]}
    totals = {
        name: measurement.cycles[name].value if measurement else config[f"target.{name}"]
        for name in STAGES
    }
    if None in totals.values():
        raise BadInputError("calibrate needs two totals: give --entry and --return, or --from")
    check_targets(config, totals | priced)
    return totals, priced


def calibrate(
    engine: Engine, config: Config, measurement: Measurement | None = None
) -> Calibration:
    """Fit every `target.*` of the machine. `measurement` replaces those for entry and return."""
    totals, priced = targets_of(config, measurement)
    if measurement is None:
        jobs = [(totals, _observe_faults(engine))]
        jobs += [(priced, _observe_priced(engine, list(priced)))] if priced else []
        fitted = [
            each for found in in_parallel(lambda job: fit(config, *job), jobs) for each in found
        ]
        return Calibration(fitted, _settings(fitted, False), {}, [])
    return _calibrate_to_probes(engine, config, measurement, totals, priced)


def _calibrate_to_probes(
    engine: Engine,
    config: Config,
    measurement: Measurement,
    totals: Targets,
    priced: Targets,
) -> Calibration:
    """The guest's estimates are matched to the host's, so that the method's bias cancels."""
    # The estimate of entry subtracts a system call, so that is fitted first.
    fitted = fit(config, priced, _observe_priced(engine, list(priced))) if priced else []
    settings = _settings(fitted, False)
    config = config.with_values({key: each.value for key, each in settings.items()})
    stages = fit(config, totals, lambda trial: simulate_probes(engine, trial))
    settings |= _settings(stages, True)
    config = config.with_values({key: each.value for key, each in settings.items()})

    probes, at_retirement = in_parallel(
        lambda observe: observe(config),
        [lambda trial: simulate_probes(engine, trial), _observe_faults(engine)],
    )
    host = measurement.host
    where = f"{host.cpu} ({host.vendor} family {host.family} model {host.model})"
    note = f"on {where}, as the fitted machine shows it at retirement"
    settings |= {
        f"target.{name}": Setting(round(at_retirement[name]), "measured", note) for name in STAGES
    }
    held_back = {name: (measurement.cycles[name].value, probes[name]) for name in HELD_BACK}
    caveat = " ".join([f"Entry and return were measured on {where}.", *host.caveats()])
    return Calibration([*stages, *fitted], settings, held_back, [caveat])
