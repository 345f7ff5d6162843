"""`redraw`."""

import os
import shutil
from pathlib import Path

from faultfloor.cli import options
from faultfloor.cli.options import Arguments, Commands
from faultfloor.errors import BadInputError, unknown
from faultfloor.paths import DOCS, RESULTS
from faultfloor.storage import check_folder, write_atomically


def register(commands: Commands) -> None:
    parser = options.add_command(commands, redraw, "redraw")
    parser.add_argument(
        "--simulate",
        nargs="*",
        metavar="NAME",
        help="first make these results anew; without a name, all of them, which takes hours",
    )
    parser.add_argument(
        "--update", action="store_true", help="also replace the checkout's results/ and docs/"
    )
    options.add_width(parser, "acm-wide")
    options.add_gem5(parser)
    parser.add_argument("--out", type=Path, default=options.OUT / "redraw", metavar="DIR")


def _simulate(arguments: Arguments) -> Path:
    """Returns the folder of results, in which those that were not named are the stored ones."""
    from faultfloor.artifact.recipes import RECIPES, Bench
    from faultfloor.engines.engine import choose_engine

    names = list(dict.fromkeys(arguments.simulate or RECIPES))
    if strangers := [name for name in names if name not in RECIPES]:
        raise BadInputError(unknown("result", strangers[0], RECIPES))
    if any(RECIPES[name].needs_gem5 for name in names):
        choose_engine("gem5", arguments.gem5)
        os.environ.update({"GEM5": arguments.gem5} if arguments.gem5 else {})
    bench = Bench(
        arguments.out / "runs", RESULTS if arguments.update else arguments.out / "results"
    )
    bench.work.mkdir(parents=True, exist_ok=True)
    if not bench.results.exists():
        shutil.copytree(RESULTS, bench.results)
    minutes = sum(RECIPES[name].minutes for name in names)
    print(f"Simulating {', '.join(names)}: about {minutes} minutes on two cores", flush=True)
    for name in names:
        RECIPES[name].simulate(bench)
    return bench.results


def redraw(arguments: Arguments) -> None:
    """Draw every measured table and figure of the manual, from stored results or new ones."""
    from faultfloor.artifact import checks, findings
    from faultfloor.artifact.exhibit import Exhibits, with_tables
    from faultfloor.report.paper import Chart, inches

    if not DOCS.is_dir():
        raise BadInputError("redraw needs a checkout, which has the manual and its results")
    out = arguments.out
    check_folder(out)
    inches(arguments.width)
    results = RESULTS if arguments.simulate is None else _simulate(arguments)
    exhibits: Exhibits = {}
    for draw in (*checks.DRAWINGS, *findings.DRAWINGS):
        exhibits |= draw(results, arguments.width)
    pages = {page.name: with_tables(page, exhibits) for page in sorted(DOCS.glob("*.md"))}
    for name, exhibit in exhibits.items():
        exhibit.save(out / ("figures" if isinstance(exhibit, Chart) else "tables") / name)
        if arguments.update and isinstance(exhibit, Chart):
            shutil.copyfile(out / "figures" / f"{name}.png", DOCS / "figures" / f"{name}.png")
    changed = [name for name, text in pages.items() if text != (DOCS / name).read_text("utf-8")]
    for name, text in pages.items():
        if "<!-- table: " in text:
            write_atomically(out / name, text)
        if arguments.update and name in changed:
            write_atomically(DOCS / name, text)
    print(f"Drew {len(exhibits)} tables and figures from {results}, into {out}")
    print(f"Pages whose tables differ from the manual's: {', '.join(changed) or 'none'}")
