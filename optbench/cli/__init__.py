"""The command-line interface. Each command imports its dependencies when it runs, to keep `--help` fast."""

import atexit
import gc
import io
import sqlite3
import sys
from typing import Any

import click

from optbench.cli import report_commands, run_commands
from optbench.cli.examples import copy_example, find_examples
from optbench.cli.options import complete_name
from optbench.cli.terminal import print_stderr, print_text
from optbench.errors import InputError

_EXIT_FAILURE = 1
_EXIT_INVALID_INPUT = 2
_EXIT_INTERRUPTED = 130


class _CommandGroup(click.Group):
    """A command group that converts expected exceptions to a message and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            print_stderr(f"Error: {error}")
            ctx.exit(_EXIT_INVALID_INPUT)
        except BrokenPipeError:
            raise  # click exits without a message
        except (OSError, sqlite3.OperationalError) as error:
            print_stderr(f"Error: {error}")
            ctx.exit(_EXIT_FAILURE)
        except KeyboardInterrupt:
            resume_hint = " Finished trials are kept: run the same command, without --fresh, to resume."
            print_stderr("\nInterrupted." + (resume_hint if ctx.invoked_subcommand in ("run", "tune") else ""))
            ctx.exit(_EXIT_INTERRUPTED)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="optbench")
def main() -> None:
    """Benchmark bio-inspired optimisers, with COCO logs and ECDF reports.

    Exit codes: 0 success, 1 failed trial or regression, 2 invalid input or cannot compare, 130 interrupted.
    """
    # numba's modules create many objects. At the default threshold, traversing them takes 25% of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for labels that the terminal's encoding lacks


def _complete_example(ctx: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    """Return the example names that start with `prefix`, for shell completion."""
    return [name for name in find_examples() if name.startswith(prefix)]


@main.command(epilog=f"NAME is one of: {', '.join(find_examples())}.")
@click.argument("name", default="quickstart", shell_complete=_complete_example)
def init(name: str) -> None:
    """Copy the example NAME.yaml (default: quickstart) to the working directory."""
    files = copy_example(name)
    print_text(f"Wrote {' and '.join(map(str, files))}. Next: optbench run {files[0]}")


@main.command("list")
@click.argument("name", required=False, shell_complete=complete_name)
def list_entries(name: str | None) -> None:
    """List the algorithms and suites, or the parameters of NAME."""
    from optbench.cli import catalogue

    if name:
        catalogue.print_entry(name)
    else:
        catalogue.print_catalogue()


for command in (
    run_commands.run,
    run_commands.merge,
    run_commands.check,
    run_commands.tune,
    run_commands.compile_algorithms,
):
    main.add_command(command)
for command in (report_commands.report, report_commands.export, report_commands.show):
    main.add_command(command)
