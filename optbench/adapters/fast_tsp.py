"""The package fast-tsp, at its defaults."""

import numpy as np

from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.core.space import ProblemSpec, evaluate_once
from optbench.errors import InputError, require_module
from optbench.spaces.tours.cities import compute_distance_table
from optbench.spaces.tours.space import Tours

_MAX_DISTANCE = 65535


class FastTsp(Algorithm):
    """Iterated Lin-Kernighan search in C++. It needs `seconds`, and reports only its final tour."""

    source = "fast-tsp. Needs the baselines extra."
    kinds = ("tours",)
    libraries = ("fast-tsp",)
    max_variables = 15_000  # it takes a full table
    needs_seconds = True

    def check_problem(self, problem: ProblemSpec) -> None:
        require_module("fast_tsp", "baselines")

    def depends_on_budget(self) -> bool:
        return True

    def run(self, space: Tours, rng: Rng) -> None:
        """Shuffle the cities first: fast-tsp starts from their order, which in some files is an optimal tour."""
        import fast_tsp

        if not space.cities.symmetric:
            raise InputError("fast-tsp needs distances that are the same in both directions.")
        counter = space.counter
        order = rng.permutation(len(space.best)).astype(np.int32)
        evaluate_once(space, order)
        table = compute_distance_table(space.cities, None if counter.is_running() else 0)
        if counter.is_running():
            table = table[np.ix_(order, order)] - min(0, table.min())
            table = np.rint(table * min(1, _MAX_DISTANCE / max(table.max(), 1))).astype(np.uint16)
            remaining_seconds = counter.state.seconds * (1 - counter.get_progress())
            tour = order[fast_tsp.find_tour(table, max(remaining_seconds, 1e-3))]
            counter.state.checkpoint += 2  # its tour counts, although it arrives slightly after the deadline
            evaluate_once(space, tour)
