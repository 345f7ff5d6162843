"""Progress of long steps, on standard error."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

LOG_INTERVAL_SECONDS = 30

Report = Callable[[str], None]

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_lock = threading.Lock()
_display = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    TimeElapsedColumn(),
    TextColumn("{task.fields[detail]}", markup=False, style="dim"),
    console=console,
    transient=True,
    redirect_stdout=False,
)


@contextmanager
def step(title: str) -> Iterator[Report]:
    """Show that `title` is under way. The body may report details as it goes."""
    started = logged = time.monotonic()
    with _lock:
        task = _display.add_task(title, detail="")
        if console.is_terminal:
            _display.start()
        else:
            console.print(f"{title} ...")

    def report(detail: str) -> None:
        nonlocal logged
        _display.update(task, detail=detail[:70])
        if not console.is_terminal and time.monotonic() - logged > LOG_INTERVAL_SECONDS:
            logged = time.monotonic()
            console.print(f"{title}: {detail[:70]}")

    try:
        yield report
    finally:
        with _lock:
            _display.remove_task(task)
            if console.is_terminal and not _display.tasks:
                _display.stop()
    console.print(f"{title}: done in {time.monotonic() - started:.0f} s")
