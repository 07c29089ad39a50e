"""Weighted fair scheduling of the search strategies.

The strategy with the lowest accumulated cost runs next. An iteration costs its evaluations divided by the strategy's
weight, with a discount if it improved the best value.
"""

import math
from collections.abc import Iterator, Mapping

from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, is_constrained
from optbench.compiled.arrays import Rng
from optbench.core.space import evaluate_once

# The early and the late weight. Lineages find soon what a model can find; differential evolution needs thousands of
# evaluations.
_WEIGHTS = {"wide": (1, 1), "local": (1, 1), "near": (1, 1), "coordinate": (0.3, 0.3), "differential": (0.5, 12)}
_CONSTRAINED_WEIGHTS = {"wide": (0.1, 1), "local": (2, 2), "near": (3, 3), "differential": (0.1, 2)}
# Between these numbers of evaluations per variable, the weights are interpolated on a logarithmic scale.
_EARLY_EVALUATIONS = 200
_LATE_EVALUATIONS = 1000
_SUCCESS_COST_FACTOR = 0.3
_WIDE_INITIAL_COST = 40  # per variable. Under constraints a wide lineage has no surrogate, so it is delayed.


def schedule_strategies(archive: EvaluationArchive, strategies: Mapping[str, Iterator[None]], rng: Rng) -> None:
    """Advance the `strategies`, one iteration at a time, until the budget is exhausted."""
    box = archive.box
    state = archive.state
    n = len(archive.best)
    weights = _CONSTRAINED_WEIGHTS if is_constrained(archive) else _WEIGHTS
    costs = dict.fromkeys(strategies, 0.0)
    if is_constrained(archive) and "wide" in costs:
        costs["wide"] = _WIDE_INITIAL_COST * n
    while box.counter.is_running():
        name = min(costs, key=costs.__getitem__)
        previous_evaluations = int(state.evaluations)
        previous_best = float(state.best_value)
        next(strategies[name])
        evaluations = int(state.evaluations) - previous_evaluations
        if evaluations == 0:  # all of its points were in the archive: consume budget, so that the loop terminates
            evaluate_once(box, rng.uniform(box.variables.lower, box.variables.upper))

        has_improved = state.best_value < previous_best - 1e-9 * abs(previous_best)
        cost_factor = _SUCCESS_COST_FACTOR if has_improved else 1
        early, late = weights[name]
        costs[name] += cost_factor * (evaluations + 1) / _interpolate_weight(early, late, previous_evaluations / n)


def _interpolate_weight(early: float, late: float, evaluations_per_variable: float) -> float:
    progress = math.log(evaluations_per_variable / _EARLY_EVALUATIONS, _LATE_EVALUATIONS / _EARLY_EVALUATIONS)
    return early + min(max(progress, 0), 1) * (late - early)
