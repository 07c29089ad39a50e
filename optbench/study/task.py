"""The description of one search on a user's problem, and of its progress."""

import contextlib
import math
from dataclasses import dataclass
from typing import NamedTuple

from optbench.compiled.rng import preserve_global_generators
from optbench.core.algorithm import Algorithm
from optbench.core.controller import TrialController
from optbench.core.history import History
from optbench.core.reference import Floats
from optbench.core.search import run_search
from optbench.core.space import Space
from optbench.objective.definition import ProblemDefinition
from optbench.objective.race import Estimate


@dataclass(frozen=True)
class SearchTask:
    """A problem, an algorithm and the limits of a search."""

    definition: ProblemDefinition
    algorithm: Algorithm
    limit: int
    """The maximum number of evaluations."""
    seconds: float | None = None
    stop_value: float = -math.inf
    """The value, with the sign that is minimised, at which the search ends."""
    seed: int | None = None
    """The seed that the user gave."""

    def run_algorithm(
        self, space: Space, controller: TrialController, seed: int, history: History | None = None
    ) -> None:
        """Run the algorithm on `space`. If the user gave a seed, it also controls an optimiser's global generators."""
        seeds_global_generators = self.seed is not None and bool(self.algorithm.get_user_code())
        with preserve_global_generators() if seeds_global_generators else contextlib.nullcontext():
            run_search(
                self.algorithm,
                space,
                controller,
                seed,
                x0=self.definition.x0,
                history=history,
                seconds=self.seconds,
                seeds_global_generators=seeds_global_generators,
            )


class SearchSnapshot(NamedTuple):
    """What a search has reached."""

    evaluations: int
    seconds: float
    trace: Floats
    """Rows of (evaluation, best value so far), with the values minimised and encoded with their feasibility."""
    best_point: Floats
    best_constraint_values: list[float]
    failure_count: int
    outside_count: int = 0
    """The number of the journal's rows that lie outside the domain."""
    estimate: Estimate | None = None
    """On a noisy problem, the result. It replaces the trace and the best point."""
