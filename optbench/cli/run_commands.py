"""The commands that compute trials: `run`, `merge`, `check`, `tune` and `compile`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from optbench.cli.examples import find_examples
from optbench.cli.options import PATH, jobs_option
from optbench.cli.terminal import print_text
from optbench.errors import InputError

if TYPE_CHECKING:
    from optbench.results.results import TrialResult


def _parse_shard(text: str) -> tuple[int, int]:
    """Parse `K/N` into the one-based shard number and the shard count."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"must be K/N with K from 1 to N, such as 2/8, but got {text}.")
    return int(match[1]), int(match[2])


def _exit_if_failed(trials: list[TrialResult]) -> None:
    """Exit with code 1 if any of `trials` failed."""
    if any(trial.status == "failed" for trial in trials):
        raise SystemExit(1)


@click.command()
@click.argument("config", type=PATH)
@click.option("--out", type=PATH, metavar="DIR", help="Output directory. [default: results/<CONFIG's name>]")
@jobs_option
@click.option("--dry-run", is_flag=True, help="Validate the config and print the plan.")
@click.option("--fresh", is_flag=True, help="Recompute trials that are already stored.")
@click.option("--retry-failed", is_flag=True, help="Evaluate again the designs at which your objective failed.")
@click.option(
    "--shard",
    type=_parse_shard,
    metavar="K/N",
    help="Run only the Kth of N shards, into results/<name>-K-of-N. See merge.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, such as tcp://10.0.0.1:8786.")
def run(
    config: Path,
    out: Path | None,
    jobs: int | None,
    dry_run: bool,
    fresh: bool,
    retry_failed: bool,
    shard: tuple[int, int] | None,
    scheduler: str | None,
) -> None:
    """Run the experiment in CONFIG, or resume it."""
    from optbench.cli import display
    from optbench.cli.progress import ProgressBar
    from optbench.config.document import read_document
    from optbench.config.experiment import parse_config
    from optbench.execution.runner import RunOptions, preview_run, run_experiment

    experiment = parse_config(read_document(config))
    options = RunOptions(jobs, fresh, shard or (1, 1), scheduler, retry_failed)
    output_directory = out or Path("results", f"{config.stem}-{shard[0]}-of-{shard[1]}" if shard else config.stem)
    display.print_input_summaries(experiment)
    if dry_run:
        display.print_plan(experiment, preview_run(experiment, output_directory, options), output_directory)
        return
    with ProgressBar() as progress:
        results = run_experiment(experiment, output_directory, options, progress)
    display.print_results(results, output_directory)
    display.print_failures(results.trials)
    _exit_if_failed(results.trials)


@click.command()
@click.argument("shards", metavar="DIR...", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Output directory of the merged results.")
def merge(shards: tuple[Path, ...], out: Path) -> None:
    """Merge the shards of one experiment."""
    from optbench.cli import display
    from optbench.results.merge import merge_shards

    results, missing_trials = merge_shards(shards, out)
    display.print_results(results, out)
    display.print_missing_trials(missing_trials)
    display.print_failures(results.trials)
    _exit_if_failed(results.trials)
    if missing_trials:
        raise SystemExit(1)


@click.command()
@click.argument("config", type=PATH, required=False, metavar="CONFIG")
@click.option("--baseline", type=PATH, metavar="FILE", required=True, help="Baseline file to compare with.")
@click.option(
    "--update",
    is_flag=False,
    flag_value="",
    metavar="[LABEL]",
    help="Write the baseline, or one algorithm's part of it, and show what that changes.",
)
@click.option("--junit", type=PATH, metavar="FILE", help="Also write the results as JUnit XML.")
@click.option("--markdown", type=PATH, metavar="FILE", help="Also write them as a pull request comment.")
@jobs_option
def check(
    config: Path | None, baseline: Path, update: str | None, junit: Path | None, markdown: Path | None, jobs: int | None
) -> None:
    """Run CONFIG, and fail if an algorithm's final value or speed regressed."""
    from optbench.cli import display
    from optbench.cli.progress import ProgressBar
    from optbench.config.document import read_document
    from optbench.config.experiment import parse_config
    from optbench.execution.runner import RunOptions
    from optbench.regression import summary
    from optbench.regression.check import RegressionCheck

    if config is None:
        if not update:
            raise click.UsageError("Missing argument 'CONFIG'.")
        # In `check --update config.yaml`, click parses the config as the optional value of --update.
        config = Path(update)
        update = ""
    try:
        with ProgressBar() as progress:
            regression_check = RegressionCheck(parse_config(read_document(config)), RunOptions(jobs), progress)
            check_results = (
                regression_check.compare_with_baseline(baseline)
                if update is None
                else regression_check.update_baseline(baseline, update or None)
            )
    except InputError as error:
        summary.write_error(error, junit, markdown)
        raise
    for algorithm_result in check_results.algorithms:
        print_text(summary.format_result(algorithm_result, check_results.is_update))
    for warning in check_results.messages:
        print_text(warning)
    if junit:
        summary.write_junit(check_results, junit)
    if markdown:
        summary.write_markdown(check_results, markdown)
    display.print_failures(check_results.unsuccessful_trials)
    if check_results.exit_code:
        raise SystemExit(check_results.exit_code)


@click.command()
@click.argument("config", type=PATH)
@click.option("--runs", type=int, default=1000, metavar="N", help="Trials for each algorithm's search. [default: 1000]")
@click.option("--out", type=PATH, metavar="DIR", help="Output directory. [default: results/<CONFIG's name>-tuning]")
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster.")
def tune(config: Path, runs: int, out: Path | None, jobs: int | None, scheduler: str | None) -> None:
    """Tune each algorithm's parameters within its `tune` ranges, or resume tuning."""
    from optbench.cli import display
    from optbench.cli.progress import TuningProgress
    from optbench.config.document import read_document
    from optbench.execution.runner import RunOptions
    from optbench.tuning.tune import tune_algorithms

    output_directory = out or Path("results", f"{config.stem}-tuning")
    tuning = tune_algorithms(
        read_document(config), runs, output_directory, RunOptions(jobs, scheduler=scheduler), TuningProgress()
    )
    display.print_tuning(tuning)
    display.print_failures(tuning.results.trials)
    _exit_if_failed(tuning.results.trials)


@click.command("compile")
@click.argument("configs", metavar="[CONFIG]...", type=PATH, nargs=-1)
@jobs_option
def compile_algorithms(configs: tuple[Path, ...], jobs: int | None) -> None:
    """Precompile the algorithms of each CONFIG (default: all), for a container image or a CI cache."""
    from optbench.compiled.cache import get_cache_directory
    from optbench.config.document import read_document
    from optbench.config.experiment import parse_config
    from optbench.execution.local import compile_trials
    from optbench.execution.plan import plan_trials

    cache_directory = get_cache_directory()
    if not cache_directory:
        raise InputError("the cache directory is not writable. On Linux, set XDG_CACHE_HOME to a writable directory.")
    experiments = [parse_config(read_document(config)) for config in configs or find_examples().values()]
    compile_trials([trial for experiment in experiments for trial in plan_trials(experiment, range(1, 2))], jobs)
    print_text(f"The compiled code is in {cache_directory}.")
