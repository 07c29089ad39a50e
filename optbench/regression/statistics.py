"""The statistics of a regression check: tests of the suite and of each group, and a confirmation on other seeds."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from optbench.analysis.statistics import (
    apply_holm_correction,
    compute_confidence_margin,
    compute_sign_flip_p_value,
    group_indexes,
)
from optbench.core.reference import Floats
from optbench.regression.runs import Measure, PairedRuns, PairedSample

ALPHA = 0.01
"""The significance level of an alarm, which is divided by the number of algorithms in the check."""
CONFIRMATION_ALPHA = 0.05
STRICT_ALPHA = 0.001
"""Replaces both levels for runs that ignore their seed, whose confirmation is a copy. It is divided as `ALPHA` is."""
MIN_RELATIVE_DROP = 0.01
"""The smallest drop of a mean, relative to the baseline's, that counts as a regression."""
SUITE = "the suite as a whole"

_POWER = 0.8


class Alarm(NamedTuple):
    """A significant loss in one measure."""

    measure: Measure
    scope: str
    """The name of a group, or `SUITE`."""


class GroupMeans(NamedTuple):
    """The mean of one measure in one group."""

    group: str
    before: float
    after: float


class MeanChange(NamedTuple):
    """The change in the mean of one measure over the suite."""

    before: float
    after: float
    margin: float
    """The half-width of the 95% confidence interval of the difference."""
    detectable_drop: float
    """The smallest relative drop that raises an alarm with probability `_POWER`. It depends on the baseline alone."""
    worse_groups: list[GroupMeans]
    """The groups whose mean decreased, in descending order of their losses."""


@dataclass(frozen=True)
class RunComparison:
    """The result of comparing one algorithm's runs with its baseline."""

    pairs: PairedRuns
    changes: dict[Measure, MeanChange]
    is_identical: bool
    alarms: list[Alarm]
    confirmed: list[Alarm]
    """The alarms that the confirmation seeds reproduced."""
    untestable: list[Measure]
    """The measures that decreased by more than the tolerance, but have too few independent runs for a test."""
    gains: list[Measure]
    """The measures that increased significantly on the suite."""


class _Observations(NamedTuple):
    """The independent observations of one measure. The repeats of an instance with copied runs are averaged."""

    groups: list[str]
    sample: PairedSample
    is_copy: NDArray[np.bool_]
    """Whether other seeds would give the same observation, on at least one side."""

    def select(self, is_selected: NDArray[np.bool_]) -> _Observations:
        sample = PairedSample(*(values[is_selected] for values in self.sample))
        return _Observations(list(itertools.compress(self.groups, is_selected)), sample, self.is_copy[is_selected])


def compute_min_runs(algorithm_count: int) -> int:
    """Return the smallest number of runs with which the test of the suite can raise an alarm."""
    return math.ceil(-math.log2(ALPHA / algorithm_count)) + 1


def compute_min_instances(algorithm_count: int) -> int:
    """Return the smallest number of instances with which an algorithm that ignores its seed can be tested."""
    return math.ceil(-math.log2(STRICT_ALPHA / algorithm_count))


def compare_runs(
    pairs: PairedRuns, noise_pairs: PairedRuns, run_confirmation: Callable[[], PairedRuns], algorithm_count: int
) -> RunComparison:
    """Test whether an algorithm has regressed.

    Args:
        pairs: The baseline and the current code, on the main seeds.
        noise_pairs: The baseline on the main seeds and on the confirmation seeds.
        run_confirmation: Returns the baseline and the current code on the confirmation seeds. Called after an alarm.
        algorithm_count: The number of algorithms in the check.
    """
    alpha = ALPHA / algorithm_count
    strict_alpha = STRICT_ALPHA / algorithm_count
    is_identical = all(np.array_equal(sample.before, sample.after) for sample in pairs.measures.values())
    alarms = []
    untestable = []
    gains = []
    changes = {}
    for measure in _select_measures(pairs):
        before, after = pairs.signatures[measure]
        baseline_signatures = np.hstack([before, noise_pairs.signatures[measure].after])
        has_copies = _find_copies(baseline_signatures) | _find_copies(after)
        observations = _merge_copies(pairs, measure, has_copies)
        noise = _merge_copies(noise_pairs, measure, _find_copies(baseline_signatures)).sample
        changes[measure] = _compute_change(pairs.groups, pairs.measures[measure], observations, noise, alpha)
        groups, sample, is_copy = observations
        if np.array_equal(sample.before, sample.after):
            continue
        alarms += [Alarm(measure, scope) for scope in _find_significant_losses(groups, sample, alpha)]
        has_too_few = is_copy.any() and len(groups) < compute_min_instances(algorithm_count)
        if has_too_few and _exceeds_tolerance(sample, list(range(len(groups)))):
            untestable.append(measure)
        if _is_significant_gain(sample, strict_alpha):
            gains.append(measure)
    confirmed = _confirm_alarms(alarms, pairs, run_confirmation(), strict_alpha) if alarms else []
    return RunComparison(pairs, changes, is_identical, alarms, confirmed, untestable, gains)


def _select_measures(pairs: PairedRuns) -> list[Measure]:
    """Return the measures of `pairs`, without `first return` if it equals `final` or `within bounds` if it is all 1."""
    measures = dict(pairs.measures)
    if "first return" in measures and np.array_equal(measures["first return"], measures["final"]):
        del measures["first return"]
    if "within bounds" in measures and np.min(measures["within bounds"]) == 1:
        del measures["within bounds"]
    return list(measures)


def _find_copies(signatures: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return for each row of `signatures` whether it has several runs, which are all equal."""
    return np.logical_and((signatures == signatures[:, :1]).all(axis=1), signatures.shape[1] > 1)


def _merge_copies(pairs: PairedRuns, measure: Measure, has_copies: NDArray[np.bool_]) -> _Observations:
    """Return the observations of `measure`: one for each instance that `has_copies`, and one for each other run."""
    values = np.array(pairs.measures[measure]).reshape(len(PairedSample._fields), len(has_copies), -1)
    repeats = values.shape[2]
    values[:, has_copies] = values[:, has_copies].mean(axis=2, keepdims=True)
    is_copy = has_copies.repeat(repeats)
    observations = _Observations(pairs.groups, PairedSample(*values.reshape(len(values), -1)), is_copy)
    return observations.select(~is_copy | (np.arange(len(is_copy)) % repeats == 0))


def _is_significant_gain(sample: PairedSample, alpha: float) -> bool:
    is_large = sample.after.mean() > (1 + MIN_RELATIVE_DROP) * sample.before.mean()
    return bool(is_large and compute_sign_flip_p_value(sample.after - sample.before) <= alpha)


def _confirm_alarms(
    alarms: list[Alarm], pairs: PairedRuns, confirmation: PairedRuns, strict_alpha: float
) -> list[Alarm]:
    """Return the `alarms` that are significant in `confirmation` too, with a Bonferroni correction for each measure.

    Copies of the runs in `pairs` are no new evidence, so a test that includes them must reach `strict_alpha`.
    """
    confirmed = []
    for measure, alarm_count in Counter(alarm.measure for alarm in alarms).items():
        before, after = map(np.hstack, zip(pairs.signatures[measure], confirmation.signatures[measure], strict=True))
        observations = _merge_copies(confirmation, measure, _find_copies(before) | _find_copies(after))
        scopes = set()
        if not observations.is_copy.all():
            groups, sample, _ = observations.select(~observations.is_copy)
            p_values = _compute_p_values(groups, sample)
            scopes |= {scope for scope, p_value in p_values.items() if p_value <= CONFIRMATION_ALPHA / alarm_count}
        if observations.is_copy.any():
            groups, sample, _ = observations
            p_values = _compute_group_p_values(groups, sample)
            scopes |= {group for group, p_value in p_values.items() if p_value <= strict_alpha / len(p_values)}
            if compute_sign_flip_p_value(sample.before - sample.after) <= strict_alpha:
                scopes.add(SUITE)
        confirmed += [alarm for alarm in alarms if alarm.measure == measure and alarm.scope in scopes]
    return confirmed


def _find_significant_losses(groups: Sequence[str], sample: PairedSample, alpha: float) -> list[str]:
    """Return the scopes whose loss is significant, after Holm's correction of the groups, and exceeds the tolerance."""
    indexes = group_indexes(groups)
    p_values = _compute_p_values(groups, sample)
    group_p_values = apply_holm_correction(np.array([p_values[group] for group in indexes]))
    corrected = {SUITE: p_values[SUITE], **dict(zip(indexes, group_p_values, strict=True))}
    indexes[SUITE] = list(range(len(groups)))
    return [
        scope for scope, p_value in corrected.items() if p_value <= alpha and _exceeds_tolerance(sample, indexes[scope])
    ]


def _exceeds_tolerance(sample: PairedSample, indexes: list[int]) -> bool:
    """Return whether the runs at `indexes` lose more than both `MIN_RELATIVE_DROP` and `ALLOWED_SLOWDOWN` allow."""
    before, before_if_slower, after = (values[indexes].mean() for values in sample)
    return bool(after < min((1 - MIN_RELATIVE_DROP) * before, before_if_slower))


def _compute_p_values(groups: Sequence[str], sample: PairedSample) -> dict[str, float]:
    """Return the one-sided p-values of a loss: a sign-flip test for `SUITE`, and a Mann-Whitney test for each group."""
    before, _, after = sample
    losses = before - after
    suite_p_value = compute_sign_flip_p_value(losses)
    # With few runs even a very large loss may not reach alpha, so a loss of twice its margin counts as certain.
    if losses.mean() > 2 * compute_confidence_margin(losses, groups):
        suite_p_value = 0.0
    return {SUITE: suite_p_value, **_compute_group_p_values(groups, sample)}


def _compute_group_p_values(groups: Sequence[str], sample: PairedSample) -> dict[str, float]:
    before, _, after = sample
    indexes_by_group = group_indexes(groups)
    run_indexes = list(indexes_by_group.values())
    p_values = np.empty(len(run_indexes))
    for equal_sized in group_indexes(list(map(len, run_indexes))).values():  # groups of one size are tested in one call
        grid = np.array([run_indexes[index] for index in equal_sized])
        p_values[equal_sized] = stats.mannwhitneyu(before[grid], after[grid], alternative="greater", axis=1).pvalue
    return dict(zip(indexes_by_group, np.nan_to_num(p_values, nan=1.0).tolist(), strict=True))


def _compute_change(
    groups: Sequence[str], sample: PairedSample, observations: _Observations, noise: PairedSample, alpha: float
) -> MeanChange:
    before, _, after = sample
    group_means = [
        GroupMeans(group, float(before[indexes].mean()), float(after[indexes].mean()))
        for group, indexes in group_indexes(groups).items()
    ]
    worse_groups = [means for means in group_means if means.after < means.before]
    worse_groups.sort(key=lambda means: means.after - means.before)
    return MeanChange(
        before=before.mean(),
        after=after.mean(),
        margin=compute_confidence_margin(observations.sample.after - observations.sample.before, observations.groups),
        detectable_drop=_estimate_detectable_drop(noise, alpha),
        worse_groups=worse_groups,
    )


def _estimate_detectable_drop(noise: PairedSample, alpha: float) -> float:
    """Return the smallest relative drop that exceeds the tolerance and that a z-test detects with `_POWER`."""
    differences: Floats = noise.after - noise.before
    z_score = stats.norm.isf(alpha) + stats.norm.ppf(_POWER)
    significant_drop = z_score * differences.std(ddof=1) / math.sqrt(len(differences)) if len(differences) > 1 else 0.0
    mean = noise.before.mean()
    tolerated_drop = max(MIN_RELATIVE_DROP * mean, mean - noise.before_if_slower.mean())
    return max(significant_drop, tolerated_drop) / mean if mean else math.inf
