"""Search algorithms as the no-free-lunch theorem defines them: the history determines a next, unvisited point."""

from typing import Literal

import numpy as np
from pydantic import Field

from optbench.adapters.black_box import BlackBox
from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.spaces.box.space import Box


class NoRevisit(Algorithm):
    """Evaluate the integers of a small range, each at most once."""

    source = "Lecture notes, after Wolpert and Macready (1997)."
    kinds = ("table",)  # the problems of `no_free_lunch.py`: functions between two small sets

    rule: Literal["in-order", "near-best", "far-from-best"] = Field(
        "near-best", description="how the next point is selected; near-best and far-from-best start in the middle"
    )

    def run(self, space: Box, rng: Rng) -> None:
        BlackBox(space).run_optimiser(self._run_search)

    def _run_search(self, problem: BlackBox) -> None:
        """Evaluate points in the order that `rule` gives, until none is unvisited."""
        unvisited = np.arange(problem.lower[0], problem.upper[0] + 1).tolist()
        best = (np.inf, 0.0)
        x = unvisited[0 if self.rule == "in-order" else len(unvisited) // 2]
        while True:
            best = min(best, (problem([x]), x))  # (value, point)
            unvisited.remove(x)
            if not unvisited:
                return
            if self.rule == "in-order":
                x = unvisited[0]
            else:
                select_point = max if self.rule == "far-from-best" else min
                x = select_point(unvisited, key=lambda point: abs(point - best[1]))
