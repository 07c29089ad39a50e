"""Rank a generation with few true evaluations, after Hansen, A Global Surrogate Assisted CMA-ES (lq-CMA-ES, 2019).

Clones are evaluated in growing batches, best prediction first, until the surrogate's ranking is accurate and stable.
"""

import math

from optbench.algorithms.opt_ia_plus.archive import (
    EvaluationArchive,
    evaluate_point,
    evaluate_to_slot,
    prefetch_if_new,
    repair_point,
)
from optbench.algorithms.opt_ia_plus.cma import CmaState
from optbench.algorithms.opt_ia_plus.local_model import (
    LocalModel,
    add_training_point,
    fit_model,
    predict_point,
    select_training_set,
    update_posterior,
    warp_value,
)
from optbench.algorithms.opt_ia_plus.newton import NewtonSolver, minimize_model
from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.decorators import outlined
from optbench.compiled.numerics import compute_kendall_tau, sort_indices

# Thresholds on Kendall's tau
_MIN_LOO_TAU_TO_INJECT = 0.2  # the surrogate's minimum as a clone
_MIN_LOO_TAU_TO_ACCEPT = 0.55  # the surrogate's ranking
_MIN_STABILITY_TAU = 0.65  # between the rankings before and after the last batch
_BATCH_GROWTH = 1.5


@outlined
def evaluate_clones(archive: EvaluationArchive, cma: CmaState, true_values: Array) -> None:
    """Evaluate every clone, into both `cma.values` and `true_values`."""
    for k in range(len(true_values)):
        prefetch_if_new(archive, cma.clones[k])
    for k in range(len(true_values)):
        cma.values[k] = true_values[k] = evaluate_point(archive, cma.clones[k])


@outlined
def evaluate_with_surrogate(
    archive: EvaluationArchive,
    cma: CmaState,
    model: LocalModel,
    newton: NewtonSolver,
    true_values: Array,
    previous_values: Array,
    evaluation_order: Array,
) -> None:
    """Fill `cma.values` with values to rank by, and `true_values` with the evaluated ones and NaN for the others.

    `previous_values` and `evaluation_order` are scratch arrays.
    """
    clones = cma.clones
    clone_count = len(true_values)
    workers = archive.box.count_workers()
    for k in range(clone_count):
        true_values[k] = math.nan
    select_training_set(model, archive, cma)
    fit_model(model)
    if newton.is_enabled and model.state.loo_tau >= _MIN_LOO_TAU_TO_INJECT:
        minimize_model(newton, model, cma, clones[-1])
    _predict_clones(archive, model, cma, true_values)

    evaluated_count = 0
    target_count = 1
    while evaluated_count < clone_count:
        priorities = previous_values
        for k in range(clone_count):
            priorities[k] = min(cma.values[k], 1e300) if math.isnan(true_values[k]) else math.inf
        sort_indices(priorities, evaluation_order)
        batch_size = -((evaluated_count - target_count) // workers) * workers  # rounded up to a multiple of workers
        batch = evaluation_order[: min(clone_count - evaluated_count, batch_size)]
        for k in batch:
            prefetch_if_new(archive, clones[k])
        for k in batch:
            slot = evaluate_to_slot(archive, clones[k])
            true_values[k] = archive.values[slot]
            add_training_point(model, cma, archive, slot)
        evaluated_count += len(batch)
        target_count = math.ceil(_BATCH_GROWTH * evaluated_count)

        update_posterior(model)
        copy_array(cma.values, previous_values)
        _predict_clones(archive, model, cma, true_values)
        is_accurate = model.state.loo_tau >= _MIN_LOO_TAU_TO_ACCEPT
        if is_accurate and compute_kendall_tau(previous_values, cma.values) >= _MIN_STABILITY_TAU:
            return
    copy_array(true_values, cma.values)


@outlined
def _predict_clones(archive: EvaluationArchive, model: LocalModel, cma: CmaState, true_values: Array) -> None:
    """Fill `cma.values` with warped values: the true one where there is one, and otherwise the prediction."""
    for k, value in enumerate(true_values):
        repair_point(archive, cma.clones[k])
        warped = predict_point(model, cma, archive.repaired) if math.isnan(value) else warp_value(model, value)
        cma.values[k] = math.inf if math.isnan(warped) or value == math.inf else warped
