"""The commands, as Python functions."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from optbench.config.document import Document, read_document
from optbench.config.experiment import parse_config
from optbench.errors import InputError
from optbench.execution.runner import ProgressListener, RunOptions, run_experiment
from optbench.results.results import Results, Source

if TYPE_CHECKING:
    from optbench.tuning.tune import Tuning

PathLike = str | os.PathLike[str]


def run(
    config: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
    retry_failed: bool = False,
) -> Results:
    """Run or resume an experiment, as `optbench run` does.

    Args:
        config: A path, or a dict with the same keys. In a dict, `use` may be a function.
        out: The output directory. The default is results/<the config's name>, or results/experiment for a dict.
        jobs: The number of trials that run in parallel. The default is the number of cores.
        fresh: Whether to recompute the stored trials.
        scheduler: The address of a Dask scheduler on which to run.
        retry_failed: Whether to evaluate again the designs at which a `custom` objective failed.

    Returns:
        The results, as `load` returns them. If trials failed, a RuntimeWarning is issued.

    Raises:
        InputError: If the config or the output directory is invalid.
    """
    document, name = _load_document(config)
    options = _create_options(jobs, fresh, scheduler)._replace(retry_failed=retry_failed)
    results = run_experiment(parse_config(document), Path(out or Path("results", name)), options, ProgressListener())
    if failed := [trial for trial in results.trials if trial.status == "failed"]:
        warnings.warn(f"{len(failed)} trials failed. The first:\n{failed[0].message}", RuntimeWarning, stacklevel=2)
    return results


def load(folder: PathLike, unfinished: bool = False) -> Any:
    """Load stored results.

    Args:
        folder: A run's output directory, or a directory or archive with COCO's or IOHprofiler's logs.
        unfinished: While a later run is incomplete, whether to return its results instead of the previous ones.

    Returns:
        The `Results`, or for logs an object with the same methods.

    Raises:
        InputError: If `folder` contains no results, or they cannot be read.
    """
    from optbench.analysis.sources import read_source

    return read_source(Path(folder), unfinished)


def report(
    paths: PathLike | Source | Sequence[PathLike | Source],
    out: PathLike | None = None,
    *,
    budget: int | None = None,
    seconds: float | None = None,
    axis: str | None = None,
    by: Literal["final", "score"] = "final",
    versus: str | None = None,
    full: bool = False,
) -> Path:
    """Write a report, as `optbench report` does.

    Args:
        paths: One or several results, or paths that `load` accepts.
        out: The output directory. The default is inside the results' directory.
        budget: Truncates the trials at this number of evaluations for each variable.
        seconds: Truncates the trials at this time.
        axis: Whether progress is measured in "evaluations" or "seconds".
        by: The measure that orders the ranking.
        versus: The label against which the paper's tables test the others.
        full: Whether to add cocopp's complete output.

    Returns:
        The path of the page.

    Raises:
        InputError: If the results cannot be read or compared.
    """
    from optbench.analysis.budgets import choose_axis
    from optbench.analysis.comparison import compare_sources
    from optbench.reports.report import get_default_report_directory, write_report

    if by not in ("final", "score"):
        raise InputError(f"by must be 'final' or 'score', not {by!r}.")
    items = [paths] if isinstance(paths, str | os.PathLike | Source) else paths
    sources = [item if isinstance(item, Source) else load(item) for item in items]
    comparison = compare_sources(sources, budget or seconds, choose_axis(axis, budget, seconds))
    output_directory = Path(out) if out else get_default_report_directory(comparison, by)
    write_report(comparison, output_directory, full, by, versus)
    return output_directory / "index.html"


def check(
    config: PathLike | Mapping[str, Any], baseline: PathLike, update: bool = False, jobs: int | None = None
) -> str:
    """Compare the algorithms of a config with a baseline, as `optbench check` does.

    Args:
        config: As for `run`.
        baseline: The path of the baseline file.
        update: Whether to write the baseline instead.
        jobs: As for `run`.

    Returns:
        The text that the command prints.

    Raises:
        AssertionError: If the command would fail.
        InputError: If the config is invalid, or not comparable with the baseline.
    """
    from optbench.regression import summary
    from optbench.regression.check import RegressionCheck

    __tracebackhide__ = True
    gate = RegressionCheck(parse_config(_load_document(config)[0]), _create_options(jobs), ProgressListener())
    findings = gate.update_baseline(Path(baseline), None) if update else gate.compare_with_baseline(Path(baseline))
    lines = [
        *(summary.format_result(finding, findings.is_update) for finding in findings.algorithms),
        *findings.messages,
    ]
    if findings.exit_code:
        raise AssertionError("\n".join([*lines, *(trial.message for trial in findings.unsuccessful_trials[:1])]))
    return "\n".join(lines)


def tune(
    config: PathLike | Mapping[str, Any],
    runs: int = 1000,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Tune the parameters that a config lists under `tune`, as `optbench tune` does.

    Args:
        config: As for `run`.
        runs: The number of trials that the tuning may use.
        out: The output directory. The default is results/<the config's name>-tuning.
        jobs: As for `run`.
        scheduler: As for `run`.

    Returns:
        An object with the best `settings` by label, the `results` on the test problems, and the tuned `config`'s path.

    Raises:
        InputError: If the config is invalid, or has nothing to tune.
    """
    from optbench.tuning import tune as tuner

    document, name = _load_document(config)
    options = _create_options(jobs, scheduler=scheduler)
    return tuner.tune_algorithms(
        document, runs, Path(out or Path("results", f"{name}-tuning")), options, ProgressListener()
    )


def _load_document(config: PathLike | Mapping[str, Any]) -> tuple[Document, str]:
    """Return the document of `config`, and the default name of its output directory."""
    if isinstance(config, Mapping):
        return Document(dict(config)), "experiment"
    return read_document(Path(config)), Path(config).stem


def _create_options(jobs: int | None, fresh: bool = False, scheduler: str | None = None) -> RunOptions:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, or None for all cores, but is {jobs}.")
    return RunOptions(jobs, fresh, scheduler=scheduler)
