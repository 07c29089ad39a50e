"""Hill climbing, from the lecture notes.

Departure: the notes stop only when every neighbour is worse, which cycles on a plateau. We stop when none is better.
"""

from typing import Literal

from pydantic import Field

from optbench.algorithms.local_search import LocalSearch
from optbench.compiled.arrays import Rng
from optbench.compiled.decorators import kernel
from optbench.core.neighbourhood import LocalSearchSpace, Neighbourhood


class HillClimbing(LocalSearch):
    """Move to a better neighbour while there is one, then restart."""

    source = "Lecture notes, after Furukawa et al., Metaheuristics and Natural Computing."

    improvement: Literal["best", "first"] = Field("best", description="which improving neighbour is selected")
    restarts: bool = Field(True, description="if false, stop at the first local optimum, as the notes do")

    def run(self, space: LocalSearchSpace, rng: Rng) -> None:
        _run_hill_climbing(space.create_neighbourhood(self.moves), self.improvement == "first", self.restarts, rng)


@kernel
def _run_hill_climbing(neighbourhood: Neighbourhood, first_improvement: bool, restarts: bool, rng: Rng) -> None:
    """Run steps 1 to 3. `best` and `local_best` are the notes' variables."""
    counter = neighbourhood.space.counter
    move_count = neighbourhood.count_moves()
    index = 0  # each scan of the neighbourhood continues where the previous one stopped

    while counter.is_running():
        best = neighbourhood.restart(rng)  # step 1
        while counter.is_running():
            local_best = best  # step 2
            selected_index = -1
            for _ in range(move_count):
                changes_solution, move = neighbourhood.get_move(index)
                value = neighbourhood.evaluate_move(move, best) if changes_solution else best
                if value < local_best:
                    local_best = value
                    selected_index = index
                index = index + 1 if index + 1 < move_count else 0
                if (first_improvement and selected_index >= 0) or not counter.is_running():
                    break

            if selected_index >= 0:  # step 3
                neighbourhood.apply_move(neighbourhood.get_move(selected_index)[1])
                best = local_best
            elif not neighbourhood.refine_moves():  # a local optimum, even at the smallest step size
                break
        if not restarts:
            return
