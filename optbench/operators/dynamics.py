"""Update rules that the optimisers and the neural networks share: stochastic acceptance, and descent."""

import math

import numpy as np

from optbench.compiled.arrays import Rng
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import ALL_BITS, RANDOM_BITS, draw_index, extract_fraction
from optbench.core.neighbourhood import Neighbourhood

_BUCKET_BITS = 10
_BUCKET_COUNT = 1 << _BUCKET_BITS
# Indexed by [heat_bath, bucket]: the delta from which every random number in that bucket rejects the move.
with np.errstate(divide="ignore"):
    _DELTA_THRESHOLDS = np.log(_BUCKET_COUNT / np.arange(_BUCKET_COUNT + 1) - np.array([[0], [1]]))


@inlined
def is_accepted(delta: float, heat_bath: int, bits: int) -> bool:
    """Return True with probability 1 / (exp(delta) + heat_bath), using the random `bits`.

    `delta` is the increase in energy divided by the temperature. `heat_bath` is 0 for the Metropolis rule and 1 for
    the Boltzmann machine's. A `delta` of NaN, from one undefined value to another, is accepted.
    """
    # The table decides all but one case in _BUCKET_COUNT without calling `exp`.
    bucket = bits >> (RANDOM_BITS - _BUCKET_BITS)
    if delta >= _DELTA_THRESHOLDS[heat_bath & 1, bucket]:
        return False
    if not delta >= _DELTA_THRESHOLDS[heat_bath & 1, bucket + 1]:
        return True
    return extract_fraction(bits, ALL_BITS) * (math.exp(delta) + heat_bath) < 1


@inlined
def descend_to_minimum(network: Neighbourhood, energy: float, rng: Rng) -> float:
    """Update neurons until none would change, and return the energy. The lecture notes give no stopping rule."""
    neuron_count = network.count_moves()
    stall_count = 0
    while stall_count < 2 * neuron_count and network.space.counter.is_running():
        # Select neurons at random. After `neuron_count` consecutive updates without a change, test each in order.
        _, neuron = network.get_move(
            draw_index(neuron_count, rng) if stall_count < neuron_count else stall_count - neuron_count
        )
        new_energy = network.evaluate_move(neuron, energy)
        stall_count += 1
        if new_energy < energy:  # an input of zero leaves the neuron unchanged
            network.apply_move(neuron)
            energy = new_energy
            stall_count = 0
    return energy
