"""`minimize`: one search on one function."""

import contextlib
import os
import reprlib
import secrets
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, OptimizeResult

from optbench.api.callbacks import SearchMonitor
from optbench.api.search import SCIPY_POPSIZE, create_task, notify_on_compilation, parse_settings
from optbench.core.controller import TrialController
from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.objective.evaluator import Evaluator
from optbench.objective.executors import Executor, MapRunner, ThreadedExecutor, create_executor
from optbench.objective.functions import ObjectiveFunctions
from optbench.study.driver import StudyDriver
from optbench.study.study import Study
from optbench.study.task import SearchSnapshot, SearchTask
from optbench.study.validation import FunctionTracker

_DIFFERENTIAL_EVOLUTION_OPTIONS = (
    "strategy",
    "tol",
    "atol",
    "mutation",
    "recombination",
    "polish",
    "init",
    "vectorized",
)


def minimize(
    f: Callable[..., Any] | None = None,
    bounds: ArrayLike | Bounds | Mapping[str, Any] | None = None,
    algorithm: Any = None,
    max_evaluations: int | None = None,
    seed: Any = None,
    *,
    permutation: int | None = None,
    x0: Any = None,
    args: Any = (),
    constraints: Any = None,
    equalities: Any = None,
    tolerance: float = 1e-6,
    integrality: ArrayLike | None = None,
    maximize: bool = False,
    target: float | None = None,
    seconds: float | None = None,
    noisy: bool = False,
    workers: int | Callable[..., Any] = 1,
    evaluation_timeout: float | None = None,
    on_error: str = "fail",
    callback: Callable[..., Any] | None = None,
    progress: bool = False,
    journal: str | os.PathLike[str] | None = None,
    trust_journal: bool = False,
    rng: Any = None,
    **parameters: Any,
) -> OptimizeResult:
    """Minimise a function.

    Args:
        f: The objective. It gets an array, or keywords if the variables have names, and returns a number.
        bounds: A (lower, upper) pair for each variable, or a dict of variables by name. In its place, `bits=N` or
            `permutation=N` has `f` called with an array of integers.
        algorithm: A name from `optbench list`, or an optimiser of your own. The default is opt-ia-plus, or
            simulated-annealing for bits and permutations.
        max_evaluations: The number of evaluations. The default is 1000 for each variable, or no limit with `seconds`.
        seed: An integer or one of numpy's generators. With one worker, the same seed gives the same search.
        permutation: The number of items to order, in place of `bounds`.
        x0: The point that is evaluated first.
        args: Further arguments of `f` and of the constraint functions.
        constraints: Functions whose values are <= 0 at a feasible point, or scipy's constraints.
        equalities: Functions whose values are within `tolerance` of 0 at a feasible point.
        tolerance: The tolerance of `equalities`.
        integrality: With a list of bounds, whether each variable is an integer.
        maximize: Whether to maximise `f`.
        target: A value at which the search ends.
        seconds: The time budget.
        noisy: Whether one point may give different values. The last tenth or so of the budget then selects `x` by
            its mean, and evaluates it afresh.
        workers: The number of parallel evaluations, -1 for all cores, or a function like `map`.
        evaluation_timeout: The seconds after which an evaluation is killed and counts as undefined.
        on_error: "skip" makes an exception of `f` an undefined value, and "fail" raises it.
        callback: Called with the result so far, or as `callback(x, convergence)`. Returning True ends the search.
        progress: Whether to print the best value once a second.
        journal: A CSV file to which each evaluation is written. The rows that it has count towards the result and
            the budget, and the search continues from them.
        trust_journal: Whether to use the journal's rows even if the function or `args` may have changed.
        rng: Another name for `seed`, as in scipy.
        **parameters: The algorithm's parameters.

    Returns:
        scipy's result, with `x`, `fun`, `success`, `nfev`, and a `history` of (evaluation, best value). Under
        constraints it also has `constraints` and `maxcv`. Under noise, `fun` is the mean of `fun_count` fresh
        values, with the standard error `fun_stderr` and the 95% confidence interval `fun_interval`.

    Raises:
        InputError: If an argument is invalid. Any exception during the search, Ctrl-C included, has the result so
            far as its attribute `result`.
    """
    if isinstance(algorithm, tuple | list):  # scipy's third argument is `args`
        args = algorithm
        algorithm = None
    f = parameters.pop("func", None) if f is None else f
    if not callable(f):
        raise InputError(f"f, the first argument of minimize, must be a function, but is {reprlib.repr(f)}.")
    if algorithm in (None, "opt-ia-plus") or str(algorithm).startswith("scipy:"):
        progress = parameters.pop("disp", False) or progress
        scipy_limit = _pop_scipy_limit(parameters, bounds)
        max_evaluations = scipy_limit if max_evaluations is None else max_evaluations
        _reject_scipy_options(parameters)
    settings = parse_settings(
        "minimize",
        bounds,
        seed if rng is None else rng,
        parameters,
        max_evaluations=max_evaluations,
        permutation=permutation,
        x0=x0,
        args=args if isinstance(args, Mapping | tuple | list) else (args,),
        tolerance=tolerance,
        integrality=integrality,
        maximize=maximize,
        target=target,
        seconds=seconds,
        noisy=noisy,
        workers=(os.process_cpu_count() or 1) if callable(workers) or workers == -1 else workers,
        evaluation_timeout=evaluation_timeout,
        on_error=on_error,
    )
    functions = settings.create_functions(f, constraints, equalities)
    definition = settings.create_definition(settings.create_domain(), functions)
    task = create_task(settings, definition, algorithm, parameters)
    monitor = SearchMonitor(task, callback, progress)
    executor: Executor | None
    if callable(workers):
        executor = ThreadedExecutor(MapRunner(workers, functions), definition.workers, None)
    else:
        executor = create_executor(definition, [], {})
    with notify_on_compilation():
        if journal is None and definition.workers == 1:
            _run_directly(task, executor, monitor)
        else:
            with contextlib.closing(Study(task, None if journal is None else Path(journal))) as study:
                _run_study(study, executor, monitor, trust_journal)
    return monitor.build_result()


def _run_directly(task: SearchTask, executor: Executor | None, monitor: SearchMonitor) -> None:
    """Let the algorithm's loop call the function, which has the least overhead."""
    controller = TrialController(task.limit)
    if not task.definition.noisy:
        controller.set_stop_value(task.stop_value)
    seed = secrets.randbits(48) if task.seed is None else task.seed
    evaluator = Evaluator(task.definition, controller, None, executor, seed)
    space = evaluator.create_space()

    def check_progress() -> int:
        next_check_at = monitor.check_progress(controller.evaluations)
        if monitor.has_stopped_search:
            controller.stop_search()
        return next_check_at

    def is_stopped_by_callback() -> bool:
        if not monitor.has_stopped_search:
            monitor.check_progress(controller.evaluations)
        return monitor.has_stopped_search

    monitor.build_snapshot = lambda: SearchSnapshot(
        evaluations=controller.evaluations,
        seconds=controller.get_elapsed(),
        trace=controller.get_trace(),
        best_point=space.best,
        best_constraint_values=evaluator.get_best_constraint_values(),
        failure_count=evaluator.failures.count,
        estimate=evaluator.race.compute_estimate() if evaluator.race else None,
    )
    if monitor.is_active:
        controller.set_callback(check_progress)
    with _attach_result_on_error(monitor):
        with evaluator:
            task.run_algorithm(space, controller, seed)
            evaluator.run_race(is_stopped_by_callback)
        monitor.report_end()


def _run_study(study: Study, executor: Executor | None, monitor: SearchMonitor, trusts_journal: bool) -> None:
    """Ask `study` for designs and evaluate them, starting from the rows of its journal."""
    functions = study.task.definition.source
    assert isinstance(functions, ObjectiveFunctions)
    tracker = FunctionTracker(study, functions) if study.journal else None
    monitor.build_snapshot = study.build_snapshot

    def handle_result() -> bool:
        if tracker:
            tracker.record_files()
        monitor.check_progress(len(study.table))
        return monitor.has_stopped_search

    with file_tracking.track_reads() if tracker else contextlib.nullcontext():
        if tracker:
            with study.open_transaction():
                tracker.validate_journal(trusts_journal)
        with _attach_result_on_error(monitor):
            try:
                StudyDriver(study, executor, handle_result).run()
            finally:
                if tracker and study.journal and study.journal.path.exists():
                    with study.open_transaction():
                        tracker.record_final_state()
            monitor.report_end()


def _pop_scipy_limit(parameters: dict[str, Any], bounds: Any) -> int | None:
    """Remove `maxiter`, `popsize` and `updating` from `parameters`, and return the evaluations that scipy allows."""
    parameters.pop("updating", None)
    if "maxiter" not in parameters and "popsize" not in parameters:
        return None
    dimension = np.size(bounds.lb) if isinstance(bounds, Bounds) else len(bounds)
    population_size = parameters.pop("popsize", SCIPY_POPSIZE) * dimension
    return (parameters.pop("maxiter") + 1) * population_size if "maxiter" in parameters else None


def _reject_scipy_options(parameters: dict[str, Any]) -> None:
    """Raise InputError for the keywords of scipy that have no meaning here."""
    if "method" in parameters:
        raise InputError(f"choose the method with algorithm={parameters['method']!r}.")
    for name in _DIFFERENTIAL_EVOLUTION_OPTIONS:
        if name in parameters:
            raise InputError(
                f"{name} is an option of scipy's differential evolution. Remove it, or give"
                f" algorithm='scipy:differential-evolution', options={{{name!r}: ...}}."
            )


@contextlib.contextmanager
def _attach_result_on_error(monitor: SearchMonitor) -> Iterator[None]:
    """Give an exception that leaves the block the result so far, if there have been evaluations."""
    try:
        yield
    except BaseException as error:
        result = monitor.build_result()
        if result.nfev:
            result.update(success=False, message=f"Ended by {type(error).__name__} after {result.nfev} evaluations.")
            with contextlib.suppress(AttributeError):
                error.result = result  # type: ignore[attr-defined]
            error.add_note(
                f"optbench: the best so far is {result.fun} at x = {result.x}. It is in this exception's `result`."
            )
        raise
