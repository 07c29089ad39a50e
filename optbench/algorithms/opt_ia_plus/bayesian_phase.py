"""Local Bayesian optimisation for the first few dozen evaluations per variable (the parameter `opening`)."""

import numpy as np

from optbench.algorithms.opt_ia_plus.acquisition import BayesianProposer
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, evaluate_batch
from optbench.algorithms.opt_ia_plus.external_rows import Rows
from optbench.compiled.arrays import Array, Rng
from optbench.core.numbers import CHOICE

_EVALUATIONS_PER_VARIABLE = 30
_EVALUATIONS_PER_VARIABLE_UP_TO_3D = 12  # a lineage adapts sooner in few dimensions
_WARM_BUDGET_FRACTION = 0.5  # of those, in addition to the rows of a history


def run_bayesian_phase(archive: EvaluationArchive, proposer: BayesianProposer, start: Array, rng: Rng) -> None:
    """Evaluate a Latin hypercube around `start` in a cold start, and then proposals up to the phase's budget."""
    n = len(start)
    box = archive.box
    workers = int(box.count_workers())
    initial_count = len(proposer.rows.values)
    budget = n * (_EVALUATIONS_PER_VARIABLE if n > 3 else _EVALUATIONS_PER_VARIABLE_UP_TO_3D)
    if proposer.is_warm:
        budget = initial_count + int(_WARM_BUDGET_FRACTION * budget)
    else:
        count = max(workers, 2 * n + 1 - initial_count)
        _evaluate_points(archive, proposer, sample_hypercube(archive, start, 0.5, count, rng))
    while len(proposer.rows.values) < budget and box.counter.is_running():
        _evaluate_points(archive, proposer, proposer.propose_batch(workers))


def sample_hypercube(archive: EvaluationArchive, centre: Array, width: float, count: int, rng: Rng) -> Array:
    """Return a Latin hypercube of at least `count` points that fill whole batches. It spans each choice's options."""
    count += -count % int(archive.box.count_workers())
    strata = rng.random((count, len(centre))).argsort(axis=0)
    hypercube = (strata + rng.random(strata.shape)) / count
    widths = np.where(archive.box.variables.variable_types == CHOICE, 1.0, width)
    return np.clip(centre - widths / 2, 0, 1 - widths) + widths * hypercube


def _evaluate_points(archive: EvaluationArchive, proposer: BayesianProposer, points: Array) -> None:
    values = evaluate_batch(archive, points)
    proposer.add_rows(Rows(points, values, values[:, None]))
