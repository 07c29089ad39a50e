"""Chained Lin-Kernighan: the lecture's 2-opt at variable depth, with kicks to leave local optima.

- `chain`: a sequence of edge exchanges continues while its gain is positive (Lin and Kernighan, 1973).
- `candidates`: a step exchanges up to three edges, selected with spanning trees (Helsgaun, 2000).
- `kicks`: a kick is a double bridge (Martin, Otto and Felten, 1991).

The initial tour is a nearest-neighbour tour or, with asymmetric distances, a patched assignment (`patching`).
"""

from pydantic import Field

from optbench.algorithms.lin_kernighan.candidates import find_candidates
from optbench.algorithms.lin_kernighan.kicks import restart_tour, run_kicks, run_local_search, set_tour
from optbench.algorithms.lin_kernighan.patching import build_patched_tour
from optbench.algorithms.lin_kernighan.tour import LkTour, create_tour
from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.core.settings import NonNegative, PositiveCount
from optbench.spaces.tours.space import Tours

_MAX_ASSIGNMENT_CITIES = 1000  # the assignment problem takes O(N^3) time


class LinKernighan(Algorithm):
    """Chains of edge exchanges, with kicks: the best for short time limits and for very many cities."""

    source = "Ours, after Lin and Kernighan (1973), Martin, Otto and Felten (1991), and Helsgaun (2000)."
    kinds = ("tours",)
    libraries = ("scipy",)

    candidates: PositiveCount = Field(8, le=8, description="number of candidate edges for each city")
    depth: PositiveCount = Field(15, le=100, description="maximum steps in a chain; a step exchanges up to three edges")
    temperature: NonNegative = Field(
        2.0, description="typical increase in length accepted after a kick, in mean edge lengths; decreases to 0"
    )

    def depends_on_budget(self) -> bool:
        return self.temperature > 0

    def run(self, space: Tours, rng: Rng) -> None:
        self.improve_tour(self.create_initial_tour(space, rng), rng)

    def create_initial_tour(self, space: Tours, rng: Rng) -> LkTour:
        """Build and evaluate the initial tour, and compute the candidate edges."""
        tour = create_tour(space)
        cities = space.cities
        restart_tour(tour, rng)
        if not cities.symmetric and len(tour.x) <= _MAX_ASSIGNMENT_CITIES:
            set_tour(tour, build_patched_tour(cities.table))
        return tour._replace(candidates=find_candidates(space, tour.x, self.candidates))

    def improve_tour(self, tour: LkTour, rng: Rng) -> None:
        """Optimise and kick the best tour so far, until the budget ends."""
        set_tour(tour, tour.space.best)
        run_local_search(tour, self.depth)
        run_kicks(tour, self.depth, self.temperature, rng)
