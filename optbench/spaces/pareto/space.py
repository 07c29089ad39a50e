"""The space of real vectors between bounds, with several objectives."""

import math
from typing import NamedTuple

from optbench.compiled.arrays import Array, Rng
from optbench.core.counter import EvaluationCounter
from optbench.core.reference import INFEASIBLE
from optbench.core.space import ProblemSpec
from optbench.spaces.box.space import create_spec
from optbench.spaces.box.validation import CLIPPED, Validation, create_validation, evaluate_external_point
from optbench.spaces.box.variables import Variables, resample_coordinate, sample_start, sample_uniform
from optbench.spaces.feasibility import evaluate_objective
from optbench.spaces.objective import Objective, request_prefetch
from optbench.spaces.pareto.front import Front, ParetoArchive, append_point


class ParetoBox(NamedTuple):
    """A `Space` with several objectives, which archives the feasible non-dominated points."""

    counter: EvaluationCounter
    variables: Variables
    objective: Objective
    best: Array  # always the centre, because no single point is best
    validation: Validation
    archive: ParetoArchive

    def evaluate(self, x: Array) -> float:
        """Return the first objective's value, encoded with its feasibility. All values are in `objective.values`."""
        if not self.counter.count_evaluation():
            return math.inf
        first_value = evaluate_objective(self.objective, self.counter, x)
        if first_value >= INFEASIBLE:
            return first_value
        for value in self.objective.values:
            if not math.isfinite(value):
                return math.inf
        append_point(self.archive, self.objective.values, x)
        return first_value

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
        return create_spec("pareto", self.variables, self.objective)


def create_pareto_box(
    counter: EvaluationCounter, variables: Variables, objective: Objective, front: Front, outside: int = CLIPPED
) -> ParetoBox:
    """Return a box that archives into `front`. `outside` is the policy for out-of-bounds points."""
    centre = (variables.lower + variables.upper) / 2
    return ParetoBox(counter, variables, objective, centre, create_validation(len(centre), outside), front.archive)
