"""Format a ranking as sentences and text tables, for the terminal, the report page and summary.md."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from optbench.analysis.comparison import Comparison
from optbench.analysis.ranking import ALPHA, Measure, Ranking, RankingRow
from optbench.formatting import format_count, format_list
from optbench.results.results import Results, TrialResult, find_best_trials
from optbench.summaries.warnings import find_unsuccessful_labels, list_row_warnings

_MAX_PROBLEMS = 50
_MAX_ALGORITHM_COLUMNS = 6
_MAX_VARIABLES = 20
_MAX_LEAD_INTERVALS = 3


class TextTable(NamedTuple):
    """A table of formatted fields."""

    headings: list[str]
    rows: list[list[str]]
    text_columns: set[int]
    """The indexes of the columns that are not numeric."""


def format_legend(ranking: Ranking) -> str:
    """Return the explanation of the ranking table's columns."""
    references = ranking.comparison.references.values()
    definitions = []
    if any(reference.is_known for reference in references):
        definitions.append("the fraction of targets reached")
    if not all(reference.is_known for reference in references):
        definitions.append("without a best known value, the fraction of trials that end worse")
    axis = "time" if ranking.comparison.axis.is_time else "evaluations"
    return (
        f"final: quality at the end of the budget ({'; '.join(definitions)})."
        f" score: anytime performance (the area under the ECDF, over {axis})."
        " ±: 95% confidence. beats: the ranks that are significantly worse in that measure"
        f" (paired tests, Holm-corrected, {ALPHA:.0%})."
    )


def format_summary(ranking: Ranking) -> str:
    """Return a paragraph that names the best algorithms and states whether the differences are significant."""
    comparison = ranking.comparison
    if not any(row.found for row in ranking.rows):
        return f"No trial found a {'feasible ' if comparison.metadata.is_constrained else ''}solution."
    if len(ranking.rows) == 1:
        return _describe_single_algorithm(comparison, ranking.rows[0])
    sentences = [_describe_best_final_score(ranking), _describe_best_anytime_score(ranking)]
    if ranking.measure == "score":
        sentences.reverse()
    if ranking.independent_trial_count < ranking.min_trial_count:
        sentences.append(_describe_missing_trials(ranking))
    if ranking.early_leaders:
        intervals = [
            f"{lead.algorithm} leads {f'from {lead.start:,g} ' if lead.start else ''}until {lead.end:,.10g}"
            for lead in ranking.early_leaders[-_MAX_LEAD_INTERVALS:]
        ]
        sentences.append(f"The leader depends on the budget: {format_list(intervals)} {comparison.axis.unit}.")
    if labels := find_unsuccessful_labels(comparison):
        sentences.append(f"Trials that timed out or failed count against {format_list(labels)}.")
    return " ".join([*sentences, *_describe_sweeps(ranking)])


def _describe_missing_trials(ranking: Ranking) -> str:
    count = ranking.independent_trial_count
    if count == len(ranking.comparison.cases):
        return f"{count} of each are too few to test that: raise `repeats` to get {ranking.min_trial_count} trials."
    return (
        f"Identical repeats count once, which leaves {format_count(count, 'observation')}, too few to test that:"
        f" add problems or instances to get {ranking.min_trial_count}."
    )


def _describe_single_algorithm(comparison: Comparison, row: RankingRow) -> str:
    if row.solvable:
        return f"{row.algorithm} solves {row.solved:,} of {row.solvable:,} trials."
    if len(comparison.references) > 1:
        return f"There is nothing to compare {row.algorithm} with."
    return f"{row.algorithm} ends at a median of {_format_median_value(comparison, comparison.cases)}."


def _describe_best_final_score(ranking: Ranking) -> str:
    best = ranking.rows[ranking.tests["final"].best_index]
    tied = [row.algorithm for row in ranking.rows if row.final == best.final]
    if len(tied) > 1:
        return f"{format_list(tied)} end equally well."
    return f"{best.algorithm} ends best{_describe_significance(ranking, 'final')}."


def _describe_best_anytime_score(ranking: Ranking) -> str:
    best = ranking.rows[ranking.tests["score"].best_index]
    if not best.score:
        return "No algorithm reached a target."
    tied = [row.algorithm for row in ranking.rows if row.score == best.score]
    if len(tied) > 1:
        return f"{format_list(tied)} tie for the best score."
    return f"{best.algorithm} makes the fastest progress (score){_describe_significance(ranking, 'score')}."


def _describe_significance(ranking: Ranking, measure: Measure) -> str:
    """Return a clause on the best algorithm's advantage, or "" if there are too few trials to test it."""
    if ranking.independent_trial_count < ranking.min_trial_count:
        return ""
    tests = ranking.tests[measure]
    others = {index: row.algorithm for index, row in enumerate(ranking.rows) if index != tests.best_index}
    worse_indexes = set(tests.get_significantly_worse(tests.best_index))
    if labels := [label for index, label in others.items() if index not in worse_indexes]:
        return f", but is not significantly ahead of {format_list(labels, 3, 'or')}"
    return f", significantly ahead of {'all the others' if len(others) > 1 else next(iter(others.values()))}"


def _describe_sweeps(ranking: Ranking) -> Iterator[str]:
    """Yield a sentence on the best setting of each sweep."""
    seen = set()
    for row in ranking.rows:
        origin = ranking.comparison.origins[row.algorithm]
        sweep = origin.get_sweep()
        if sweep and (key := (id(origin.source), sweep["label"])) not in seen:
            seen.add(key)
            yield f"The best setting of {sweep['label']} is {row.algorithm.removeprefix(sweep['label']).strip()}."


def build_ranking_table(ranking: Ranking) -> TextTable:
    """Return a table with a row for each label, including the labels that have no finished trial."""
    comparison = ranking.comparison
    columns = _build_ranking_columns(ranking)
    headings = [heading for heading, _ in columns]
    rows = [list(row) for row in zip(*(fields for _, fields in columns), strict=True)]
    padding = [""] * (len(headings) - 2)
    rows += [["", label, *padding] for label in comparison.origins if label not in comparison.trials]
    row_warnings = [", ".join(list_row_warnings(comparison, row[1])) for row in rows]
    if not any(row_warnings):
        return TextTable(headings, rows, text_columns={1})
    rows = [[*row, text] for row, text in zip(rows, row_warnings, strict=True)]
    return TextTable([*headings, "but"], rows, text_columns={1, len(headings)})


def _build_ranking_columns(ranking: Ranking) -> list[tuple[str, list[str]]]:
    """Return the heading and fields of each column that applies to `ranking`."""
    comparison = ranking.comparison
    rows = ranking.rows
    has_all_references = all(reference.is_known for reference in comparison.references.values())
    columns = [("#", [str(index + 1) for index in range(len(rows))]), ("algorithm", [row.algorithm for row in rows])]
    if has_all_references or len(rows) > 1:  # Scores need a reference value or a second algorithm.
        columns += [
            ("final", [_format_estimate(row.final, row.final_margin) for row in rows]),
            ("beats", _format_worse_ranks(ranking, "final")),
            ("score", [_format_estimate(row.score, row.margin) for row in rows]),
            ("beats", _format_worse_ranks(ranking, "score")),
        ]
    if comparison.metadata.has_own_units and len(comparison.references) == 1:
        medians = [_format_median_value(comparison, comparison.trials[row.algorithm]) for row in rows]
        columns.append(("median value", medians))
    elif has_all_references:
        columns.append(("median error", [f"{row.median_error:.2g}" for row in rows]))
    if rows[0].solvable:
        columns.append(("solved", [f"{row.solved}/{row.solvable}" for row in rows]))
    if any(row.found + row.failed < row.trials for row in rows) and not comparison.metadata.is_constrained:
        columns.append(("found a solution", [f"{row.found / row.trials:.0%}" for row in rows]))
    columns.append(("µs/eval", [_format_microseconds(row.microseconds) for row in rows]))
    return columns


def build_values_table(ranking: Ranking) -> TextTable | None:
    """Return the best algorithms' median value on each problem, or None unless several have their own units."""
    comparison = ranking.comparison
    if not comparison.metadata.has_own_units or len(comparison.references) == 1:
        return None
    labels = [row.algorithm for row in ranking.rows[:_MAX_ALGORITHM_COLUMNS]]
    rows = []
    for problem, indexes in list(comparison.indexes_by_problem.items())[:_MAX_PROBLEMS]:
        trials = comparison.select_trials(indexes)
        rows.append([problem, *(_format_median_value(comparison, trials[label]) for label in labels)])
    return TextTable(["median value", *labels], rows, text_columns={0})


def format_best_values(comparison: Comparison) -> dict[str, str]:
    """Return each problem's best value, with the algorithms that found it and, for a user's problem, the solution."""
    if not comparison.metadata.has_own_units:
        return {}
    label_by_trial = {id(trial): label for label, trials in comparison.trials.items() for trial in trials}
    texts = {}
    for problem, tied_trials in find_best_trials(itertools.chain(*comparison.trials.values())).items():
        best = tied_trials[0]
        labels = list(dict.fromkeys(label_by_trial[id(trial)] for trial in tied_trials))
        text = (
            f"{format_final_value(comparison, best)}, {'a tie of' if len(labels) > 1 else 'by'} {format_list(labels)}"
        )
        source = comparison.origins[labels[0]].source
        if isinstance(source, Results) and is_solution_within_budget(best) and _is_user_defined(source, problem):
            text += f", at {_format_solution(source.solution(best))}"
        texts[problem] = text
    return texts


def is_solution_within_budget(trial: TrialResult) -> bool:
    """Return whether the stored solution, which is the trial's last, was found within its truncated budget."""
    return bool(trial.values[-1, 0] <= trial.limit)


def format_final_value(comparison: Comparison, trial: TrialResult) -> str:
    """Return the final value of `trial`, with its unit if the problem has one."""
    value = comparison.references[trial.problem].format_value(trial.end, 10)
    problems = (problem for source in comparison.sources for problem in source.problems)
    is_geographic = any(problem["name"] == trial.problem and problem.get("measure") == "GLOBE" for problem in problems)
    return f"{value} km" if is_geographic else value


def _is_user_defined(source: Results, name: str) -> bool:
    return any(problem["name"] == name and problem.get("picture") == "variables" for problem in source.problems)


def _format_solution(solution: dict[str, Any] | list[float]) -> str:
    params = solution if isinstance(solution, dict) else {f"x{index}": x for index, x in enumerate(solution, 1)}
    parts = [f"{name} = {f'{value:.7g}' if isinstance(value, float) else value}" for name, value in params.items()]
    return ", ".join(parts) if len(parts) <= _MAX_VARIABLES else format_list(parts, _MAX_VARIABLES)


def _format_median_value(comparison: Comparison, trials: list[TrialResult]) -> str:
    """Return the lower median of the final values. It is not interpolated, since some values may be infinite."""
    median = np.sort([trial.end for trial in trials])[(len(trials) - 1) // 2]
    return comparison.references[trials[0].problem].format_value(median, 8)


def _format_estimate(mean: float, margin: float) -> str:
    return f"{mean:.3f} ±{margin:.3f}" if math.isfinite(margin) else f"{mean:.3f}"


def _format_microseconds(microseconds: float) -> str:
    return "" if math.isnan(microseconds) else f"{float(f'{microseconds:.3g}'):g}"


def _format_worse_ranks(ranking: Ranking, measure: Measure) -> list[str]:
    """Return, for each row, the 1-based ranks that are significantly worse in `measure`."""
    tests = ranking.tests[measure]
    return [
        _format_ranges([worse + 1 for worse in tests.get_significantly_worse(index)])
        for index in range(len(ranking.rows))
    ]


def _format_ranges(numbers: list[int]) -> str:
    """Return ascending `numbers` with consecutive ones joined, as in "2-4, 6"."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ranges = [[number for _, number in group] for _, group in groups]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges)
