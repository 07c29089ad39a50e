"""Test whether stored trials still hold when their problem runs a program, whose reads cannot be observed."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from optbench.compiled.rng import preserve_global_generators
from optbench.execution.local import Backend
from optbench.execution.trial import Trial
from optbench.fingerprint.file_tracking import UNTRACKED, track_reads
from optbench.objective.definition import ProblemDefinition
from optbench.objective.domains import Domain, Params
from optbench.objective.executors import evaluate_points
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.objective.verification import verify_rows
from optbench.results.storage import Storage

type _StoredSolution = tuple[Any, EvaluationResult]
"""A solution as JSON data, and those of its objective and constraint values that the record has."""


def find_unreproducible_trials(storage: Storage, trials: list[Trial], backend: Backend) -> tuple[set[str], list[str]]:
    """Evaluate up to three stored solutions of each problem whose `trials` have untracked inputs.

    Returns:
        The keys of the trials of each problem that now gives another result, and a message for each such problem.
    """
    untracked_keys = {
        key
        for digests_json, keys in storage.group_keys_by_files_read().items()
        if UNTRACKED in json.loads(digests_json)
        for key in keys
    }
    trials_by_problem: dict[int, list[Trial]] = {}
    for trial in trials:
        if trial.key in untracked_keys and trial.problem.get_user_code():
            trials_by_problem.setdefault(id(trial.problem), []).append(trial)
    if not trials_by_problem:
        return set(), []

    from optbench.problems.custom.problem import CustomProblem

    best_values = {stored.key: stored.best for stored in storage.iterate_finished()}
    stale_keys: set[str] = set()
    messages = []
    for problem_trials in trials_by_problem.values():
        problem = problem_trials[0].problem
        if not isinstance(problem, CustomProblem) or problem.definition.noisy:
            continue
        keys = [trial.key for trial in problem_trials]
        solutions = [pair for key in keys for pair in _load_solutions(storage, key, best_values.get(key))]
        # The code is pickled first, so that a remote process can import the modules of the definition's functions.
        find_mismatch = functools.partial(_find_mismatch, problem.codes, problem.definition, solutions)
        if mismatch := backend.call_function(find_mismatch):
            stale_keys.update(keys)
            messages.append(f"the values of {problem.name} changed ({mismatch})")
    return stale_keys, messages


def _load_solutions(storage: Storage, key: str, best: float | None) -> Iterator[_StoredSolution]:
    """Yield the best solution of the trial `key`, or those of its front."""
    details = json.loads(storage.load_solution_json(key))
    if "values" in details:
        for solution, values in zip(details["solution"], details["values"], strict=True):
            yield solution, EvaluationResult(values, None, 0.0)
    elif best is not None:
        yield details["solution"], EvaluationResult([best], details.get("constraints"), 0.0)
    elif details.get("constraints"):  # an infeasible solution is stored without its objective value
        yield details["solution"], EvaluationResult([0.0], details["constraints"], 0.0, "infeasible")


def _find_mismatch(codes: object, definition: ProblemDefinition, solutions: list[_StoredSolution]) -> str | None:
    """Describe a stored result that the objective no longer gives. Return None if there is none, or if it is noisy."""
    by_row = {tuple(pair[0].values() if isinstance(pair[0], dict) else pair[0]): pair for pair in solutions}
    evaluated: list[tuple[Row, EvaluationResult]] = []

    def evaluate_row(row: Row) -> EvaluationResult:
        solution, stored = by_row[row]
        (result,) = evaluate_points(definition, [_decode_solution(definition.domain, solution)], seed=len(evaluated))
        constraint_values = result.constraint_values if stored.constraint_values else None
        result = EvaluationResult(stored.values if stored.failure else result.values, constraint_values, 0.0)
        evaluated.append((row, result))
        return result

    with preserve_global_generators(), track_reads():
        try:
            mismatch = verify_rows([(row, result) for row, (_, result) in by_row.items()], evaluate_row)
            is_noisy = mismatch and verify_rows(evaluated[-1:], evaluate_row)
        except (Exception, SystemExit) as error:  # raised by the objective; the trials report its traceback
            return f"it now raises {type(error).__name__}"
    return None if is_noisy else mismatch


def _decode_solution(domain: Domain, solution: Any) -> Params:
    """Return the parameters of a stored `solution`, without the rounding error of a logarithmic coordinate."""
    params = domain.decode_params(domain.encode_params(solution))
    if isinstance(params, dict):
        return {name: solution[name] if type(value) is float else value for name, value in params.items()}
    return params
