"""Compute the data series of the page's interactive plots. Each is also written as a CSV file."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from optbench.analysis.comparison import Comparison
from optbench.analysis.ranking import Ranking, compute_microseconds_per_evaluation
from optbench.analysis.statistics import compute_exact_mean, group_indexes
from optbench.core.reference import Floats
from optbench.core.traces import get_value_at
from optbench.results.measures import TICKS_PER_SECOND
from optbench.results.results import TrialResult

type Series = list[dict[str, Any]]
"""Each entry has scalar fields and, optionally, lists of equal length, which become rows in CSV."""

_ALL = "all"
_QUANTILE_TARGET_STRIDE = 10
_QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}


class _View(NamedTuple):
    """A subset of the cases that the page's controls can select."""

    dimension: int | str
    scope: str
    """`_ALL`, a function group or a problem."""
    is_single_problem: bool
    indexes: list[int]


def build_series(ranking: Ranking) -> dict[str, Series]:
    """Return the series ecdf, convergence, scores, ert, scaling and sweeps."""
    series: dict[str, Series] = defaultdict(list)
    comparison = ranking.comparison
    cases = comparison.cases
    targets = comparison.targets
    axis = comparison.axis
    grid = axis.create_grid(cases)
    budgets = axis.get_budgets(cases)
    grid_counts = axis.convert_to_counts(grid, cases)
    views = list(_generate_views(comparison))
    min_error = _get_min_plotted_error(comparison)
    ert_indexes = _select_ert_targets(comparison)

    for (label, trials), final_scores in zip(comparison.trials.items(), comparison.final_scores, strict=True):
        runtimes = np.array([trial.runtimes for trial in trials])
        consumed = np.array(
            [min(trial.consumed_budget, trial.limit) if trial.status != "failed" else trial.limit for trial in trials]
        )
        pairs = list(zip(trials, grid_counts, strict=True))
        fractions = np.array([np.searchsorted(trial.runtimes, counts, "right") for trial, counts in pairs]) / len(
            targets
        )
        errors = np.maximum(min_error, [get_value_at(trial.trace, counts) for trial, counts in pairs])
        for dimension, scope, is_single_problem, indexes in views:
            key = {"algorithm": label, "dimension": dimension, "problems": scope}
            stop = np.searchsorted(grid, budgets[indexes].max() * (1 - 1e-9)) + 1
            x = {axis.column: _round_values(grid[:stop])}
            series["ecdf"].append(key | x | {"share": _round_values(fractions[indexes, :stop].mean(axis=0))})
            series["convergence"].append(key | x | _compute_quartiles(errors[indexes, :stop]))
            series["scores"].append(key | _summarize_subset(trials, final_scores, indexes))
            if is_single_problem:
                target_runtimes = runtimes[np.ix_(indexes, ert_indexes)]
                ert = compute_expected_runtimes(target_runtimes, consumed[indexes]) / (
                    TICKS_PER_SECOND if axis.is_time else 1
                )
                fields = {
                    "trials": len(indexes),
                    "target": _round_values(targets[ert_indexes]),
                    "ert": _round_values(ert, digits=10),
                    "successes": np.isfinite(target_runtimes).sum(axis=0).tolist(),
                }
                series["ert"].append(key | fields)
        for dimension, indexes in group_indexes([case.dimension for case in cases]).items():
            key = {"algorithm": label, "dimension": dimension}
            series["scaling"].append(key | _summarize_subset(trials, final_scores, indexes))
    return {**series, "sweeps": list(_generate_sweep_entries(ranking))}


def compute_expected_runtimes(runtimes: Floats, consumed: Floats) -> Floats:
    """Return the ERT of each target: the budget consumed until success or termination, divided by the successes.

    `runtimes` is indexed by trial and target, and `consumed` is each trial's total.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.minimum(runtimes, consumed[:, None]).sum(axis=0) / np.isfinite(runtimes).sum(axis=0)


def flatten_series(series: Series) -> Iterator[list[Any]]:
    """Yield a CSV row for each index of an entry's lists, repeating its scalar fields."""
    for entry in series:
        length = max((len(value) for value in entry.values() if isinstance(value, list)), default=1)
        for index in range(length):
            yield [value[index] if isinstance(value, list) else value for value in entry.values()]


def describe_scopes(comparison: Comparison) -> dict[str, dict[str, Any]]:
    """Return each scope's `title`, `is_single_problem`, and `members`, which maps its problems to a dimension."""
    cases = comparison.cases
    scopes: dict[str, dict[str, Any]] = {}
    for view in _generate_views(comparison):
        title = f"{view.scope} {comparison.metadata.titles.get(view.scope, '')}".strip()
        scopes.setdefault(view.scope, {"title": title, "is_single_problem": view.is_single_problem, "members": {}})
        for index in view.indexes:
            scopes[view.scope]["members"][_get_scope_name(cases[index].problem)] = cases[index].dimension
    return scopes


def _generate_views(comparison: Comparison) -> Iterator[_View]:
    """Yield all views. As in COCO, the dimensions of a scalable suite are never pooled."""
    cases = comparison.cases
    metadata = comparison.metadata
    for dimension, indexes in group_indexes(
        [case.dimension if metadata.is_scalable else _ALL for case in cases]
    ).items():
        yield _View(dimension, _ALL, is_single_problem=False, indexes=indexes)
        for group, function_ids in metadata.groups.items():
            if members := [index for index in indexes if cases[index].number in function_ids]:
                yield _View(dimension, group, is_single_problem=False, indexes=members)
        for problem, positions in group_indexes([cases[index].problem for index in indexes]).items():
            members = [indexes[position] for position in positions]
            yield _View(dimension, _get_scope_name(problem), is_single_problem=True, indexes=members)


def _get_scope_name(problem: str) -> str:
    """Return `problem`, with a space appended if it collides with the scope of all problems."""
    return f"{problem} " if problem == _ALL else problem


def _get_min_plotted_error(comparison: Comparison) -> float:
    """Return the positive lower bound to which errors are clipped on the log scale."""
    if comparison.has_quantile_targets:
        errors = comparison.get_attribute_array("error")
        return float(errors[errors > 0].min(initial=1.0))
    return float(comparison.targets[comparison.targets > 0].min())


def _select_ert_targets(comparison: Comparison) -> list[int]:
    """Return the indexes of the targets in the ERT table: evenly spaced quantiles, powers of ten, or else all."""
    targets = comparison.targets
    if comparison.has_quantile_targets:
        return list(range(0, len(targets), _QUANTILE_TARGET_STRIDE))
    powers_of_ten = [
        index for index, target in enumerate(targets) if target > 0 and abs(math.log10(target) + 0.5) % 1 == 0.5
    ]
    return powers_of_ten or list(range(len(targets)))


def _generate_sweep_entries(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """Yield the ranking's scores, margins and rank for each parameter of each setting in a sweep."""
    ranked_rows = {row.algorithm: (rank, row) for rank, row in enumerate(ranking.rows, 1)}
    for label in ranking.comparison.trials:
        origin = ranking.comparison.origins[label]
        if not (sweep := origin.get_sweep()):
            continue
        rank, row = ranked_rows[label]
        score_margin, final_margin = _round_values(np.array([row.margin, row.final_margin]), digits=17)
        for parameter, value in sweep["values"].items():
            yield {
                "sweep": sweep["label"] + origin.suffix,
                "parameter": parameter,
                "value": value if type(value) in (int, float) else str(value),
                "others": " ".join(f"{key}={other}" for key, other in sweep["values"].items() if key != parameter),
                "score": row.score,
                "final": row.final,
                "score_margin": score_margin,
                "final_margin": final_margin,
                "rank": rank,
            }


def _summarize_subset(trials: list[TrialResult], final_scores: Floats, indexes: list[int]) -> dict[str, Any]:
    """Return the mean scores and the time per evaluation of the trials at `indexes`."""
    subset = [trials[index] for index in indexes]
    score = compute_exact_mean(np.array([trial.score for trial in subset]))
    [microseconds] = _round_values(np.array([compute_microseconds_per_evaluation(subset)]))
    return {"score": score, "final": compute_exact_mean(final_scores[indexes]), "microseconds": microseconds}


def _compute_quartiles(errors: Floats) -> dict[str, list[float | None]]:
    """Return the quartiles of each column. They are not interpolated, since some errors may be infinite."""
    sorted_errors = np.sort(errors, axis=0)
    return {name: _round_values(sorted_errors[math.ceil(q * len(errors)) - 1]) for name, q in _QUARTILES.items()}


def _round_values(values: Floats, digits: int = 4) -> list[float | None]:
    """Round `values` to `digits` significant digits, and replace those that are not finite with None."""
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values.tolist()]
