"""The space of real vectors between bounds, with one objective."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.core.counter import EvaluationCounter
from optbench.core.metrics import register_metrics
from optbench.core.neighbourhood import TabuNeighbourhood
from optbench.core.space import Kind, ProblemSpec
from optbench.spaces.box.neighbourhood import BoxNeighbourhood
from optbench.spaces.box.validation import CLIPPED, Validation, create_validation, evaluate_external_point
from optbench.spaces.box.variables import Variables, has_x0, resample_coordinate, sample_start, sample_uniform
from optbench.spaces.feasibility import evaluate_objective
from optbench.spaces.objective import Objective, request_prefetch


class Box(NamedTuple):
    """A `Space` of real vectors between bounds."""

    counter: EvaluationCounter
    variables: Variables
    objective: Objective
    best: Array
    validation: Validation

    def evaluate(self, x: Array) -> float:
        if not self.counter.count_evaluation():
            return math.inf
        value = evaluate_objective(self.objective, self.counter, x)
        if self.counter.update_best(value):
            copy_array(x, self.best)
        return value

    def sample(self, x: Array, rng: Rng) -> None:
        sample_uniform(self.variables, x, rng)

    def start(self, x: Array, rng: Rng) -> None:
        sample_start(self.variables, x, rng)

    def perturb_point(self, x: Array, rng: Rng) -> None:
        resample_coordinate(self.variables, x, rng)

    def count_workers(self) -> int:
        return int(self.objective.state.workers)

    def prefetch_point(self, x: Array) -> None:
        request_prefetch(self.objective, x)

    def evaluate_external(self, x: Array, values: Array) -> None:
        evaluate_external_point(self, x, values)

    def get_spec(self) -> ProblemSpec:
        return create_spec("box", self.variables, self.objective)

    def create_neighbourhood(self, moves: Iterable[str]) -> TabuNeighbourhood:
        x = self.best.copy()
        step_sizes = np.zeros(len(self.best))
        register_metrics(x, step_size=step_sizes.mean)
        return BoxNeighbourhood(self, x, step_sizes)


def create_spec(kind: Kind, variables: Variables, objective: Objective) -> ProblemSpec:
    """Return the `ProblemSpec` of a space with these variables and this objective."""
    return ProblemSpec(
        kind=kind,
        dimension=len(variables.lower),
        bounds=(variables.lower, variables.upper),
        objectives=len(objective.values),
        variable_types=variables.variable_types,
        x0=variables.x0.copy() if has_x0(variables) else None,
        is_constrained=bool(objective.state.is_constrained),
        workers=int(objective.state.workers),
    )


def create_box(counter: EvaluationCounter, variables: Variables, objective: Objective, outside: int = CLIPPED) -> Box:
    """Return a box whose `best` starts at the centre. `outside` is the policy for out-of-bounds points."""
    centre = (variables.lower + variables.upper) / 2
    return Box(counter, variables, objective, centre, create_validation(len(centre), outside))
