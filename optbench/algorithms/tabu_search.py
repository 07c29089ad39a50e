"""Tabu search, from the lecture notes.

The notes' fixed-length list of reversed moves is stored as the iteration at which each entry expires, so a lookup is
O(1). The notes do not say what to do when the search stalls or every move is tabu: we reduce the step size, or restart.
"""

import math

import numpy as np
from pydantic import Field

from optbench.algorithms.local_search import LocalSearch
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import draw_index
from optbench.core.neighbourhood import TABU_SLOTS, LocalSearchSpace, TabuNeighbourhood
from optbench.core.settings import PositiveCount


class TabuSearch(LocalSearch):
    """Move to the best neighbour, even uphill, but never undo a recent move."""

    source = "Lecture notes, after Furukawa et al., Metaheuristics and Natural Computing."

    tenure: PositiveCount | None = Field(
        None, description="length of the tabu list; the default depends on the dimension"
    )
    aspiration: bool = Field(True, description="allow a tabu move that improves on the best value so far")
    patience: PositiveCount | None = Field(
        None,
        description="iterations without a new best before a smaller step size or a restart;"
        " the default depends on the dimension",
    )

    def run(self, space: LocalSearchSpace, rng: Rng) -> None:
        n = len(space.best)
        default_tenure, default_stall_iterations = {
            "box": (1, 2),
            "tours": (min(n // 3 + 1, 30), 20 * n),
            "spins": (min(n // 3, n // 10 + 10), 50 * n),
            "bits": (min(n // 3, n // 10 + 3), 5 * n),
            "orders": (min(n // 4, 7), 2 * n),
        }[space.get_spec().kind]
        tenure = self.tenure or default_tenure
        max_stall_iterations = self.patience or default_stall_iterations
        expiry = np.zeros(max(TABU_SLOTS, 2 * n), np.int64)
        _run_tabu_search(
            space.create_neighbourhood(self.moves), expiry, tenure, self.aspiration, max_stall_iterations, rng
        )


@kernel
def _run_tabu_search(
    neighbourhood: TabuNeighbourhood, expiry: Array, tenure: int, aspiration: bool, max_stall_iterations: int, rng: Rng
) -> None:
    """Run steps 1 to 3, with restarts, until the budget ends. `expiry` is the tabu list."""
    counter = neighbourhood.space.counter
    move_count = neighbourhood.count_moves()
    iteration = 0

    while counter.is_running():
        current_value = neighbourhood.restart(rng)  # step 1
        best_value = current_value
        iteration += tenure  # every entry of the tabu list expires
        stall_iterations = 0

        while counter.is_running():  # step 3
            iteration += 1
            selected_index = -1  # step 2: find the best move that is not tabu, and apply it
            selected_value = math.inf
            index = draw_index(move_count, rng)  # a random start breaks ties randomly
            for _ in range(move_count):
                index = index + 1 if index + 1 < move_count else 0
                changes_solution, move = neighbourhood.get_move(index)
                value = neighbourhood.evaluate_move(move, current_value) if changes_solution else math.inf
                if value < selected_value and (
                    neighbourhood.get_tabu_expiry(move, expiry) < iteration or (aspiration and value < best_value)
                ):
                    selected_index = index
                    selected_value = value
            if selected_index >= 0:
                move = neighbourhood.get_move(selected_index)[1]
                neighbourhood.forbid_reversal(move, expiry, iteration + tenure)
                neighbourhood.apply_move(move)
                current_value = selected_value

            if current_value < best_value:
                best_value = current_value
                stall_iterations = 0
            else:
                stall_iterations += 1
            if stall_iterations >= max_stall_iterations:
                if not neighbourhood.refine_moves():
                    break  # restart
                iteration += tenure
                stall_iterations = 0
