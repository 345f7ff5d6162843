"""Tables and notes on standard output. Users' text is never read as markup."""

import math
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from faultfloor.results import Result

PIPE_WIDTH = 160


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:,.1f}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def print_table(title: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(heading):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    console.print(title, style="bold")
    console.print(table)


def print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        print(f"Note: {note}")


def _figures(result: Result) -> dict[str, object]:
    faults = result.faults
    return {
        "region (cycles)": result.roi.cycles,
        "region (instructions)": result.roi.instructions,
        "page faults": faults.count,
        "  as the guest counted": result.guest.get("minor_faults"),
        "entry (cycles)": faults.entry_cycles,
        "  in the failing walk": faults.detection_cycles,
        "  squashed micro-ops": faults.squashed_uops,
        "handler (cycles)": faults.handler_cycles,
        "return (cycles)": faults.return_cycles,
        "  in the retried walk": faults.retry_cycles,
        "floor share (%)": 100 * faults.floor_share,
        "host (seconds)": result.host.seconds,
    }


def print_results(results: Mapping[str, Result]) -> None:
    """A column for each of several results of one workload, machine and engine."""
    first, *_ = results.values()
    config, columns = first.config, [_figures(result) for result in results.values()]
    print_table(
        f"{config['workload']['name']} on {config['machine']}, simulated by {first.engine} "
        f"({config['cpu']}, {config['guest']['bits']}-bit guest)",
        ["", *results],
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
    print_notes(caveat for result in results.values() for caveat in result.caveats)
