"""The spaces of bit strings and of permutations of 0..N-1."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import draw_bits, draw_index
from optbench.core.counter import EvaluationCounter
from optbench.core.neighbourhood import TabuNeighbourhood
from optbench.core.space import ProblemSpec
from optbench.spaces.box.space import create_spec
from optbench.spaces.box.variables import Variables, consume_x0, has_x0
from optbench.spaces.discrete.moves import apply_discrete_move, decode_move
from optbench.spaces.discrete.neighbourhood import DiscreteNeighbourhood
from optbench.spaces.feasibility import evaluate_objective
from optbench.spaces.objective import Objective, request_prefetch
from optbench.spaces.tours.space import sample_permutation, validate_permutation


class Discrete(NamedTuple):
    """A `Space` of bit strings or permutations, in which each evaluation calls the objective."""

    counter: EvaluationCounter
    variables: Variables
    objective: Objective
    is_permutation: bool
    best: Array
    external_point: Array  # scratch: a solution from an external optimiser

    def evaluate(self, x: Array) -> float:
        if not self.counter.count_evaluation():
            return math.inf
        value = evaluate_objective(self.objective, self.counter, x)
        if self.counter.update_best(value):
            copy_array(x, self.best)
        return value

    def sample(self, x: Array, rng: Rng) -> None:
        if self.is_permutation:
            sample_permutation(x, rng)
        else:
            for i in range(len(x)):
                x[i] = draw_index(2, rng)

    def start(self, x: Array, rng: Rng) -> None:
        if has_x0(self.variables):
            consume_x0(self.variables, x)
        else:
            self.sample(x, rng)

    def perturb_point(self, x: Array, rng: Rng) -> None:
        apply_discrete_move(x, decode_move(len(x), self.is_permutation, draw_bits(rng)))

    def count_workers(self) -> int:
        return int(self.objective.state.workers)

    def prefetch_point(self, x: Array) -> None:
        request_prefetch(self.objective, x)

    def evaluate_external(self, x: Array, values: Array) -> None:
        if self.is_permutation:
            validate_permutation(x, self.external_point)
        else:
            _validate_bits(x)
        copy_array(x, self.external_point)
        is_within_budget = self.counter.is_running()
        self.evaluate(self.external_point)
        values[0] = self.objective.values[0] if is_within_budget else math.inf

    def get_spec(self) -> ProblemSpec:
        n = len(self.best)
        bounds = np.full(n, 0), np.full(n, n - 1 if self.is_permutation else 1)
        kind = "orders" if self.is_permutation else "bits"
        return replace(create_spec(kind, self.variables, self.objective), bounds=bounds)

    def create_neighbourhood(self, moves: Iterable[str]) -> TabuNeighbourhood:
        return DiscreteNeighbourhood(self, self.best.copy(), self.best.copy())


def create_discrete(
    counter: EvaluationCounter, variables: Variables, objective: Objective, is_permutation: bool
) -> Discrete:
    """Return a space whose `best` starts as the identity permutation or as all zeros."""
    n = len(variables.lower)
    best = np.arange(n) if is_permutation else np.zeros(n, int)
    return Discrete(counter, variables, objective, is_permutation, best, best.copy())


@inlined
def _validate_bits(x: Array) -> None:
    for bit in x:
        if bit != 0 and bit != 1:
            raise ValueError("each bit of x must be 0 or 1")
