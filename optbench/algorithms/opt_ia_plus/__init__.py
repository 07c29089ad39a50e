"""Opt-IA, rebuilt to minimise the number of evaluations. docs/opt-ia-plus.md gives the source of each component.

A lineage is one run of surrogate-assisted CMA-ES, until the ageing operator terminates it. Its clones are
CMA-ES's offspring, and its hypermutation is CMA-ES's sampling. All components work in the unit cube (`archive.py`).
"""

import math
from collections.abc import Iterator

import numpy as np
from pydantic import Field

from optbench.algorithms.opt_ia_plus.acquisition import MAX_DIMENSION, BayesianProposer
from optbench.algorithms.opt_ia_plus.archive import (
    EvaluationArchive,
    create_archive,
    evaluate_batch,
    is_constrained,
    record_evaluation,
    repair_point,
)
from optbench.algorithms.opt_ia_plus.bayesian_phase import run_bayesian_phase
from optbench.algorithms.opt_ia_plus.cma import INITIAL_SIGMA
from optbench.algorithms.opt_ia_plus.compilation import COMPILATION_PLAN
from optbench.algorithms.opt_ia_plus.coordinate_search import is_separable, iterate_coordinate_search
from optbench.algorithms.opt_ia_plus.differential_evolution import iterate_differential_evolution
from optbench.algorithms.opt_ia_plus.external_rows import (
    ExternalRows,
    copy_archived_rows,
    estimate_distribution,
    scale_to_cube,
)
from optbench.algorithms.opt_ia_plus.local_model import compute_training_size
from optbench.algorithms.opt_ia_plus.noisy_search import MAX_MODEL_BUDGET, run_noisy_search
from optbench.algorithms.opt_ia_plus.restarts import LineageRunner, RestartKind
from optbench.algorithms.opt_ia_plus.scheduler import schedule_strategies
from optbench.algorithms.opt_ia_plus.single_batch import propose_single_batch
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.precompile import precompile_kernels
from optbench.core.algorithm import Algorithm
from optbench.core.counter import EvaluationCounter
from optbench.core.history import Evaluations, History
from optbench.core.settings import Count, NonNegative
from optbench.core.space import evaluate_once
from optbench.spaces.box.space import Box

_BAYESIAN_MAX_BUDGET = 50  # evaluations per variable. With a larger budget, lineages use these evaluations better.
_BAYESIAN_MIN_SIGMA = 0.01  # of a history. A lineage refines a converged one faster.
_BAYESIAN_MIN_SECONDS_PER_EVALUATION = 0.01
_COORDINATE_MIN_BUDGET = 20  # evaluations per variable, below which a warm start does not begin with coordinate search
_CONSTRAINED_ARCHIVE_CAPACITY = 400


class OptIAPlus(Algorithm):
    """An immune algorithm with adaptive hypermutation and a local surrogate: the fewest evaluations."""

    source = "optbench's own method, after Opt-IA, CMA-ES, lq-CMA-ES and jSO."
    kinds = ("box",)
    libraries = ("scipy",)
    max_variables = 200

    opening: bool | None = Field(
        None,
        description="begin with Bayesian optimisation; "
        f"by default, with noise or a budget of at most {_BAYESIAN_MAX_BUDGET} evaluations per dimension",
    )
    surrogate_budget: Count = Field(2000, description="evaluations per dimension after which the surrogate is disabled")
    model_minimum: bool = Field(True, description="replace one clone by the surrogate's minimum")
    gene_search: bool = Field(True, description="use coordinate search (Brent-STEP) while it improves the best value")
    populations: bool = Field(True, description="use differential evolution (L-SHADE, jSO) between restarts")
    hopeless: NonNegative = Field(
        0.3, description="terminate a lineage whose values vary by less than this fraction of their gap to the best"
    )
    births: tuple[RestartKind, ...] = Field(
        ("wide", "local", "near"),
        min_length=1,
        description="restart strategies: more clones (wide), an unexplored start (local), from the best point (near)",
    )

    def run(self, space: Box, rng: Rng) -> None:
        self.resume(space, _create_empty_history(len(space.best)), rng)

    def resume(self, space: Box, history: History, rng: Rng) -> None:
        is_compile_only = not space.counter.is_running()  # a run with no budget, to compile the kernels
        if not space.objective.state.is_constrained:
            precompile_kernels(COMPILATION_PLAN)

        # 1. Store the history's rows, or evaluate a first point.
        external_rows = ExternalRows(space, history)
        rows = external_rows.initial
        has_first_point = external_rows.has_defined_value() or history.is_single_batch
        first_evaluation = None if has_first_point else _evaluate_first_point(space, rng)
        is_noisy = bool(space.objective.state.allows_repeats)
        uses_noisy_search = is_noisy and self._allows_gaussian_process(space, math.inf)
        archive = _create_archive(space, MAX_MODEL_BUDGET if uses_noisy_search else 0)
        archive.state.is_noisy = is_noisy
        if first_evaluation:
            repair_point(archive, scale_to_cube(space, first_evaluation[0]))
            record_evaluation(archive, first_evaluation[1])
        external_rows.attach_archive(archive)
        if history.is_single_batch:
            pending_points = scale_to_cube(space, history.pending_points)
            evaluate_batch(archive, propose_single_batch(archive, rows, pending_points, rng))
            return
        is_warm = np.isfinite(rows.values).sum() > 2 * len(space.best)
        start = archive.best.copy()
        lineages = LineageRunner(archive, self.surrogate_budget, self.model_minimum, self.hopeless, rng)
        if uses_noisy_search:
            run_noisy_search(archive, lineages, rng)
            return
        strategies: dict[str, Iterator[None]] = {kind: lineages.iterate_restarts(kind) for kind in self.births}

        # 2. If the objective is separable, run coordinate search first.
        if self.gene_search and not is_constrained(archive) and not is_noisy:
            skips_test = is_warm and space.counter.estimate_remaining() < _COORDINATE_MIN_BUDGET * len(start)
            assume_separable = not skips_test and is_separable(archive, rng)
            strategies["coordinate"] = iterate_coordinate_search(archive, assume_separable, lineages.refine_best)
            if assume_separable:
                next(strategies["coordinate"])

        # 3. With a small budget, run Bayesian optimisation.
        sigma = estimate_distribution(rows)[0] if is_warm else INITIAL_SIGMA
        if self._uses_bayesian_phase(archive) and sigma >= _BAYESIAN_MIN_SIGMA:
            proposer = BayesianProposer(archive, rng)
            if is_warm:
                proposer.train_on_rows(rows, sigma)
            external_rows.listener = proposer.add_rows
            run_bayesian_phase(archive, proposer, start, rng)
            external_rows.listener = None
            start = archive.best.copy()

        # 4. Run the first lineage. Unlike a restart, it moves to a better point from elsewhere.
        external_rows.on_new_best = lineages.notify_external_best
        if is_warm:
            lineages.run_first(archive.best.copy(), *estimate_distribution(copy_archived_rows(archive)))
        else:
            lineages.run_first(start)
        external_rows.on_new_best = None

        # 5. Alternate between restarts, coordinate search and differential evolution.
        if self.populations:
            strategies["differential"] = iterate_differential_evolution(archive, rng)
        if is_compile_only:
            for strategy in strategies.values():
                next(strategy)
        if (is_noisy and not is_constrained(archive)) or _detect_noise(archive):
            archive.state.is_noisy = True
            strategies = {"wide": lineages.iterate_restarts("wide")}  # only a large population averages noise out
        schedule_strategies(archive, strategies, rng)

    def _uses_bayesian_phase(self, archive: EvaluationArchive) -> bool:
        n = len(archive.best)
        return self._allows_gaussian_process(archive.box, _BAYESIAN_MAX_BUDGET * n) and not is_constrained(archive)

    def _allows_gaussian_process(self, box: Box, max_budget: float) -> bool:
        is_enabled = _has_small_budget(box.counter, max_budget) if self.opening is None else self.opening
        return is_enabled and len(box.best) <= MAX_DIMENSION


def _create_empty_history(n: int) -> History:
    return History(Evaluations(np.empty((0, n)), np.empty(0), np.empty((0, 0))), pending_points=np.empty((0, n)))


def _create_archive(box: Box, min_capacity: int) -> EvaluationArchive:
    has_constraints = box.objective.state.constraint_count > 0
    capacity = _CONSTRAINED_ARCHIVE_CAPACITY if has_constraints else 5 * compute_training_size(len(box.best)) // 2
    return create_archive(box, max(capacity, min_capacity) + int(box.count_workers()))


def _evaluate_first_point(box: Box, rng: Rng) -> tuple[Array, float]:
    """Return a point and its value: `x0` or the centre, or else the first random point with a defined value."""
    lower, upper = box.variables.lower, box.variables.upper
    x0 = box.get_spec().x0
    x = (lower + upper) / 2 if x0 is None else x0
    value = evaluate_once(box, x)
    while value == math.inf and box.counter.is_running():
        x = rng.uniform(lower, upper)
        value = evaluate_once(box, x)
    return x, value


def _has_small_budget(counter: EvaluationCounter, max_budget: float) -> bool:
    """Return whether the budget is at most `max_budget`. Under a time limit, a fit must also take negligible time."""
    total_evaluations = counter.state.evaluations + counter.estimate_remaining()
    affordable_evaluations = counter.state.seconds / _BAYESIAN_MIN_SECONDS_PER_EVALUATION
    return total_evaluations <= min(max_budget, affordable_evaluations)


def _detect_noise(archive: EvaluationArchive) -> bool:
    """Evaluate the best point again, and return whether its value differs."""
    if is_constrained(archive) or not archive.box.counter.is_running():
        return False
    repair_point(archive, archive.best)
    objective_state = archive.box.objective.state
    objective_state.allows_repeats = True
    value = evaluate_once(archive.box, archive.x)
    is_noisy = not math.isclose(value, archive.state.best_value, rel_tol=1e-9, abs_tol=1e-12)
    objective_state.allows_repeats = is_noisy
    return is_noisy
