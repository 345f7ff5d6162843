"""A host's probes, those of skylake once it is fitted to them, and haswell's on gem5."""

from pathlib import Path

import pandas as pd

from faultfloor.calibration.calibrate import HELD_BACK, HELD_BACK_CROSSINGS, calibrate
from faultfloor.config.resolve import resolve
from faultfloor.config.stages import STAGES
from faultfloor.engines.engine import choose_engine
from faultfloor.hardware.measurement import load_measurement
from faultfloor.hardware.probes import CROSSINGS, FIGURES, estimate
from faultfloor.provenance import joined
from faultfloor.report.exhibit import Exhibits
from faultfloor.runner.points import Finished, Point, Study
from faultfloor.tables.csv_files import Schema, load_table, with_staleness
from manual.pages import BOTH, stored_table
from manual.workspace import Workspace, report_of

MEASUREMENT = "measure-epyc.json"
TABLE_FILE = "probes.csv"
SCHEMA = Schema(
    "a table of probes", ("probe", "use", "measurement"), ("measured", "qemu", "gem5"), ("gem5",)
)


def _rows(finished: list[Finished]) -> pd.DataFrame:
    labels, results = (
        finished[0].point.labels,
        {point.engine: result for point, result, _ in finished},
    )
    figures = {
        engine: estimate(result.guest, result.config["workload"]["repeats"])
        for engine, result in results.items()
    }
    return pd.DataFrame(
        {
            "probe": name,
            "use": "held back" if name in (*HELD_BACK_CROSSINGS, *HELD_BACK) else "fitted",
            "measured": labels["cycles"][name].value,
            **labels["cycles"][name].model_dump(exclude={"value"}),
            **{engine: each[name].value for engine, each in figures.items() if name in each},
            "measurement": labels["file"],
            **{f"{engine}_model": each.provenance["model"] for engine, each in results.items()},
            "inputs": joined(*(each.inputs for each in results.values())),
        }
        for name in (*STAGES, *CROSSINGS, *HELD_BACK)
        if name in labels["cycles"]
    )


def study(measured: Path) -> Study:
    """The fit comes first, and on this host, since each of its steps depends on the last."""
    measurement, skylake = load_measurement(measured), resolve("probes", "skylake")
    settings = calibrate(choose_engine("qemu"), skylake, measurement).settings
    fitted = skylake.with_values({key: each.value for key, each in settings.items()})
    fitted = fitted.with_values({"workload.segment_load": 1})
    labels = {"cycles": measurement.cycles, "file": measured.name}
    points = [
        Point(engine, "probes", config, folder=f"probes-{engine}", labels=labels)
        for engine, config in (("qemu", fitted), ("gem5", resolve("probes")))
    ]
    return Study(points, report_of({TABLE_FILE: _rows}))


def store(workspace: Workspace) -> None:
    workspace.make("probes", study(workspace.results / MEASUREMENT), {TABLE_FILE: TABLE_FILE})


def exhibits(results: Path, width: str) -> Exhibits:
    rows = with_staleness(load_table(results / TABLE_FILE, SCHEMA))
    rows = rows.assign(
        use=rows["use"].replace("held back", "held out"),
        title=rows["probe"].map(FIGURES | CROSSINGS),
        error=rows["qemu"] / rows["measured"] - 1,
    )
    templates = {"Probe": "{title}", "Use": "{use}", "Measured": "{measured:,.0f}"}
    templates |= {"Its confidence interval": "{low:,.0f} to {high:,.0f}"} if "low" in rows else {}
    templates |= {"Fitted machine": "{qemu:,.0f}", "Error": "{error:+z.0%}"}
    return {"probes": stored_table(rows, BOTH, templates | {"haswell": "{gem5:,.0f}"})}
