"""Write the report directory for `optbench report`."""

import contextlib
import dataclasses
import operator
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from optbench.analysis.comparison import Comparison
from optbench.analysis.ranking import Measure, Ranking, RankingRow, rank_algorithms
from optbench.digests import hash_text
from optbench.errors import InputError
from optbench.execution.pool import WorkerFailure, run_in_workers
from optbench.output_paths import resolve_output_path
from optbench.reports.cocopp_figures import CompleteOutputTask, EcdfTask
from optbench.reports.figures import FigureTask, create_figure_tasks
from optbench.reports.page import Figure, PageContents, render_page
from optbench.reports.paper import write_error_files
from optbench.reports.series import build_series, flatten_series
from optbench.reports.styles import assign_styles
from optbench.results.coco_logs import write_logs
from optbench.results.file_names import make_file_names
from optbench.results.output_directory import check_overwritable, publish_files, write_csv
from optbench.results.results import Results
from optbench.results.storage import read_record
from optbench.summaries.error_table import create_error_table_task
from optbench.summaries.markdown import escape_markdown, format_markdown_table
from optbench.summaries.summary import (
    build_ranking_table,
    build_values_table,
    format_best_values,
    format_legend,
    format_summary,
)
from optbench.summaries.warnings import list_warnings

_SIGNIFICANCE_COLUMNS = [
    *("better", "worse", "difference", "corrected_p"),
    *("final_difference", "final_p", "score_difference", "score_p"),
]


def get_default_report_directory(comparison: Comparison, by: Measure) -> Path:
    """Return a directory that is specific to the sources, budget, axis and measure, so that reports do not collide."""
    sources = comparison.sources
    is_time = comparison.axis.is_time
    suffix = ""
    if comparison.requested_budget:
        suffix = f"-{'seconds' if is_time else 'budget'}-{comparison.requested_budget:.15g}"
    elif is_time != any(source.seconds for source in sources):
        suffix = "-by-time" if is_time else "-by-evaluations"
    if by == "score":
        suffix += "-by-score"
    if len(sources) == 1 and isinstance(sources[0], Results):
        return resolve_output_path(Path(os.path.relpath(sources[0].directory)), f"report{suffix}")
    paths = [os.path.relpath(source.directory) for source in sources]
    words = re.findall(r"[A-Za-z0-9]+", " vs ".join(source.directory.name for source in sources))
    return Path("results", f"comparison-{'-'.join(words)[:60]}-{hash_text(repr(paths))[:6]}{suffix}")


def write_report(
    comparison: Comparison, output_directory: Path, full: bool, by: Measure, versus: str | None = None
) -> Ranking:
    """Write the page and its data files, and return the ranking.

    Args:
        comparison: The results to report.
        output_directory: The directory to write. A previous report in it is replaced.
        full: Whether to add cocopp's complete output.
        by: The measure to rank by.
        versus: The label that the table of errors tests against. If None, the first of the ranking.

    Raises:
        InputError: If `full` is set for a suite that is not COCO's, or `versus` is not a label.
    """
    if full and not comparison.metadata.is_cocos:
        raise InputError(f"--full requires a COCO suite, but the suite is {comparison.metadata.name}. Omit --full.")
    check_overwritable(output_directory, "report", ["index.html", "cocopp"] if full else ["index.html"])
    ranking = rank_algorithms(comparison, by)
    series = build_series(ranking)
    error_table_task = create_error_table_task(ranking, versus)
    figure_tasks, omitted_figure_count = create_figure_tasks(comparison)
    dimensions = [] if comparison.axis.is_time else sorted({trial.dimension for trial in comparison.cases})
    ecdf_tasks = [create_ecdf_task(comparison, dimension) for dimension in dimensions]

    with (
        publish_files(output_directory, "report") as staging_directory,
        tempfile.TemporaryDirectory() as temp_directory,
    ):
        # The error table is a task too, so that importing scipy.stats overlaps with drawing.
        tasks: list[Callable[[], Any]] = [*ecdf_tasks, error_table_task, *figure_tasks]
        if full:  # The slowest task starts first.
            log_directories = _write_complete_logs(comparison, Path(temp_directory))
            _, *results = run_report_tasks([CompleteOutputTask(log_directories, staging_directory / "cocopp"), *tasks])
        else:
            results = run_report_tasks(tasks)
        error_table, *figure_results = results[len(ecdf_tasks) :]

        cocopp_figures = _write_ecdfs(dict(zip(dimensions, results, strict=False)), staging_directory)
        solution_figures = _write_figure_data(list(zip(figure_tasks, figure_results, strict=True)), staging_directory)
        _write_ranking(ranking, staging_directory)
        write_error_files(error_table, staging_directory)
        # The page embeds the ECDF figures and the series separately, so they are not among these files.
        paths = [path for path in sorted(staging_directory.glob("*.*")) if "ecdf-" not in path.name]
        contents = PageContents(
            series=series,
            error_table=error_table,
            cocopp_figures=cocopp_figures,
            solution_figures=solution_figures,
            omitted_figure_count=omitted_figure_count,
            files={path.name: path.read_text("utf-8") for path in paths},
            has_cocopp_output=full,
        )
        for name, entries in series.items():
            if entries:
                write_csv(staging_directory / f"{name}.csv", list(entries[0]), flatten_series(entries))
        (staging_directory / "summary.md").write_text(_format_markdown_summary(ranking), encoding="utf-8")
        (staging_directory / "index.html").write_text(render_page(ranking, contents), "utf-8")
    return ranking


def run_report_tasks(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Return the results of `tasks` in order. They run in worker processes, since cocopp has global state."""
    results = {}
    for task, result in run_in_workers(operator.call, tasks, os.process_cpu_count() or 1):
        if isinstance(result, WorkerFailure):
            raise ChildProcessError(f"computing a figure or table failed: {result.reason}")
        results[id(task)] = result
    return [results[id(task)] for task in tasks]


def create_ecdf_task(comparison: Comparison, dimension: int, problem: str | None = None) -> EcdfTask:
    """Return the task that draws cocopp's ECDF in `dimension`, for `problem` or, if that is None, all problems."""
    cases = comparison.cases
    indexes = [
        index for index, case in enumerate(cases) if case.dimension == dimension and problem in (None, case.problem)
    ]
    problem_names = ", ".join(dict.fromkeys(cases[index].problem for index in indexes))
    return EcdfTask(
        metadata=comparison.metadata,
        targets=comparison.targets,
        has_quantile_targets=comparison.has_quantile_targets,
        trials=comparison.select_trials(indexes),
        title=None if comparison.metadata.is_cocos else problem_names,
        styles=assign_styles(comparison),
    )


def _write_ecdfs(results: dict[int, tuple[str, dict[str, Any]]], output_directory: Path) -> list[Figure]:
    """Write the results of the ECDF tasks, which are keyed by dimension, and return their figures."""
    figures = []
    rows = []
    for dimension, (svg, curves) in results.items():
        resolve_output_path(output_directory, f"ecdf-{dimension}d.svg").write_text(svg, encoding="utf-8")
        figures.append(Figure(f"Runtime distribution in dimension {dimension}", "", svg))
        rows += [(label, dimension, *point) for label, points in curves.items() for point in points]
    if results:
        columns = ["algorithm", "dimension", "evaluations_per_dimension", "share"]
        write_csv(output_directory / "cocopp-ecdf.csv", columns, rows)
    return figures


def _write_figure_data(results: list[tuple[FigureTask, tuple[str, list[Any]]]], output_directory: Path) -> list[Figure]:
    """Write the points of the figures' curves to pictures.csv, and return the figures."""
    if rows := [(task.caption, *point) for task, (_, points) in results for point in points]:
        write_csv(output_directory / "pictures.csv", ["picture", "curve", "x", "y"], rows)
    return [Figure(task.caption, task.description, svg) for task, (svg, _) in results]


def _format_markdown_summary(ranking: Ranking) -> str:
    tables = [table for table in (build_ranking_table(ranking), build_values_table(ranking)) if table]
    best_lines = [f"Best on {problem}: {text}." for problem, text in format_best_values(ranking.comparison).items()]
    footer = map(escape_markdown, [*best_lines, *list_warnings(ranking.comparison), format_legend(ranking)])
    return "\n\n".join([escape_markdown(format_summary(ranking)), *map(format_markdown_table, tables), *footer]) + "\n"


def _write_complete_logs(comparison: Comparison, root: Path) -> list[Path]:
    """Write each algorithm's untruncated COCO logs under `root`, using stored logs if any. Return the directories."""
    names = make_file_names(comparison.trials)
    if any(label != name for label, name in names.items()):
        # cocopp truncates long names, so a prefix makes them unique.
        for number, (label, style) in enumerate(assign_styles(comparison).items(), 1):
            names[label] = f"{number:02}-{re.sub(r'[^A-Za-z0-9.]+', '-', style.name).strip('-.')}"
    for label in comparison.trials:
        source, original_label, _ = comparison.origins[label]
        trials = source.group_by_algorithm()[original_label]
        with read_record(source.directory) if isinstance(source, Results) else contextlib.nullcontext() as storage:
            write_logs(root / names[label], comparison.metadata, trials, storage)
    return [root / name for name in names.values()]


def _write_ranking(ranking: Ranking, output_directory: Path) -> None:
    """Write ranking.csv and significance.csv."""
    columns = [field.name for field in dataclasses.fields(RankingRow)]
    write_csv(output_directory / "ranking.csv", columns, map(dataclasses.astuple, ranking.rows))
    rows = []
    for better, worse in ranking.tests[ranking.measure].p_values:
        fields: dict[Measure, list[float | None]] = {}
        for measure, tests in ranking.tests.items():
            difference = getattr(ranking.rows[better], measure) - getattr(ranking.rows[worse], measure)
            fields[measure] = [difference, tests.p_values.get((better, worse), tests.p_values.get((worse, better)))]
        labels = [ranking.rows[better].algorithm, ranking.rows[worse].algorithm]
        rows.append([*labels, *fields[ranking.measure], *fields["final"], *fields["score"]])
    write_csv(output_directory / "significance.csv", _SIGNIFICANCE_COLUMNS, rows)
