"""The commands that write pages and exports: `report`, `export` and `show`."""

import re
from pathlib import Path
from typing import Literal

import click

from optbench.cli.options import PATH, complete_name
from optbench.cli.terminal import print_text

_MAX_BUDGET = 1e15


def _parse_budget(text: str) -> int:
    """Parse a number of evaluations per dimension, which may be in scientific notation."""
    budget = float(text)
    if not 1 <= budget <= _MAX_BUDGET or budget % 1:
        raise ValueError(f"must be an integer from 1 to {_MAX_BUDGET:g}, but got {text}.")
    return int(budget)


@click.command()
@click.argument("paths", metavar="[PATH]...", type=PATH, nargs=-1)
@click.option(
    "--out", type=PATH, metavar="DIR", help="Output directory. [default: PATH/report, or one for this comparison]"
)
@click.option("--budget", type=_parse_budget, metavar="B", help="Truncate all trials at B x dimension evaluations.")
@click.option(
    "--seconds", type=click.FloatRange(1e-6, 1e8), metavar="T", help="Compare by time, truncated at T seconds."
)
@click.option(
    "--axis",
    type=click.Choice(["evaluations", "seconds"]),
    help="Unit of the comparison. [default: the unit of the trials' budget]",
)
@click.option(
    "--by",
    type=click.Choice(["final", "score"]),
    default="final",
    help="Rank by final value (the default), or by area under the ECDF.",
)
@click.option("--versus", metavar="LABEL", help="Reference algorithm of the error table's tests. [default: the best]")
@click.option(
    "--archive",
    "archive_entries",
    metavar="NAME",
    multiple=True,
    help="Fetch and add an entry of COCO's public archive.",
)
@click.option("--archive-url", metavar="URL", help="URL of another archive, or of a mirror.")
@click.option("--unfinished", is_flag=True, help="Report an incomplete run instead of the previous results.")
@click.option("--full", is_flag=True, help="Add cocopp's complete output, for a workshop paper. Takes minutes.")
@click.option("--open", "open_browser", is_flag=True, help="Open the report in a browser.")
def report(
    paths: tuple[Path, ...],
    out: Path | None,
    budget: int | None,
    seconds: float | None,
    axis: Literal["evaluations", "seconds"] | None,
    by: Literal["final", "score"],
    versus: str | None,
    archive_entries: tuple[str, ...],
    archive_url: str | None,
    unfinished: bool,
    full: bool,
    open_browser: bool,
) -> None:
    """Compare the results in each PATH, or the latest. A PATH may also be COCO or IOHprofiler logs."""
    from optbench.analysis.budgets import choose_axis
    from optbench.analysis.comparison import compare_sources
    from optbench.analysis.sources import read_source
    from optbench.cli import display
    from optbench.reports.archive import ARCHIVE_URL, fetch_archive_entry
    from optbench.reports.report import get_default_report_directory, write_report
    from optbench.results.results import find_latest_results

    if not paths and not archive_entries:
        paths = (find_latest_results(),)
    sources = [read_source(path, unfinished) for path in paths]
    sources += [read_source(fetch_archive_entry(entry, archive_url or ARCHIVE_URL)) for entry in archive_entries]
    comparison = compare_sources(sources, budget or seconds, choose_axis(axis, budget, seconds))
    out = out or get_default_report_directory(comparison, by)
    display.print_ranking(write_report(comparison, out, full, by, versus))
    print_text(f"\nReport: {out / 'index.html'}")
    if open_browser:
        click.launch((out / "index.html").absolute().as_uri())


@click.command()
@click.argument("path", type=PATH)
@click.option(
    "--ioh", "output_directory", type=PATH, metavar="DIR", required=True, help="Output directory of the logs."
)
def export(path: Path, output_directory: Path) -> None:
    """Write the results in PATH for IOHanalyzer and iohinspector."""
    from optbench.analysis.sources import read_source
    from optbench.results.ioh_logs import write_ioh

    results = read_source(path)
    exported_count = write_ioh(results, output_directory)
    skipped_count = len(results.trials) - exported_count
    suffix = f" The other {skipped_count:,} found no solution." if skipped_count else ""
    print_text(f"Wrote {exported_count:,} trials to {output_directory}.{suffix}")


@click.command()
@click.argument("name", shell_complete=complete_name)
@click.argument("parameters", metavar="[KEY=VALUE]...", nargs=-1)
@click.option(
    "--on",
    "kind",
    type=click.Choice(["box", "pareto", "tours", "spins"]),
    help="Problem kind. [default: the first supported]",
)
@click.option(
    "--evaluations",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Evaluation budget. [default: depends on the algorithm]",
)
@click.option("--seed", type=click.IntRange(0), default=1, metavar="S", help="Random seed. [default: 1]")
@click.option("--out", type=PATH, metavar="DIR", help="Output directory. [default: results/show-NAME]")
@click.option("--open", "open_browser", is_flag=True, help="Open the page in a browser.")
def show(
    name: str,
    parameters: tuple[str, ...],
    kind: str | None,
    evaluations: int | None,
    seed: int,
    out: Path | None,
    open_browser: bool,
) -> None:
    """Write a page that animates the algorithm NAME, or ./file.py:function."""
    from optbench.animation.show import write_animation
    from optbench.config.document import read_assignments

    name_parts = ["show", *re.findall(r"\w+", name)]
    if kind:
        name_parts.append(kind)
    output_directory = out or Path("results", "-".join(name_parts))
    page = write_animation(name, read_assignments(parameters), kind, evaluations, seed, output_directory)
    print_text(str(page))
    if open_browser:
        click.launch(page.absolute().as_uri())
