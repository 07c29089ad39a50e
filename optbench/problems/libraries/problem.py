"""Run a trial on a box-bounded function from an external library."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.controller import PartialResult, TrialController
from optbench.core.problem import Outcome, Problem, SearchFunction
from optbench.digests import Fingerprint
from optbench.spaces.box.space import create_box
from optbench.spaces.box.validation import REJECTED, UNCLIPPED
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective


class LibraryFunction(NamedTuple):
    """An objective with its bounds and, if known, its optimal value."""

    function: Callable[[Array], float]
    lower: Array
    upper: Array
    optimum: float | None
    is_bounded: bool = False
    """Whether a point outside the bounds gets the value infinity. If not, it is evaluated as given."""


@dataclass(frozen=True)
class LibraryProblem(Problem):
    """A library's problem. If its optimum is known, traces contain errors and a trial stops at the last target."""

    suite: str
    targets: tuple[float, ...] | None

    @abstractmethod
    def load_function(self) -> LibraryFunction:
        """Create the library's function object."""

    def get_fingerprint(self) -> Fingerprint:
        return Fingerprint.from_problem(self.name, self.suite)

    def describe_problem(self) -> dict[str, Any]:
        reference = {"value": None, "origin": "best found", "scaling": "order"}
        return super().describe_problem() | ({} if self.targets else {"reference": reference})

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        function, lower, upper, optimum, is_bounded = self.load_function()
        if self.targets and optimum is not None:
            controller.set_milestones(optimum + np.array(self.targets))
            controller.set_stop_value(optimum + self.targets[-1])
        objective = PythonObjective(function, self.dimension)
        box = create_box(
            controller.counter,
            create_variables(lower, upper),
            objective.compiled,
            REJECTED if is_bounded else UNCLIPPED,
        )
        box = box._replace(best=controller.share_solution(box.best))
        search(box)
        return _build_outcome(box.best, controller.get_trace(), optimum)

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        loaded = self.load_function()
        return _build_outcome(partial_result.get_solution(like=loaded.lower), partial_result.trace, loaded.optimum)


def _build_outcome(x: Array, trace: Array, optimum: float | None) -> Outcome:
    """Build the outcome from the best point `x`, converting `trace` to errors if `optimum` is known."""
    return Outcome(float(trace[-1, 1]), x.tolist(), trace - (0, optimum or 0)) if len(trace) else Outcome()
