"""The Hopfield network and the Boltzmann machine as optimisers, from the lecture notes (see docs/methods.md).

On spins, each neuron is a spin. On tours, the network is the notes' N x N network (in `optbench.spaces.tours`).

The notes give no weights. The defaults depart from Hopfield and Tank's, with which no tour is a stable state of
neurons that are 0 or 1.
"""

from typing import Any

from pydantic import Field

from optbench.algorithms.annealing import DEFAULTS, Annealer, AnnealingDefaults
from optbench.compiled.arrays import Rng
from optbench.compiled.decorators import kernel
from optbench.core.algorithm import Algorithm
from optbench.core.neighbourhood import Neighbourhood
from optbench.core.settings import Positive
from optbench.core.space import ProblemSpec
from optbench.errors import InputError
from optbench.operators.dynamics import descend_to_minimum

MAX_CITIES = 1000


class NetworkAlgorithm(Algorithm):
    """Base class of the algorithms that minimise a network's energy."""

    kinds = ("tours", "spins")

    a: Positive = Field(8.0, description="tours: A, the penalty for visiting a city twice")
    b: Positive = Field(8.0, description="tours: B, the penalty for two cities at one position")
    c: Positive = Field(4.1, description="tours: C, the penalty for a number of active neurons other than N")
    d: Positive | None = Field(
        None, description="tours: D, the weight of the distances, which are scaled to at most 1; by default 1 or less"
    )

    def check_problem(self, problem: ProblemSpec) -> None:
        self.require_kind("tours", problem.kind, "a", "b", "c", "d")
        if problem.kind == "tours" and problem.dimension > MAX_CITIES:
            raise InputError(
                f"an N x N network supports at most {MAX_CITIES} cities, but got {problem.dimension}."
                " Use simulated-annealing."
            )

    def create_network(self, space: Any) -> Neighbourhood:
        """Create the network for `space`, as a neighbourhood in which a move flips one neuron.

        Spins ignore the weights. On tours, `create_tour_network` derives D from the distances if `d` is None.
        """
        return space.create_network(self.a, self.b, self.c, self.d)


class Hopfield(NetworkAlgorithm):
    """Update random neurons until the energy is at a local minimum, then restart."""

    source = "Lecture notes, after Hopfield and Tank (1985)."

    def run(self, space: Any, rng: Rng) -> None:
        _run_descents(self.create_network(space), rng)


class Boltzmann(NetworkAlgorithm, Annealer):
    """A Hopfield network whose neurons fire with probability sigmoid(input / T), while T decreases."""

    source = "Lecture notes."

    a: Positive = Field(0.5, description=NetworkAlgorithm.model_fields["a"].description)
    b: Positive = Field(1.1, description=NetworkAlgorithm.model_fields["b"].description)
    c: Positive = Field(1.5, description=NetworkAlgorithm.model_fields["c"].description)

    def run(self, space: Any, rng: Rng) -> None:
        defaults = DEFAULTS["spins"]
        if space.get_spec().kind == "tours":
            # The initial T is `temperature`, in proportion to D, unless the user sets `temperature` or `acceptance`.
            defaults = AnnealingDefaults(
                acceptance=0.01, temperature_ratio=0.45, descent_moves=10, temperature=0.105 * (self.d or 1)
            )
        self.run_annealing(self.create_network(space), len(space.best), defaults, rng, heat_bath=True)


@kernel
def _run_descents(network: Neighbourhood, rng: Rng) -> None:
    """Descend from random states until the budget ends."""
    while network.space.counter.is_running():
        initial_energy = network.restart(rng)
        descend_to_minimum(network, initial_energy, rng)
