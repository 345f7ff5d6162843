"""Runs a notebook's code in this process, which is far cheaper than starting a kernel."""

import contextlib
import re
import tempfile
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import nbformat

from faultfloor import api
from faultfloor.paths import RESULTS, ROOT

NOTEBOOKS = ROOT / "notebooks"


def read_notebook(name, folder=NOTEBOOKS):
    return nbformat.read(folder / f"{name}.ipynb", as_version=4)


def code_of(name, folder=NOTEBOOKS):
    cells = read_notebook(name, folder).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code")


@contextlib.contextmanager
def scratch_clone():
    """A folder that stands for `notebooks`, so that what they write stays out of the clone."""
    with tempfile.TemporaryDirectory() as top:
        Path(top, "results").symlink_to(RESULTS)
        Path(top, "notebooks").mkdir()
        yield Path(top, "notebooks")


def run_cells(name, own=None, source=NOTEBOOKS):
    """Returns its variables. With `own`, it reads those in place of its first stored results."""
    code, variables = code_of(name, source), {}
    if own:
        code, changes = re.subn(r'"\.\./results/[^"]*"', repr(str(own)), code, count=1)
        assert changes == 1
    matplotlib.use("agg")
    with scratch_clone() as folder, contextlib.chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        if not own:
            warnings.simplefilter("ignore", api.StaleResultWarning)
        exec(compile(code, f"{name}.ipynb", "exec"), variables)
    plt.close("all")
    return variables
