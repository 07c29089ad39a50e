"""Run a trial on a COCO problem, logged by COCO's observer."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.controller import PartialResult, TrialController
from optbench.core.numbers import INTEGER
from optbench.core.problem import Outcome, Problem, SearchFunction
from optbench.core.reference import INFEASIBLE
from optbench.core.space import Space, evaluate_once
from optbench.core.traces import merge_traces
from optbench.digests import Fingerprint
from optbench.problems.coco.bindings import ProblemRequest, open_problem
from optbench.spaces.box.space import Box
from optbench.spaces.pareto.front import Front
from optbench.spaces.pareto.space import ParetoBox
from optbench.temp_files import create_trial_directory

BIOBJECTIVE = "bbob-biobj"
CONSTRAINED = "bbob-constrained"
_SUITES_WITH_LOGGED_ERRORS = ("bbob-noisy", CONSTRAINED)
"""Suites whose errors only COCO's logs contain: they cannot be computed from the returned values."""
_NOISY_FUNCTION_OFFSET = 100


@dataclass(frozen=True)
class CocoProblem(Problem):
    """One function, dimension and instance of a COCO suite."""

    suite: str
    archive: bool = False
    """Whether bbob-biobj logs every non-dominated point."""

    def get_fingerprint(self) -> Fingerprint:
        return Fingerprint.from_problem(self.name, f"{self.suite} {self.archive}")

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | ({"picture": "front"} if self.suite == BIOBJECTIVE else {})

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        """Run `search` under COCO's observer, which logs to a temporary directory."""
        front = Front(2, self.dimension) if self.suite == BIOBJECTIVE else None
        with create_trial_directory(small=not self.archive) as directory:
            with open_problem(self._create_request(directory, seed), controller, front) as box:
                box = box._replace(best=controller.share_solution(box.best))
                search(box)
            is_constrained = box.objective.state.is_constrained
            log_directory = f"{directory}/logs"
            logged_count = controller.evaluations - controller.unlogged
            if not logged_count or (is_constrained and not _has_logs(log_directory)):
                return Outcome()
            logs = _read_logs(log_directory, None if is_constrained else logged_count)
        return self._build_outcome(box, controller, front, logs)

    def _build_outcome(
        self, box: Box | ParetoBox, controller: TrialController, front: Front | None, logs: dict[str, str]
    ) -> Outcome:
        """Build the outcome, merging COCO's `logs` with the controller's trace into a trace of errors."""
        is_constrained = box.objective.state.is_constrained
        logs_by_suffix = {path.rpartition(".")[2]: text for path, text in logs.items()}
        dat = logs_by_suffix["dat"]
        error_column = 1 if front else 2
        target_rows = read_trace(dat, error_column)
        if front or self.suite in _SUITES_WITH_LOGGED_ERRORS:
            intermediate_rows = read_trace(logs_by_suffix["tdat"], error_column)
        else:
            optimum = float(re.findall(r"Fopt \((\S+)\)", dat)[0])
            intermediate_rows = controller.get_trace() - (controller.unlogged, optimum)
        trace = merge_traces(target_rows, intermediate_rows)
        if controller.unlogged:  # COCO's counts are too low, so the exports write this trial's logs from its trace
            trace = trace + np.array([controller.unlogged, 0])
            logs = {}

        if front:
            points, values = front.get_solution()
            reference = float(re.findall(r"reference value = (\S+)", dat)[0])
            return Outcome(max(0.0, reference - trace[-1, 1]), points, trace, logs, {"values": values})
        lower, upper, variable_types, _ = box.variables
        # Round the integer variables as COCO does.
        best = np.where(variable_types == INTEGER, np.floor(box.best + 0.5).clip(lower, upper), box.best)
        if is_constrained and controller.best >= INFEASIBLE:
            return Outcome(None, None, trace, logs, {"feasible": False})
        if controller.best == np.inf:  # every point was outside bbob-boxed's bounds
            return Outcome(None, None, trace, logs)
        return Outcome(controller.best, best.tolist(), trace, logs, {"feasible": True} if is_constrained else {})

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        """Rebuild the outcome of a killed trial, whose logs are lost, by re-evaluating its best point for the error."""
        if self.suite == BIOBJECTIVE or partial_result.trace[-1, 1] >= INFEASIBLE:
            return Outcome()

        def evaluate_best(space: Space, x0: Array | None = None) -> None:
            evaluate_once(space, partial_result.get_solution(like=space.best))

        reevaluated = self.run_on_space(evaluate_best, TrialController(2), 0)
        last_evaluation, best = partial_result.trace[-1]
        error = reevaluated.trace[-1, 1]
        previous_rows = partial_result.trace[:0]
        if self.suite not in _SUITES_WITH_LOGGED_ERRORS:
            optimum = best - error
            previous_rows = partial_result.trace[:-1] - (0, optimum)
        return Outcome(float(best), reevaluated.solution, np.vstack([previous_rows, (last_evaluation, error)]))

    def _create_request(self, directory: str, seed: int) -> ProblemRequest:
        """Build COCO's arguments, with the logs under `directory`.

        COCO uses the first match of a key anywhere in the options, so the path, which may contain any text, is last.
        """
        is_biobjective = self.suite == BIOBJECTIVE
        is_noisy = self.suite == "bbob-noisy"
        suite_options = (
            f"log_nondominated: {'all' if self.archive else 'none'}" if is_biobjective else "prefix: bbobexp"
        )
        options = (
            f'result_folder: logs algorithm_name: unnamed {suite_options} settings: "" outer_folder: "{directory}"'
        )
        function_index = self.number - _NOISY_FUNCTION_OFFSET if is_noisy else self.number
        functions = f"dimensions: {self.dimension} function_indices: {function_index}"
        selection = self.suite, f"instances: {self.instance}", functions
        return ProblemRequest(
            selection=selection,
            observer=self.suite if self.suite in (BIOBJECTIVE, CONSTRAINED) else "bbob",
            options=options,
            noise_seed=seed if is_noisy else None,
        )


def read_trace(dat: str, column: int = 2) -> Array:
    """Return the (evaluation, error) rows of one trial's block of a .dat file, as cocopp reads them.

    `column` is the index of the error. The columns before it count objective calls and any constraint calls.
    """
    rows = [line.split(None, 3) for line in dat.splitlines() if not line.startswith("%")]
    return np.array([(sum(map(float, row[:column])), float(row[column])) for row in rows])


def _has_logs(directory: str) -> bool:
    """Return whether COCO wrote logs, which it does not if only the constraints were evaluated."""
    return any(Path(directory).glob("*.info"))


def _read_logs(directory: str, call_count: int | None) -> dict[str, str]:
    """Read and remove the logs in `directory`, and return their texts by relative path.

    COCO ignores write errors, so raise OSError if a file is truncated. Each must end at evaluation `call_count`, unless
    that is None.
    """
    evaluations = call_count or r"\d+"
    logs = dict(sorted(_read_and_remove_files(directory)))
    logs_by_suffix = {path.rpartition(".")[2]: text for path, text in logs.items()}
    data_texts = [logs_by_suffix.get(suffix, "") for suffix in ("dat", "tdat")]
    last_lines = [text[text.rfind("\n", 0, -1) + 1 :] for text in data_texts]
    if not (
        all(text.endswith("\n") for suffix, text in logs_by_suffix.items() if suffix != "info")
        and re.search(rf":{evaluations}\|\S+e[-+]\d\d+$", logs_by_suffix.get("info", ""))
        and all(re.fullmatch(rf"{evaluations}\s.*\n", line) for line in last_lines)
        and ("adat" not in logs_by_suffix or logs_by_suffix["adat"].endswith(f"= {evaluations}\n"))
    ):
        raise OSError(f"COCO's log is truncated. Is the disk of {directory} full? Set TMPDIR to use another.")
    return logs


def _read_and_remove_files(directory: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the relative path and text of each file under `directory`, and remove the tree.

    One pass does both, which matters when a trial takes less than a millisecond.
    """
    for entry in list(os.scandir(directory)):
        if entry.is_dir():
            yield from _read_and_remove_files(entry.path, f"{prefix}{entry.name}/")
        else:
            with io.FileIO(entry.path) as file:
                yield prefix + entry.name, file.readall().decode().replace("\r\n", "\n")
            os.unlink(entry.path)  # noqa: PTH108
    os.rmdir(directory)  # noqa: PTH106
