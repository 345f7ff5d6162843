"""The table that `compare` writes, as the manual's tables and a figure."""

import textwrap
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from faultfloor.comparison.gains import RUN, gains, leaders, ranking
from faultfloor.comparison.runs import DELIVERY, FORMAT, row_of
from faultfloor.config.mechanisms import load_mechanism, mechanism_names
from faultfloor.config.resolve import resolve
from faultfloor.errors import BadInputError
from faultfloor.report.paper import finish, inches, new_figure, paper_style
from faultfloor.report.tables import read_csv, source_note
from faultfloor.results import model_version
from faultfloor.sweep.runs import finished_runs, is_sweep

FLOOR_WORKLOAD = "zero-page"
TEXTS = (*RUN, "engine", "made_by", "version", "model", "kernel_sha256", "config_sha256")
POOL_PARTS = ("walker", "refill", "bookkeeping")


def _read(path: Path | str) -> pd.DataFrame:
    if is_sweep(path):
        return pd.DataFrame(
            row_of(run.workload, run.result, run.folder)
            | {"machine": run.machine, "design": run.design}
            for run in finished_runs(path)
        )
    runs = read_csv(Path(path))
    return runs.astype({name: float for name in runs.columns if name not in TEXTS})


def load_comparison(path: Path | str) -> pd.DataFrame:
    """Also takes the folder of a sweep that has the design `baseline`."""
    try:
        runs = _read(path)
        if set(runs["format"]) != {FORMAT}:
            raise BadInputError(f"{path}: this release reads format {FORMAT} of such a table")
        if runs["config_sha256"].str.len().ne(64).any():
            raise BadInputError(f"{path} has a row that is cut short")
        runs = runs.assign(stale=runs["model"] != runs["engine"].map(model_version))
        if gains(runs)["speed_up"].isna().any():
            raise BadInputError(f"{path} lacks the cycles of a run, or of its baseline")
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise BadInputError(f"{path} is not a table that `compare` wrote") from error
    return runs


def _first_machine(runs: pd.DataFrame) -> pd.DataFrame:
    first: pd.DataFrame = runs[runs["machine"] == runs["machine"].iloc[0]]
    return first


def _by_workload(table: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    grid: pd.DataFrame = table.assign(cell=cells).pivot_table(
        "cell", ["machine", "design"], "workload", aggfunc="first", sort=False
    )
    grid.columns.name = None
    return grid


def _each(table: pd.DataFrame, text: str) -> pd.Series:
    return pd.Series([text.format_map(row) for _, row in table.iterrows()], table.index, dtype=str)


def walker_table(runs: pd.DataFrame) -> pd.DataFrame:
    """For `hw-minor-fault`: cycles for each page that the walker mapped."""
    used = runs[runs["walker_pages"] > 0]
    parts = {part: used[f"{part}_cycles"] / used["walker_pages"] for part in POOL_PARTS}
    table = used[["machine", "design", "workload", "walker_pages", "faults"]].assign(**parts)
    return table.assign(together=sum(parts.values())).round().convert_dtypes()


def summary_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Storage, the floor, the most extra memory, and the speed-up on each workload."""
    table = gains(runs)
    floors = _each(table, "{floor:.0f} ({floor_least:.0f} to {floor_most:.0f})")
    walked = walker_table(runs)
    floors.update(_each(walked, "{walker:.0f} + {refill:.0f} + {bookkeeping:.0f} a page"))
    is_floor = table["workload"] == table["workload"].iloc[0]
    designs = table.assign(floor=floors.where(is_floor)).groupby(["machine", "design"], sort=False)
    columns = {
        "made by": designs["made_by"].first()
        + designs["stale"].any().map({True: ", STALE", False: ""}),
        "storage (bits)": designs["storage_bits"].first().astype(int),
        f"floor on {table['workload'].iloc[0]} (cycles)": designs["floor"].first(),
        "most extra memory (KiB)": designs["extra_kib"].max().clip(lower=0).convert_dtypes(),
    }
    speed_ups = _by_workload(table, _each(table, "{speed_up:.3f}"))
    return pd.DataFrame(columns).join(speed_ups).reset_index()


def gains_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Percent of the baseline's time saved, as work + fitted cycles, and the speed-up's range."""
    table = gains(runs).query("design != 'baseline'")
    text = (
        "{work_percent:z.1f} + {fitted_percent:z.1f} ({speed_up_least:.2f} to {speed_up_most:.2f})"
    )
    return _by_workload(table, _each(table, text)).reset_index()


def memory_table(runs: pd.DataFrame) -> pd.DataFrame:
    """KiB allocated in the region beyond the baseline's, for the designs that change that."""
    table = gains(_first_machine(runs))
    grid = _by_workload(table, table["extra_kib"]).convert_dtypes()
    return grid[grid.abs().max(axis=1) >= 64].reset_index()


def ranking_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The single designs, on the first machine."""
    runs = _first_machine(runs)
    single = [name for name in runs["design"].unique() if "+" not in name and name != "baseline"]
    table = ranking(runs, single or list(runs["design"].unique()))
    table["mean_speed_up"] = table["mean_speed_up"].map("{:.3f}".format)
    return table.rename(columns=lambda name: name.replace("_", " "))


def leaders_table(runs: pd.DataFrame) -> pd.DataFrame:
    """On the first machine: the best of the delivery designs, or of all if it has none."""
    runs = _first_machine(runs)
    designs = list(runs["design"].unique())
    return leaders(runs, [name for name in designs if name in DELIVERY] or designs).reset_index()


def mechanisms_table() -> pd.DataFrame:
    """What the shipped mechanisms declare, at their default sizes."""
    return pd.DataFrame(
        {
            "mechanism": mechanism.name,
            "what it is": mechanism.declared.summary,
            "source": mechanism.declared.source,
            "storage (bits)": resolve(FLOOR_WORKLOAD, design=mechanism.name).storage_bits,
            "asks of the OS": mechanism.declared.asks_of_os,
            "privilege checks": mechanism.declared.checks,
            "runs transiently": mechanism.declared.transient,
        }
        for mechanism in map(load_mechanism, mechanism_names())
    )


@paper_style
def designs_figure(runs: pd.DataFrame, width: str = "acm-wide") -> Figure:
    """The time that each design saves on the first machine, and what that is made of."""
    table = gains(_first_machine(runs)).query("design != 'baseline'")
    designs, workloads = list(table["design"].unique()), table["workload"].unique()
    across = min(len(workloads), 5 if inches(width) > 5 else 2)
    down = -(-len(workloads) // across)
    figure = new_figure(width, 0.6 + down * (0.4 + 0.23 * len(designs)))
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes in panels[len(workloads) :]:
        axes.remove()
    for axes, workload in zip(panels, workloads, strict=False):
        rows = table[table["workload"] == workload]
        places = [designs.index(name) for name in rows["design"]]
        work, fitted = rows["work_percent"], rows["fitted_percent"]
        start = work.where(work * fitted > 0, 0)
        axes.barh(places, work, color="#0072B2", label="simulated work removed")
        axes.barh(places, fitted, left=start, color="#F0D9A0", label="fitted cycles removed")
        ends = (100 - 100 / rows[f"speed_up_{end}"] for end in ("least", "most"))
        axes.hlines(places, *ends, color="black", lw=1, label="range over their placements")
        axes.plot(work + fitted, places, "ko", ms=3, label="time saved")
        axes.axvline(0, color="#555555", lw=0.6)
        axes.set_title(workload)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set_xlabel("% saved")
    lines = (textwrap.wrap(name.replace("+", "+ "), 31, break_on_hyphens=False) for name in designs)
    panels[0].set_yticks(range(len(designs)), ["\n".join(n).replace("+ ", "+") for n in lines])
    panels[0].set_ylim(len(designs) - 0.4, -0.6)
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, ncols=4 if inches(width) > 5 else 2, loc="outside lower center")
    title = (
        f"Time that each design saves on {table['machine'].iloc[0]}; each panel has its own scale"
    )
    return finish(figure, table, title, source_note(table.assign(maker=table["made_by"]))).figure
