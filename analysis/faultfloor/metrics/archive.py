"""A finished study in two small files, for a repository or an artifact."""

from pathlib import Path

from faultfloor.arguments import PathName, checked_call
from faultfloor.errors import BadInputError
from faultfloor.metrics.latencies import LATENCIES_FILE, run_latencies
from faultfloor.outputs import TABLE_FILE
from faultfloor.storage import check_folder
from faultfloor.store import POINTS_FOLDER
from faultfloor.tables.csv_files import FORMAT, write_csv
from faultfloor.tables.files import ARCHIVED_FILE, load_sweep, write_table


@checked_call
def archive_sweep(folder: PathName, to: PathName) -> None:
    """Store a sweep's table and its faults' latencies in `to`, which then reads as the sweep."""
    folder, to = Path(folder), Path(to)
    check_folder(to)
    if (to / POINTS_FOLDER).exists() or (to / TABLE_FILE).exists():
        raise BadInputError(f"{to} holds a sweep itself. Choose another folder.")
    table = load_sweep(folder)
    whole = (table["status"] == "done") & ~table["maker"].str.contains("re-priced|sampled")
    latencies = run_latencies(folder, table[whole])
    to.mkdir(parents=True, exist_ok=True)
    write_csv(latencies.assign(format=FORMAT), to / LATENCIES_FILE, "%.15g")
    write_table(table, to / ARCHIVED_FILE)
