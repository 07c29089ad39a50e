"""Terminal output of plans, rankings and failures."""

import shlex
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from optbench.analysis.comparison import compare_sources
from optbench.analysis.ranking import Ranking, rank_algorithms
from optbench.analysis.statistics import group_indexes
from optbench.cli.terminal import print_stderr, print_table, print_text
from optbench.formatting import format_count, format_list
from optbench.results.results import Results, TrialResult
from optbench.summaries import summary
from optbench.summaries.warnings import list_warnings

if TYPE_CHECKING:
    from optbench.config.experiment import Config
    from optbench.execution.invalidation import Selection
    from optbench.tuning.tune import Tuning

_MAX_LISTED_ITEMS = 50


def print_plan(config: Config, selection: Selection, output_directory: Path) -> None:
    """Print the number of planned and pending trials of each algorithm, for `run --dry-run`."""
    planned_counts = Counter(trial.entry.label for trial in selection.trials)
    pending_counts = Counter(trial.entry.label for trial in selection.pending)
    headings = ["algorithm", "use", "trials", "to run"]
    columns = [planned_counts, pending_counts]
    if config.settings.budget or config.settings.evaluations:
        max_evaluations = Counter[str]()
        for trial in selection.pending:
            max_evaluations[trial.entry.label] += trial.limit
        headings.append("evaluations, at most")
        columns.append(max_evaluations)
    rows = [[entry.label, entry.use, *(f"{column[entry.label]:,}" for column in columns)] for entry in config.entries]
    print_table(headings, rows, left_aligned={0, 1})

    if seconds := config.settings.seconds:
        print_text(f"\nAt {seconds:g} s each, that is at most {seconds * len(selection.pending):,.0f} s of one core.")
    problem_count = format_count(len(config.problems), f"{config.suite_name} problem")
    print_text(f"\n{problem_count}. Results would go to {output_directory}.")
    if selection.reasons:
        print_text(f"Not reused, because {format_list(selection.reasons)}.")


def print_ranking(ranking: Ranking) -> None:
    """Print the ranking table, its summary and warnings, and the best value of each problem."""
    print_table(*summary.build_ranking_table(ranking))
    print_text("\n".join(["", summary.format_summary(ranking), *list_warnings(ranking.comparison)]))
    print_stderr(summary.format_legend(ranking))
    if value_table := summary.build_values_table(ranking):
        print_text()
        print_table(*value_table)
    for problem_name, text in list(summary.format_best_values(ranking.comparison).items())[:_MAX_LISTED_ITEMS]:
        print_text(f"Best on {problem_name}: {text}.")


def print_results(results: Results, output_directory: Path) -> None:
    """Print the ranking and the output paths or, if trials are missing, how to merge the shards."""
    if results.missing_count:
        total = format_count(len(results.trials) + results.missing_count, "trial")
        print_text(
            f"{output_directory} contains {len(results.trials):,} of the experiment's {total}. "
            "Merge all shards with: optbench merge DIR... --out DIR"
        )
        return
    print_ranking(rank_algorithms(compare_sources([results])))
    if results.metadata.has_own_units:
        print_stderr(f"Solutions are in {output_directory / (results.metadata.solutions or 'solutions.jsonl')}.")
    page = output_directory / "report" / "index.html"
    if page.exists() and page.stat().st_mtime_ns < (output_directory / "trials.csv").stat().st_mtime_ns:
        print_stderr(f"\n{page.parent} still shows earlier results.")
    print_stderr(f"\nResults are in {output_directory}. Next: optbench report {shlex.quote(str(output_directory))}")


def print_tuning(tuning: Tuning) -> None:
    """Print the ranking on the test set and the tuned parameters of each algorithm."""
    print_text(f"On {tuning.test_description}:\n")
    print_ranking(rank_algorithms(compare_sources([tuning.results])))
    print_text()
    for label, parameters in tuning.settings.items():
        assignments = ", ".join(f"{name}: {value}" for name, value in parameters.items())
        print_text(f"{label} tuned is {{{assignments}}}." if parameters else f"No setting beat {label}'s default.")
    print_stderr(f"\nThe config with these values is {tuning.config}.")


def print_missing_trials(trial_names: list[str]) -> None:
    """Print the first `_MAX_LISTED_ITEMS` of `trial_names`, and the number of the others."""
    if not trial_names:
        return
    lines = [f"\nMissing {format_count(len(trial_names), 'trial')}:", *trial_names[:_MAX_LISTED_ITEMS]]
    if len(trial_names) > _MAX_LISTED_ITEMS:
        lines.append(f"and {len(trial_names) - _MAX_LISTED_ITEMS:,} more")
    print_stderr("\n  ".join(lines))


def print_failures(trials: list[TrialResult]) -> None:
    """Print the timeouts, failed evaluations and failed trials of each algorithm, with the first message."""
    for label, indices in group_indexes([trial.algorithm for trial in trials]).items():
        label_trials = [trials[index] for index in indices]
        if timeout_count := sum(trial.status == "timeout" for trial in label_trials):
            print_stderr(f"\n{label}: {format_count(timeout_count, 'trial')} timed out.")
        if warned_trials := [trial for trial in label_trials if trial.status == "ok" and trial.message]:
            trial_count = format_count(len(warned_trials), "trial")
            print_stderr(f"\n{label}: some evaluations failed in {trial_count}. In the first:")
            print_stderr(textwrap.indent(warned_trials[0].message.rstrip(), "  "))
        if failed_trials := [trial for trial in label_trials if trial.status == "failed"]:
            first = failed_trials[0]
            problem = f"{first.problem}, dimension {first.dimension}, instance {first.instance}"
            print_stderr(f"\n{label}: {format_count(len(failed_trials), 'trial')} failed. The first, on {problem}:")
            print_stderr(textwrap.indent(first.message.rstrip(), "  "))


def print_input_summaries(config: Config) -> None:
    """Print how the file of each instance was parsed."""
    from optbench.problems.instance_suite import InstanceProblem

    for problem in config.problems:
        if isinstance(problem, InstanceProblem) and problem.reading:
            print_text(f"Read {problem.name}: {problem.reading}.")
