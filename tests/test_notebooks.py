"""The notebooks run, through the API alone, and their analyses are right."""

import re
import socket
import subprocess
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import pytest
from nbclient import NotebookClient
from pytest import approx

from notebook_support import NOTEBOOKS, code_of, read_notebook, run_cells, scratch_clone
from support import wait_until
from sweep_support import swept

NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
USERS_STUDY = """
workloads = ["zero-page"]
designs = ["fast-iret"]
reference = "baseline"
engine = "qemu"
set = { "workload.faults" = 100 }
"""


def has_a_figure(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_asks_a_question_of_the_api_alone_and_shows_its_answer(name):
    notebook = read_notebook(name)
    assert notebook.cells[0].source.splitlines()[0].endswith("?")
    assert "## Try this" in notebook.cells[-1].source
    assert re.findall(r".*import.*faultfloor.*|.*faultfloor.*import.*", code_of(name)) == [
        "from faultfloor import api"
    ]
    assert has_a_figure(notebook)


def floor_agrees(v):
    return v["predicted"] == approx(v["simulated"], rel=0.01) and v["simulated"] > 1.05


def sweep_agrees(v):
    return len(v["speedups"]) == 4 and (v["speedups"]["speedup"] > 1).all()


def designs_agrees(v):
    fred = v["runs"].query("design == 'fred'").set_index("workload")["speed_up"]
    time = sum(weight / fred[name] for name, weight in v["MIX"].items())
    return v["mixed"]["speed_up"]["fred"] == approx(1 / time)


def cores_agrees(v):
    serial = v["serial"].loc[8]
    return list(1 / (serial + (1 - serial) / 8)) == approx(list(v["speedups"].loc[8]))


# What must hold of each notebook's variables at its end.
CHECKS = {
    "floor": floor_agrees,
    "sweep": sweep_agrees,
    "designs": designs_agrees,
    "cores": cores_agrees,
    "workloads": lambda v: v["floor"] == approx(715 + 330, rel=0.1),
    "design-space": lambda v: all(
        row.storage_bits <= row.Index[0] for row in v["best"].itertuples()
    ),
    "suite": lambda v: v["direct"]["gain"].corr(v["direct"]["bound"]) > 0.9,
    "time": lambda v: v["gains"]["ideal"].iloc[0] > v["gains"]["ideal"].iloc[-1] + 0.05,
    "virtualization": lambda v: v["runs"]["time"].idxmax() == "zero-fill, fresh 4 KiB",
    "clearing": lambda v: v["change"]["handler"]["idle, cached"] < 0,
    "mitigations": lambda v: v["sums"].notna().all() and (v["added"]["all four"] > 0).all(),
    "kernel-time": lambda v: (
        v["functions"].head(v["needed"] - 1).sum()
        < v["hardware"]
        <= v["functions"].head(v["needed"]).sum()
    ),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_notebooks_analysis_holds(name):
    assert CHECKS[name](run_cells(name))


@pytest.mark.parametrize(
    ("name", "answer"), [("designs", "mixed"), ("workloads", "runs"), ("design-space", "best")]
)
def test_a_notebook_takes_a_users_sweep(name, answer, shared_folder):
    table = run_cells(name, swept(shared_folder, "users", USERS_STUDY))[answer]
    assert "fast-iret" in table.to_string()


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_runs_in_jupyter(name):
    notebook = read_notebook(name)
    with scratch_clone() as folder:
        NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    assert has_a_figure(notebook)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.full
def test_jupyterlab_opens_at_the_notebooks_and_reaches_the_manual():
    command = [NOTEBOOKS.parent / "run", "notebook", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--IdentityProvider.token=test"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            urls = (
                re.search(r"(http://127\.0\.0\.1:\d+)(/[\w/]*)", line) for line in server.stderr
            )
            origin, start = next(filter(None, urls)).groups()
            assert start == "/lab/tree/notebooks"
            # Jupyter prints its address before it binds the port.
            wait_until(lambda: is_listening(urlsplit(origin).port), 60)
            for file in ("notebooks/floor.ipynb", "docs/glossary.md"):
                with build_opener(ProxyHandler({})).open(
                    f"{origin}/files/{file}?token=test"
                ) as got:
                    assert got.read() == (NOTEBOOKS.parent / file).read_bytes()
        finally:
            server.terminate()
