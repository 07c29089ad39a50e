"""Options and argument types that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Worker processes. [default: all cores]"
)


def complete_name(ctx: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    """Return the algorithm and suite names that start with `prefix`, for shell completion."""
    from optbench.registry import ALGORITHMS, SUITES

    return [name for name in (*ALGORITHMS, *SUITES) if name.startswith(prefix)]
