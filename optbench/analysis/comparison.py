"""Align results, so that all algorithms have the same trials, reference values and budget."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from optbench.analysis.budgets import EVALUATIONS, SECONDS, Axis
from optbench.analysis.final_score import compute_final_scores
from optbench.analysis.repeats import Repeats, classify_repeats
from optbench.analysis.sources import Origin, label_algorithms
from optbench.analysis.statistics import group_indexes
from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Floats, Reference
from optbench.errors import InputError
from optbench.results.measures import get_final_value
from optbench.results.results import Source, TrialResult

type TrialsByLabel = dict[str, list[TrialResult]]


class Case(NamedTuple):
    """The key by which the trials of different algorithms are paired."""

    problem: str
    content_digest: str | None
    dimension: int
    instance: int
    repeat: int


@dataclass(frozen=True)
class Comparison:
    """The paired trials of several algorithms, measured with common references, targets and budgets."""

    sources: Sequence[Source]
    targets: Floats
    references: dict[str, Reference]
    trials: TrialsByLabel
    """Trials at the same index have the same case."""
    origins: dict[str, Origin]
    """By label, including the labels that have no finished trial."""
    excluded_cases: dict[str, list[Case]]
    """By label, the cases that some other algorithm lacks."""
    truncated_labels: list[str]
    """The labels whose trials had a larger budget."""
    requested_budget: float | None
    axis: Axis

    @property
    def metadata(self) -> SuiteMetadata:
        return self.sources[0].metadata

    @property
    def cases(self) -> list[TrialResult]:
        """One trial for each case: those of the first algorithm."""
        return next(iter(self.trials.values()))

    @property
    def has_quantile_targets(self) -> bool:
        """Whether the targets of some problem are quantiles of the trials' final values."""
        return any(reference.levels for reference in self.references.values())

    @functools.cached_property
    def final_scores(self) -> Floats:
        """The final scores, indexed by algorithm and case."""
        return self.score_final_values(self.get_attribute_array("end"))

    @functools.cached_property
    def indexes_by_problem(self) -> dict[str, list[int]]:
        """The indexes of each problem's cases."""
        return group_indexes([case.problem for case in self.cases])

    @functools.cached_property
    def repeats(self) -> list[Repeats]:
        """The repeats that are not independent, for each algorithm."""
        return [classify_repeats(trials) for trials in self.trials.values()]

    @functools.cached_property
    def _is_failed(self) -> Any:
        return self.get_attribute_array("status") == "failed"

    def get_attribute_array(self, name: str) -> Any:
        """Return the attribute `name` of all trials, indexed by algorithm and case."""
        return np.array([[getattr(trial, name) for trial in trials] for trials in self.trials.values()])

    def score_final_values(self, values: Floats) -> Floats:
        """Return the final scores of trials that end at `values`. Both are indexed by algorithm and case."""
        values = np.where(self._is_failed, math.nan, values)
        scores = np.empty(values.shape)
        for problem, indexes in self.indexes_by_problem.items():
            scores[:, indexes] = compute_final_scores(values[:, indexes], self.references[problem], self.targets)
        return scores

    def select_trials(self, indexes: Sequence[int]) -> TrialsByLabel:
        """Return each algorithm's trials of the cases at `indexes`."""
        return {label: [trials[index] for index in indexes] for label, trials in self.trials.items()}

    def sample_cases(self, max_count: int) -> Self:
        """Return the comparison on a deterministic sample of at most `max_count` cases."""
        if len(self.cases) <= max_count:
            return self
        indexes = np.random.default_rng(0).choice(len(self.cases), max_count, replace=False)
        return replace(self, trials=self.select_trials(indexes.tolist()))


def compare_sources(sources: Sequence[Source], budget: float | None = None, axis: Axis | None = None) -> Comparison:
    """Pair the trials of `sources`, and truncate them to a common budget.

    Args:
        sources: The results to compare.
        budget: The maximum budget, in the unit of `axis`.
        axis: If None, seconds if some source has a time budget, and otherwise evaluations.

    Raises:
        InputError: If the sources have different suites or targets, or no case in common.
    """
    axis = axis or (SECONDS if any(source.seconds for source in sources) else EVALUATIONS)
    targets = _get_common_targets(sources)
    origins = label_algorithms(sources)
    all_trials = _index_trials_by_case(sources, origins)
    common_cases = set.intersection(*(set(by_case) for by_case in all_trials.values()))
    if not common_cases:
        raise InputError(_describe_disjoint_cases(all_trials))
    cases = [case for case in next(iter(all_trials.values())) if case in common_cases]
    trials = {label: [by_case[case] for case in cases] for label, by_case in all_trials.items()}
    excluded_cases = {
        label: [case for case in by_case if case not in common_cases]
        for label, by_case in all_trials.items()
        if len(by_case) > len(cases)
    }

    if axis.is_time:
        trials = _convert_to_time_axis(trials, origins, budget)
    budgets = _get_budget_by_dimension(trials, budget, axis)
    truncated_labels = [
        label for label in trials if any(trial.limit > budgets[trial.dimension] for trial in trials[label])
    ]
    references = _resolve_references(sources, trials, targets, budgets)
    has_new_references = bool(references.items() - sources[0].references.items())
    if truncated_labels or axis.is_time or len(sources) > 1 or has_new_references:
        trials = {
            label: [
                trial.recompute_measures(references[trial.problem], targets, budgets[trial.dimension])
                for trial in group
            ]
            for label, group in trials.items()
        }
    return Comparison(
        sources=sources,
        targets=targets,
        references=references,
        trials=trials,
        origins=origins,
        excluded_cases=excluded_cases,
        truncated_labels=truncated_labels,
        requested_budget=budget,
        axis=axis,
    )


def _has_error_targets(source: Source) -> bool:
    """Return whether the targets of `source` are errors, as opposed to quantiles."""
    return all(reference.scaling != "order" for reference in source.references.values())


def _get_common_targets(sources: Sequence[Source]) -> Floats:
    """Check that `sources` are comparable, and return their targets, preferring errors to quantiles."""
    first = next(filter(_has_error_targets, sources), sources[0])
    for source in sources:
        if not source.trials:
            raise InputError(f"no trial in {source.directory} has finished. Run its config again.")
        has_other_targets = _has_error_targets(source) and not np.array_equal(source.targets, first.targets)
        if source.suite != first.suite or has_other_targets:
            raise InputError(
                f"{first.directory} ({first.suite}) and {source.directory} ({source.suite})"
                " have different suites or targets."
            )
    return first.targets


def _index_trials_by_case(sources: Sequence[Source], origins: dict[str, Origin]) -> dict[str, dict[Case, TrialResult]]:
    """Return the trials by label and case, omitting the labels that have no trial."""
    trials_by_source = {id(source): source.group_by_algorithm() for source in sources}
    digest_aliases = {
        problem["as_typed"]: problem["content"]
        for source in sources
        for problem in source.problems
        if "as_typed" in problem
    }
    indexed_trials = {}
    for label, origin in origins.items():
        digests = {
            problem["name"]: digest_aliases.get(problem.get("content"), problem.get("content"))
            for problem in origin.source.problems
        }
        if trials := trials_by_source[id(origin.source)].get(origin.label):
            indexed_trials[label] = {
                Case(trial.problem, digests.get(trial.problem), trial.dimension, trial.instance, trial.repeat): trial
                for trial in trials
            }
    return indexed_trials


def _describe_disjoint_cases(trials: dict[str, dict[Case, TrialResult]]) -> str:
    """Return the error message for results that have no case in common."""
    cases_without_digest = ({case._replace(content_digest=None) for case in by_case} for by_case in trials.values())
    if matches := set.intersection(*cases_without_digest):
        return f"these results are of different problems that have the same name, {min(matches).problem!r}."
    return "these results have no problem, dimension and instance in common."


def _convert_to_time_axis(trials: TrialsByLabel, origins: dict[str, Origin], budget: float | None) -> TrialsByLabel:
    """Return `trials` with traces over time.

    A trial without a time budget gets the longest duration as its budget, and keeps its final value until then.
    """
    for label, group in trials.items():
        if math.isnan(group[0].seconds):
            raise InputError(f"the logs of {label} contain no times. Compare by evaluations, with --axis evaluations.")
    durations = (origins[label].source.seconds or trial.seconds for label in trials for trial in trials[label])
    max_seconds = max(budget or 0, *durations)
    return {
        label: [trial.to_time_axis(origins[label].source.seconds or max_seconds) for trial in group]
        for label, group in trials.items()
    }


def _get_budget_by_dimension(trials: TrialsByLabel, budget: float | None, axis: Axis) -> dict[int, int]:
    """Return the minimum of `budget` and the trials' budgets in each dimension, in evaluations or ticks."""
    budgets: dict[int, int] = {}
    for group in trials.values():
        for trial, counts_per_unit in zip(group, axis.get_counts_per_unit(group).tolist(), strict=True):
            requested = max(1, round(budget * counts_per_unit)) if budget else trial.limit
            budgets[trial.dimension] = min(trial.limit, budgets.get(trial.dimension, requested))
    return budgets


def _resolve_references(
    sources: Sequence[Source], trials: TrialsByLabel, targets: Floats, budgets: dict[int, int]
) -> dict[str, Reference]:
    """Return each problem's lowest best known value, or else the best value found within `budgets`."""
    references = {}
    for problem in dict.fromkeys(trial.problem for trial in next(iter(trials.values()))):
        candidates = [source.references[problem] for source in sources]
        with_best_known = [reference for reference in candidates if reference.is_known]
        references[problem] = min(with_best_known, key=lambda reference: reference.value or 0, default=candidates[0])
    final_values = defaultdict(list)
    for group in trials.values():
        for trial in group:
            if not references[trial.problem].is_known and trial.status != "failed":
                is_within_budget = trial.values[:, 0] <= budgets[trial.dimension]
                final_values[trial.problem].append(get_final_value(trial.values[is_within_budget]))
    return {
        problem: reference.resolve_best_found(final_values[problem], targets)
        for problem, reference in references.items()
    }
