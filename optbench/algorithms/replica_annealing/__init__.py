"""Simulated annealing of many replicas at once, one in each SIMD lane.

The worst replicas are periodically replaced by the best, as in population annealing (Hukushima and Iba, 2003).
"""

import math

import numpy as np
from pydantic import Field

from optbench.algorithms.replica_annealing.replicas import (
    Replicas,
    copy_replicas,
    create_replicas,
    run_sweeps,
    update_energies,
)
from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import Positive
from optbench.core.space import evaluate_once
from optbench.spaces.spins.couplings import Couplings
from optbench.spaces.spins.space import Spins

_LEVEL_COUNT = 200  # temperature levels
_QUENCH_START = 0.985  # fraction of the budget after which the temperature is 0
_SWEEPS_PER_SELECTION = 60  # computing the energies costs about five sweeps


class ReplicaAnnealing(Algorithm):
    """Anneal up to 64 replicas in parallel, and replace the worst by the best: the fastest on spins and QUBOs."""

    source = "Ours, after Hukushima and Iba (2003)."
    kinds = ("spins",)

    hot: Positive = Field(1.0, description="initial T, in units of a spin's typical field from its neighbours")
    cold: Positive = Field(0.3, description="final T, in units of a typical coupling; T decreases linearly")
    selection: float = Field(0.06, ge=0, le=0.5, description="fraction of the replicas that each selection replaces")

    def depends_on_budget(self) -> bool:
        return True

    def run(self, space: Spins, rng: Rng) -> None:
        evaluate_once(space, space.best.copy())
        replicas = create_replicas(space, rng)
        counter = space.counter
        sweeps_since_selection = 0
        field, coupling = _compute_typical_scales(space.couplings)
        initial_temperature = self.hot * field
        final_temperature = self.cold * coupling
        start_progress = counter.get_progress()
        temperature_change = final_temperature - initial_temperature
        temperature = initial_temperature
        register_metrics(replicas.spins[:, 0], temperature=lambda: temperature)
        while True:
            progress = (counter.get_progress() - start_progress) / (1 - start_progress + 1e-12)
            is_quenching = progress >= _QUENCH_START or counter.estimate_remaining() < 3 * replicas.spins.size
            temperature = 0.0
            if not is_quenching:
                temperature = initial_temperature + temperature_change * progress / _QUENCH_START
            sweeps_since_selection += run_sweeps(replicas, temperature, counter.get_progress() + 1 / _LEVEL_COUNT, rng)
            if sweeps_since_selection >= _SWEEPS_PER_SELECTION or not counter.is_running():
                update_energies(replicas)
                self._replace_worst(replicas)
                sweeps_since_selection = 0
            if not counter.is_running():
                return

    def _replace_worst(self, replicas: Replicas) -> None:
        """Overwrite the fraction `selection` of the replicas that have the highest energies with the lowest."""
        order = replicas.energies.argsort(kind="stable")
        count = math.ceil(self.selection * len(replicas.energies))
        copy_replicas(replicas, order[len(order) - count :], order[:count])


def _compute_typical_scales(couplings: Couplings) -> tuple[float, float]:
    """Return a typical local field and the median absolute coupling.

    The field is that of all but one of a spin's neighbours. The spins begin to order near that temperature.
    """
    squares = np.square(couplings.strengths)
    if not squares.any():
        return 0.0, 0.0
    squared_fields = np.diff(np.append(0, squares.cumsum())[couplings.row_starts])
    coupling = float(np.median(np.abs(couplings.strengths[squares > 0])))
    return math.sqrt(max(np.median(squared_fields[squared_fields > 0]) - coupling**2, coupling**2)), coupling
