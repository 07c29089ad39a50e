"""Model-based methods for expensive objectives, at their libraries' defaults.

PyBADS's `non_box_cons` is called on thousands of candidates in each iteration, and here each call would cost an
evaluation. BADS therefore gets an exact penalty.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from optbench.adapters.library import LibraryMethod
from optbench.adapters.penalty import ExactPenalty
from optbench.adapters.scaled_problem import ScaledProblem
from optbench.compiled.arrays import Array, Rng
from optbench.core.history import Evaluations, History
from optbench.core.space import ProblemSpec
from optbench.errors import require_module


class Bads(LibraryMethod):
    """Direct search on a mesh, guided by a local Gaussian process, with restarts."""

    source = "PyBADS; Acerbi and Ma, Bayesian adaptive direct search (NeurIPS 2017). Needs the baselines extra."
    libraries = ("pybads",)
    library = "pybads"
    max_variables = 40

    def check_problem(self, problem: ProblemSpec) -> None:
        require_module("pybads", "baselines")
        super().check_problem(problem)

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        start = problem.draw_start(rng)
        if not problem.has_constraints(rng):
            self._run_bads(problem, problem, start, rng)
            return
        penalty = ExactPenalty(problem, rng)

        def evaluate_penalised(x: Array) -> float:
            increase_count = penalty.increase_count
            value = penalty(x)
            if penalty.increase_count > increase_count:
                raise _WeightsIncreased
            return value

        while True:
            try:
                return self._run_bads(evaluate_penalised, problem, start, rng)
            except _WeightsIncreased:
                start = penalty.find_best_point()

    def _run_bads(self, function: Callable[[Array], float], problem: ScaledProblem, start: Array, rng: Rng) -> None:
        from pybads import BADS

        options = {"display": "off", "show_tips": False, "random_seed": int(rng.integers(2**31))} | self.options
        logging.getLogger("BADS").disabled = True
        BADS(
            lambda x: function(np.ravel(x)),
            start,
            problem.lower,
            problem.upper,
            problem.lower,
            problem.upper,
            options=options,
        ).optimize()


class _WeightsIncreased(BaseException):
    """Ends a run of BADS whose stored values are outdated. PyBADS would log an `Exception` as an error."""


class Tpe(LibraryMethod):
    """The tree-structured Parzen estimator, Optuna's default sampler."""

    source = "Optuna; Bergstra, Bardenet, Bengio and Kégl (NeurIPS 2011). Needs the baselines extra."
    libraries = ("optuna",)
    library = "optuna"
    max_variables = 200
    takes_integers = True

    def check_problem(self, problem: ProblemSpec) -> None:
        require_module("optuna", "baselines")
        super().check_problem(problem)

    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        import optuna

        options: dict[str, Any] = {"seed": int(rng.integers(2**31))}
        has_constraints = problem.has_constraints(rng)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(**options | self.options))
        optuna.logging.set_verbosity(verbosity)
        distributions_by_name = {str(axis): _create_distribution(problem, axis) for axis in range(problem.dimension)}
        history = problem.history
        x0 = problem.pop_x0()
        if history:
            _add_history(study, problem, history, distributions_by_name)
        if x0 is not None and not (history and len(history.evaluations.values)):
            study.enqueue_trial(_create_params(problem, x0))
        batch_size = problem.black_box.workers if history and history.is_single_batch else 1
        while problem.estimate_remaining():
            trials = [study.ask(distributions_by_name) for _ in range(batch_size)]
            points = [np.array([trial.params[name] for name in distributions_by_name], float) for trial in trials]
            if batch_size > 1:
                problem.prefetch_points(points)
            for trial, x in zip(trials, points, strict=True):
                if has_constraints:
                    for index, value in enumerate(problem.compute_constraints(x)):
                        trial.set_constraint(str(index), value)
                study.tell(trial, problem.compute_objective(x) if has_constraints else problem(x))


def _add_history(study: Any, problem: ScaledProblem, history: History, distributions_by_name: dict[str, Any]) -> None:
    """Add the rows of `history` to `study` as trials, now and as they arrive. A pending point is a running trial."""
    from optuna.trial import TrialState, create_trial

    def add_trial(x: Array, **fields: Any) -> None:
        study.add_trial(create_trial(params=_create_params(problem, x), distributions=distributions_by_name, **fields))

    def add_evaluations(evaluations: Evaluations) -> None:
        for x, value, constraint_values in zip(*problem.convert_evaluations(evaluations), strict=True):
            constraints = {str(index): value for index, value in enumerate(constraint_values.tolist())}
            add_trial(x, value=float(value), constraints=constraints)

    add_evaluations(history.evaluations)
    for x in problem.scale_points(history.pending_points):
        add_trial(x, state=TrialState.RUNNING)
    history.listeners.append(add_evaluations)


def _create_params(problem: ScaledProblem, x: Array) -> dict[str, float]:
    return {str(axis): round(value) if problem.integrality[axis] else value for axis, value in enumerate(x.tolist())}


def _create_distribution(problem: ScaledProblem, axis: int) -> Any:
    from optuna import distributions

    if not problem.integrality[axis]:
        return distributions.FloatDistribution(problem.lower[axis], problem.upper[axis])
    low, high = int(np.ceil(problem.lower[axis])), int(np.floor(problem.upper[axis]))
    if problem.black_box.is_choice[axis]:
        return distributions.CategoricalDistribution(range(low, high + 1))
    return distributions.IntDistribution(low, high)
