"""Compute the table of errors for a paper: means, standard deviations, rank-sum tests and Friedman ranks.

scipy.stats is slow to import, so only `ErrorTableTask` imports it, when it is called.
"""

import math
from dataclasses import dataclass

import numpy as np

from optbench.analysis.final_score import compute_merged_errors
from optbench.analysis.ranking import ALPHA, Ranking
from optbench.analysis.repeats import Repeats, select_independent_cases
from optbench.analysis.statistics import group_indexes
from optbench.core.reference import Floats, Reference, merge_rounding_errors
from optbench.errors import create_unknown_name_error
from optbench.redaction import redact_paths


@dataclass(frozen=True)
class ErrorTable:
    """The statistics of the final errors. Arrays are indexed by group and label."""

    labels: list[str]
    groups: list[tuple[str, int]]
    """The (problem, dimension) of each row."""
    contains_errors: list[bool]
    """False for a row without a best known value, which contains objective values."""
    versus: str
    means: Floats
    deviations: Floats
    p_values: Floats
    outcomes: list[list[str]]
    """+ if significantly better than `versus`, - if significantly worse, and otherwise =."""
    ranks: Floats
    """The ranks of the means, from 1 for the best."""
    friedman_p: float
    critical_difference: float

    @property
    def mean_ranks(self) -> Floats:
        return self.ranks.mean(axis=0)

    def format_outcome_counts(self, column: int) -> str:
        """Return the number of each outcome in `column`, as "better/equal/worse"."""
        return "/".join(str(sum(row[column] == outcome for row in self.outcomes)) for outcome in "+=-")


@dataclass(frozen=True)
class ErrorTableTask:
    """A picklable task that computes an `ErrorTable`."""

    labels: list[str]
    versus: str
    final_values: dict[tuple[str, int], Floats]
    """By (problem, dimension), an array indexed by label and trial."""
    repeats: dict[tuple[str, int], list[Repeats]]
    """By (problem, dimension), the masks of each label's trials."""
    references: dict[str, Reference]
    targets: Floats

    def __call__(self) -> ErrorTable:
        rows = [self._compute_row(group) for group in self.final_values]
        means, deviations, p_values, advantages, ranks = np.array(rows).transpose(1, 0, 2)
        outcomes = np.where(p_values > ALPHA, "=", np.where(advantages > 0, "+", "-"))
        outcomes[:, self.labels.index(self.versus)] = ""
        return ErrorTable(
            labels=self.labels,
            groups=list(self.final_values),
            contains_errors=[self.references[problem].is_known for problem, _ in self.final_values],
            versus=self.versus,
            means=means,
            deviations=deviations,
            p_values=p_values,
            outcomes=outcomes.tolist(),
            ranks=ranks,
            friedman_p=compute_friedman_p_value(ranks),
            critical_difference=compute_critical_difference(len(self.labels), len(rows)),
        )

    def _compute_row(self, group: tuple[str, int]) -> list[Floats]:
        """Return the means, standard deviations, p-values, advantages and ranks of one group."""
        from scipy import stats

        reference = self.references[group[0]]
        final_values = self.final_values[group]
        if reference.is_known:
            losses = compute_merged_errors(final_values, reference, self.targets)
        else:
            losses = merge_rounding_errors(final_values)
        if reference.is_known and not reference.exact:
            losses = np.where(np.abs(losses) < self.targets[-1], 0.0, losses)
        p_values, advantages = _test_independent_trials(losses, self.repeats[group], self.labels.index(self.versus))
        losses = np.where(reference.is_feasible(final_values), losses, math.inf)
        with np.errstate(all="ignore"):
            means = losses.mean(axis=1)
            deviations = losses.std(axis=1, ddof=1) if losses.shape[1] > 1 else np.full(len(means), math.nan)
            ranks = stats.rankdata(merge_rounding_errors(np.where(np.isnan(means), math.inf, means)))
        if reference.maximised and not reference.is_known:
            means = -means
        return [means, deviations, p_values, advantages, ranks]


def create_error_table_task(ranking: Ranking, versus: str | None = None) -> ErrorTableTask:
    """Return the task that tests all algorithms against the label `versus`, by default the first of `ranking`."""
    comparison = ranking.comparison
    labels = [row.algorithm for row in ranking.rows]
    versus = labels[0] if versus is None else redact_paths(versus)
    if versus not in labels:
        raise create_unknown_name_error("label", versus, labels)
    final_values = np.array([[trial.end for trial in comparison.trials[label]] for label in labels])
    groups = group_indexes([(trial.problem, trial.dimension) for trial in comparison.cases])
    repeats = dict(zip(comparison.trials, comparison.repeats, strict=True))
    return ErrorTableTask(
        labels=labels,
        versus=versus,
        final_values={group: final_values[:, indexes] for group, indexes in groups.items()},
        repeats={
            group: [repeats[label].select_trials(indexes) for label in labels] for group, indexes in groups.items()
        },
        references=comparison.references,
        targets=comparison.targets,
    )


def _test_independent_trials(losses: Floats, repeats: list[Repeats], control_index: int) -> tuple[Floats, Floats]:
    """Return `run_rank_sum_tests` of each row of `losses` against the row at `control_index`, without copies."""
    masks = [select_independent_cases(row, repeats[control_index]) for row in repeats]
    p_values, advantages = np.empty((2, len(losses)))
    for rows in group_indexes([mask.tobytes() for mask in masks]).values():
        samples = losses[:, masks[rows[0]]]
        p_values[rows], advantages[rows] = run_rank_sum_tests(samples[rows], samples[control_index])
    return p_values, advantages


def run_rank_sum_tests(samples: Floats, control: Floats) -> tuple[Floats, Floats]:
    """Test each row of `samples` against `control` with Wilcoxon's rank-sum test, in its normal approximation.

    Return the two-sided p-values, and the advantages, which are positive for rows that are lower than `control`.
    """
    from scipy import stats

    result = stats.mannwhitneyu(samples, control[None], axis=1, method="asymptotic")
    p_values = np.nan_to_num(result.pvalue, nan=1.0)  # The statistic has no variance if all values tie.
    return p_values, samples.shape[1] * len(control) / 2 - result.statistic


def compute_friedman_p_value(ranks: Floats) -> float:
    """Return the p-value for `ranks`, indexed by problem and algorithm. NaN for under 3 algorithms, or if all tie."""
    from scipy import stats

    if ranks.shape[1] < 3 or not np.ptp(ranks):
        return math.nan
    return float(stats.friedmanchisquare(*ranks.T).pvalue)


def compute_critical_difference(algorithm_count: int, problem_count: int) -> float:
    """Return the smallest significant difference of mean ranks, by Nemenyi's test (Demsar, 2006)."""
    from scipy import stats

    if algorithm_count < 2:
        return math.nan
    quantile = float(stats.studentized_range.ppf(1 - ALPHA, algorithm_count, math.inf))
    return quantile * math.sqrt(algorithm_count * (algorithm_count + 1) / (12 * problem_count))
