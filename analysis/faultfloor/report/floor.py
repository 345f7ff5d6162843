"""The 2014 measurement of the floor, beside our simulation of it."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from faultfloor.config.parameters import STAGES
from faultfloor.errors import BadInputError
from faultfloor.results import RESULT_FILE, Result, load_result
from faultfloor.sweep.runs import finished_runs, is_sweep
from faultfloor.sweep.study import repeated

# Linus Torvalds, Google+, 30 April 2014. Software is what the share implies.
PUBLISHED = {
    "haswell": {"entry": 715, "return": 330, "software": 250, "share": 80.7},
    "core-duo": {"entry": 700, "return": 240, "software": 680, "share": 58.0},
}
DESIGNS = ("baseline", "stock")
ROWS = {
    "entry": ("entry (cycles)", "fitted"),
    "return": ("iret (cycles)", "fitted"),
    "floor": ("entry + iret (cycles)", "fitted"),
    "software": ("software (cycles)", "predicted"),
    "share": ("floor share (%)", "predicted"),
}


def load_results(folder: Path | str) -> list[Result]:
    """The results in the subfolders that `reproduce` wrote, or a sweep's of `zero-page`."""
    if is_sweep(folder):
        results = [run.result for run in finished_runs(folder)]
        results = [each for each in results if each.config["workload"]["name"] == "zero-page"]
        names = [f"{each.config['machine']}, {each.config['design']}" for each in results]
        if twice := repeated(names):
            raise BadInputError(f"{folder} has several zero-page points for {twice[0]}")
        return results
    paths = sorted(Path(folder).glob(f"*/{RESULT_FILE}"))
    if not paths:
        raise BadInputError(f"{folder} has no subfolder with a {RESULT_FILE}")
    return [load_result(path) for path in paths]


def per_fault(result: Result) -> dict[str, float]:
    """Mean cycles of one trip around the loop. Software is the handler and all the rest."""
    faults = result.faults
    if faults.entry_cycles is None or faults.return_cycles is None:
        raise BadInputError("a result without page faults has no floor")
    floor = faults.entry_cycles + faults.return_cycles
    return {
        "entry": faults.entry_cycles,
        "return": faults.return_cycles,
        "floor": floor,
        "software": floor / faults.floor_share - floor,
        "share": 100 * faults.floor_share,
    }


def floor_table(results: Iterable[Result]) -> pd.DataFrame:
    """A row for each machine and figure. `stock` is empty where it was not run."""
    runs = {(each.config["machine"], each.config["design"]): each for each in results}
    rows = []
    for machine, published in PUBLISHED.items():
        if (machine, "baseline") not in runs:
            raise BadInputError(f"there is no result for {machine} with the design baseline")
        ours, stock = runs[machine, "baseline"], runs.get((machine, "stock"))
        figures = published | {"floor": published["entry"] + published["return"]}
        rows += [
            {
                "machine": machine,
                "figure": title,
                "basis": basis,
                "published": figures[name],
                "simulated": per_fault(ours)[name],
                "error_percent": 100 * (per_fault(ours)[name] / figures[name] - 1),
                "stock": per_fault(stock)[name] if stock else float("nan"),
                "engine": ours.maker,
                "stale": ours.stale or bool(stock and stock.stale),
            }
            for name, (title, basis) in ROWS.items()
        ]
    return pd.DataFrame(rows)


def _in_order(path: str, stages: dict[str, float]) -> dict[str, float]:
    """A JSON tool may have sorted them."""
    return {name: stages[name] for name in STAGES[path] if name in stages}


def breakdown_table(results: Iterable[Result]) -> pd.DataFrame:
    """A row for each part of the mean fault of each result. The parts add up to the loop."""
    rows = []
    for result in results:
        faults, means = result.faults, per_fault(result)
        handler = faults.handler_cycles or 0
        parts = {
            "entry": _in_order("entry", faults.entry_stages) or {"whole": means["entry"]},
            "handler": {"whole": handler},
            "return": _in_order("return", faults.return_stages) or {"whole": means["return"]},
            "rest": {"whole": means["software"] - handler},
        }
        run = {name: result.config[name] for name in ("machine", "design")}
        run |= {"engine": result.maker, "stale": result.stale}
        rows += [
            run | {"part": part, "stage": stage, "cycles": cycles}
            for part, stages in parts.items()
            for stage, cycles in stages.items()
        ]
    return pd.DataFrame(rows)
