"""Reduce trials to the numbers that a baseline stores, and pair two sets of those run by run."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from optbench.analysis.final_score import compute_final_scores, get_solved_threshold
from optbench.analysis.statistics import group_indexes
from optbench.core.reference import Floats, Reference, merge_rounding_errors
from optbench.core.traces import get_value_at
from optbench.redaction import ShareableError
from optbench.regression.baseline import RunGroup, Runs
from optbench.results.measures import compute_score
from optbench.results.results import TrialResult

type Measure = Literal["final", "solved", "score", "first return", "within bounds"]
"""`solved` also uses final values. It detects a few fewer solved runs, which the variance of `final` can hide."""

ALLOWED_SLOWDOWN = 1.03
"""A loss is a regression only if it exceeds the loss from needing this factor more evaluations."""

_SCORE_DECIMALS = 5
_FINAL_SCORE_TOLERANCE = 1e-7  # an error near 0 is a difference of larger values, and has their rounding errors


class PairedSample(NamedTuple):
    """One measure of each run, in the baseline and now. Higher is better."""

    before: Floats
    before_if_slower: Floats
    """The baseline's values under `ALLOWED_SLOWDOWN`."""
    after: Floats


class Signatures(NamedTuple):
    """A hash of each run's results, in the baseline and now, with a row for each instance and a column for each repeat.

    Copies of one run have equal hashes.
    """

    before: NDArray[np.int64]
    after: NDArray[np.int64]


class PairedRuns(NamedTuple):
    """All measures of two sets of runs on the same problems."""

    groups: list[str]
    """The name of each run's group, which is a problem in one dimension."""
    measures: dict[Measure, PairedSample]
    signatures: dict[Measure, Signatures]
    """The signatures of the part of each run that a measure depends on."""
    worse_medians: dict[Measure, dict[str, str]]
    """For `final` and `first return`, the median values that became worse, as `before -> after` by group."""


def format_group_name(problem: str, dimension: int) -> str:
    """Return the name of the group of runs on `problem` in `dimension`."""
    return f"{problem} in {dimension}-D"


def summarize_trials(trials: Sequence[TrialResult], references: dict[str, Reference], targets: Floats) -> Runs:
    """Return the measures of `trials`, rounded so that another machine's floating-point errors do not change them."""
    ordered = sorted(trials, key=lambda trial: (trial.instance, trial.repeat))
    groups = {}
    for name, indexes in group_indexes(
        [format_group_name(trial.problem, trial.dimension) for trial in ordered]
    ).items():
        reference = references.get(ordered[indexes[0]].problem, Reference())
        groups[name] = _summarize_group([ordered[index].recompute_measures(reference, targets) for index in indexes])
    stored_references = {name: reference for name, reference in references.items() if reference != Reference()}
    return Runs(references=stored_references, cells=groups)


def _summarize_group(trials: list[TrialResult]) -> RunGroup:
    slower_scores = [compute_score(trial.runtimes * ALLOWED_SLOWDOWN, trial.limit) for trial in trials]
    slower_values = [get_value_at(trial.values, np.array([trial.limit / ALLOWED_SLOWDOWN]))[0] for trial in trials]
    return RunGroup(
        score=[round(trial.score, _SCORE_DECIMALS) for trial in trials],
        end=[_round_value(trial.end) for trial in trials],
        score_if_slower=[round(value, _SCORE_DECIMALS) for value in slower_scores],
        end_if_slower=[_round_value(value) for value in slower_values],
        end_at_return=[_round_value(_get_value_at_return(trial)) for trial in trials],
        score_at_return=[round(_compute_score_at_return(trial), _SCORE_DECIMALS) for trial in trials],
        outside=[float(f"{trial.outside / max(trial.evaluations, trial.outside, 1):.3g}") for trial in trials],
    )


def _get_value_at_return(trial: TrialResult) -> float:
    if trial.first_return is None:
        return trial.end
    return float(get_value_at(trial.values, np.array([min(trial.first_return, trial.limit)]))[0])


def _compute_score_at_return(trial: TrialResult) -> float:
    last_evaluation = trial.limit if trial.first_return is None else trial.first_return
    return compute_score(np.where(trial.runtimes <= last_evaluation, trial.runtimes, math.inf), trial.limit)


def _round_value(value: float) -> float | None:
    return float(f"{value:.14g}") if math.isfinite(value) else None


def pair_runs(before: Runs, after: Runs, targets: Floats, repeats: int = 1) -> PairedRuns:
    """Pair each run of `after` with one of `before`. A measure is omitted if a group lacks its numbers.

    Args:
        before: The runs of the baseline. Groups that `after` lacks are ignored.
        after: The runs to compare with them.
        targets: The suite's targets.
        repeats: The number of consecutive runs in a group that are on one instance.

    Raises:
        InputError: If `before` lacks a group of `after`, or has a different number of runs in it.
    """
    groups: list[str] = []
    samples: dict[Measure, list[Floats]] = {measure: [] for measure in get_args(Measure.__value__)}
    worse_medians: dict[Measure, dict[str, str]] = {"final": {}, "first return": {}}
    for name, new in after.cells.items():
        run_count = len(new.score)
        old = before.cells.get(name)
        if not old or any(column is not None and len(column) != run_count for column in dict(old).values()):
            raise ShareableError(f"cannot compare: the baseline lacks runs on {name}. Write a new one with --update.")
        groups += [name] * run_count
        samples["score"].append(np.array([old.score, old.score_if_slower or old.score, new.score]))
        reference = before.references.get(name.rpartition(" in ")[0], Reference())
        for measure, values in _stack_values(old, new).items():
            samples[measure].append(_compute_final_scores(values, reference, targets))
            if change := _format_worse_median(values, reference):
                worse_medians[measure][name] = change
            if measure == "final":
                is_solved = reference.compute_errors(values) <= get_solved_threshold(reference, targets)
                samples["solved"].append((reference.is_known & is_solved).astype(float))
        if old.outside and new.outside:
            # The first point outside the bounds costs half of the measure, so that a few such points are detected.
            fractions = np.array([old.outside, old.outside, new.outside])
            samples["within bounds"].append(np.where(fractions > 0, (1 - fractions) / 2, 1.0))

    measures = {
        measure: PairedSample(*np.hstack(parts)) for measure, parts in samples.items() if len(parts) == len(after.cells)
    }
    sides = [[runs.cells[name] for name in after.cells] for runs in (before, after)]
    whole_runs = Signatures(*(_hash_runs(side, ("score", "end"), repeats) for side in sides))
    first_calls = Signatures(*(_hash_runs(side, ("score_at_return", "end_at_return"), repeats) for side in sides))
    signatures = {measure: first_calls if measure == "first return" else whole_runs for measure in measures}
    return PairedRuns(groups, measures, signatures, worse_medians)


def _stack_values(old: RunGroup, new: RunGroup) -> dict[Measure, Floats]:
    """Return the objective values of `final` and `first return`, with a row for each field of `PairedSample`."""
    values: dict[Measure, Floats] = {}
    if old.end and old.end_if_slower and new.end:
        values["final"] = _convert_values([old.end, old.end_if_slower, new.end])
        if old.end_at_return and new.end_at_return:
            at_return = _convert_values([old.end_at_return, old.end_if_slower, new.end_at_return])
            at_return[1] = at_return[:2].max(axis=0)  # a slowdown only affects a call that nearly exhausts the budget
            values["first return"] = at_return
    return values


def _convert_values(rows: list[list[float | None]]) -> Floats:
    """Return `rows` as an array in which None is infinity, and values that differ only by rounding are equal."""
    values = np.array(rows, float)
    values[np.isnan(values)] = math.inf
    return merge_rounding_errors(values.ravel()).reshape(values.shape)


def _compute_final_scores(values: Floats, reference: Reference, targets: Floats) -> Floats:
    scores = compute_final_scores(values, reference, targets)
    return np.where(np.abs(scores - scores[0]) <= _FINAL_SCORE_TOLERANCE, scores[0], scores)


def _format_worse_median(values: Floats, reference: Reference) -> str | None:
    """Return the lower medians of `values` as `before -> after`, or None unless the displayed median became worse."""
    before, after = np.sort(values[[0, 2]])[:, (values.shape[1] - 1) // 2]
    if after <= before:
        return None
    texts = [reference.format_value(median, 6) for median in (before, after)]
    return " -> ".join(texts) if texts[0] != texts[1] else None


def _hash_runs(groups: list[RunGroup], column_names: tuple[str, str], repeats: int) -> NDArray[np.int64]:
    hashes: list[int] = []
    for group in groups:
        columns = [getattr(group, name) or group.score for name in column_names]
        hashes += map(hash, zip(*columns, strict=True))
    return np.array(hashes).reshape(-1, repeats)
