"""The manual against the stored results, and its links."""

import re
import subprocess
import sys

import matplotlib
import pandas as pd
import pytest
from pytest import approx

from faultfloor import api
from faultfloor.paths import DOCS, RESULTS, ROOT
from faultfloor.report.exhibit import Table
from manual import accuracy, headlines
from manual.pages import FOOTNOTE, filled

from support import faultfloor, redraw, refused

pytestmark = pytest.mark.filterwarnings("ignore::faultfloor.results.StaleResultWarning")

PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
CELLS = pd.DataFrame({"CPU": ["a", "a", "b"], "Linux": ["3", "6", "6"], "Mean, held": [1, 2, 3000]})


def test_redraw_gives_the_manuals_tables_figures_and_numbers(tmp_path):
    # This user's own kernels of 2014 would make the results of other builds look stale.
    fonts = matplotlib.get_cachedir()
    done = redraw("--out", tmp_path, HOME=str(tmp_path / "home"), MPLCONFIGDIR=fonts)
    assert done.returncode == 0 and "differ from the manual's: none" in done.stdout, done
    text = "".join(page.read_text() for page in PAGES)
    figures = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert set(re.findall(r"figures/([\w-]+)\.png", text)) == figures
    assert {path.stem for path in DOCS.glob("figures/*.png")} == figures
    tables = {path.stem for path in tmp_path.glob("tables/*.tex")}
    assert set(re.findall(r"<!-- (?:table|value): ([\w-]+)", text)) == tables
    assert not any(b"/Type3" in path.read_bytes() for path in tmp_path.glob("figures/*.pdf"))


def refilled(folder, cell, old="?", stale=False):
    (folder / "page.md").write_text(f"It is <!-- value: t[{cell}] -->{old}")
    return filled(folder / "page.md", {"t": Table(CELLS, "qemu", stale)}).partition(" -->")[2]


def test_a_number_in_a_sentence_follows_its_table_and_shows_when_it_is_stale(tmp_path):
    assert refilled(tmp_path, "a, 6, Mean, held", "7<!-- end -->.\n") == "2<!-- end -->.\n"
    stale = refilled(tmp_path, "b, Mean, held", "7<!-- end -->.\n", stale=True)
    assert stale == "3,000†<!-- end -->.\n" + FOOTNOTE
    assert refilled(tmp_path, "b, Mean, held", stale, stale=True) == stale
    assert refilled(tmp_path, "b, Mean, held", stale) == "3,000<!-- end -->.\n"


@pytest.mark.parametrize(
    ("cell", "cause"), [("a, Mean, held", "several cells"), ("b, Mean", "b, Mean, held")]
)
def test_a_mark_that_names_no_single_cell_is_refused(tmp_path, cell, cause):
    with pytest.raises(api.BadInputError, match=cause):
        refilled(tmp_path, cell, "<!-- end -->")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_mark_is_whole_and_inside_its_line(page):
    """Markdown ends a paragraph at a line that starts with a comment."""
    text = page.read_text()
    assert not re.findall(r"(?m)^ *(?:[-*] |\d+\. )?<!-- (?:value|reread).*", text)
    assert text.count("<!-- value") == len(re.findall(r"<!-- value: .*?<!-- end -->", text))


def anchors_of(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"(?m)^#+ (.*)", text)
    slugs = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
    return slugs | set(re.findall(r'<a id="([\w-]+)">', text))


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken, listed = [], set()
    for source in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("notebooks/*.ipynb")]:
        for link in re.findall(r"\]\((?!https?:)([\w./#-]+)\)", source.read_text()):
            path, _, anchor = link.partition("#")
            target = (source.parent / path).resolve() if path else source
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{source.name}: {link}")
            listed |= {target} if source == PAGES[0] else set()
    assert broken == []
    assert {page.resolve() for page in PAGES[1:]} <= listed


def test_the_headlines_are_those_of_the_stored_files():
    shown = headlines.exhibits(RESULTS, "acm")
    floors = pd.read_csv(RESULTS / "floors.csv").query("machine == 'haswell'").set_index("design")
    floors = floors["entry_cycles"] + floors["return_cycles"]
    facts = shown["floor-of"].cells.set_index("What")["Value"]
    singles = floors[[name for name in floors.index if "+" not in name and name != "ideal"]]
    assert facts["best design"] == singles.idxmin()
    assert facts["fred"].startswith(f"{floors['fred']:,.0f} (")
    skipped = shown["fault-time-line"].data.set_index("design").filter(like="skipped.")
    assert not skipped.loc["baseline"].any()
    assert list(skipped.columns[skipped.loc["fast-iret"] > 0.9]) == [
        "skipped.return.segment",
        "skipped.return.serialize",
    ]
    loops = pd.read_csv(RESULTS / "hardware.csv")
    loops = loops.query("machine == 'haswell' and engine == 'gem5' and basis != 'fitted'")
    errors = accuracy.exhibits(RESULTS, "acm")["accuracy"].cells.set_index("What")["Error"]
    mean = 100 * (loops["simulated"] / loops["hardware"] - 1).abs().mean()
    assert errors.filter(like="Haswell, gem5").item().startswith(f"{mean:.0f}% on average")


# `list --markdown` writes the page of parameters.
@pytest.mark.parametrize("page", [page for page in PAGES if page.stem != "parameters"])
def test_no_table_of_measurements_is_written_by_hand(page):
    rest = re.sub(r"<!-- table: .*?<!-- end -->", "", page.read_text(), flags=re.DOTALL)
    if page.name == "findings.md":
        assert "| --- |" not in rest
    elif page.name not in ("README.md", "accuracy.md"):
        assert set(re.findall(r"<!-- (?:table|value): ([\w-]+)", page.read_text())) <= {
            "mechanisms"
        }
    assert not re.findall(r"(?:\| [+-]?\d[\d,.]*%? ){2,}\|", rest)


@pytest.mark.full
def test_redraw_simulates_a_result_anew_and_finds_the_stored_figures(tmp_path):
    assert redraw("--simulate", "delivery", "--out", tmp_path).returncode == 0
    assert list(tmp_path.glob("runs/delivery/points/*/result.json"))
    new, stored = (api.load_sweep(each / "delivery") for each in (tmp_path / "results", RESULTS))
    assert list(new["roi.cycles"]) == approx(list(stored["roi.cycles"]), rel=0.02)


def test_redraw_refuses_an_unknown_result_before_it_simulates_any(tmp_path):
    refused(redraw("--simulate", "delivery", "flor", "--out", tmp_path), "floor")


@pytest.mark.parametrize("probe", ["entry", "return", "lret_same_level", "far_jump"])
def test_the_machine_fitted_to_a_real_host_meets_the_probes_that_it_was_fitted_to(probe):
    fitted = pd.read_csv(RESULTS / "probes.csv").query("use == 'fitted'").set_index("probe")
    assert fitted["qemu"][probe] == approx(fitted["measured"][probe], rel=0.04)


def test_the_shipped_study_screens_many_points_and_confirms_some():
    table = api.load_sweep(RESULTS / "design-space")
    assert set(table["status"]) == {"done"}
    assert (table["role"] == "screen").sum() >= 10_000
    confirmed = table[table["role"].isin(["front", "random"])]
    assert confirmed["run"].nunique() >= 40 and confirmed["role"].nunique() == 2
    assert set(confirmed["maker"]) == {"gem5"}


@pytest.mark.full
@pytest.mark.parametrize("name", sorted(f.parent.name for f in RESULTS.glob("*/results.csv.gz")))
def test_plot_draws_a_stored_study(tmp_path, name):
    done = faultfloor("plot", RESULTS / name, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "workloads.tex").exists() and (tmp_path / "speedups.pdf").exists()


def test_the_example_of_the_api_runs(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), flags=re.DOTALL)
    (tmp_path / "results").symlink_to(RESULTS)
    subprocess.run(
        [sys.executable, "-Werror", "-Wignore::UserWarning", "-c", code], cwd=tmp_path, check=True
    )
    assert (tmp_path / "paper/speedups.pdf").exists()
    assert "With return.segment.cycles=0" in (tmp_path / "paper/means.tex").read_text()
