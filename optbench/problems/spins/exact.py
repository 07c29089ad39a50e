"""Find the ground state of a small spin system by exhaustive search."""

import numpy as np

from optbench.compiled.arrays import Array

MAX_EXACT_SPINS = 20


def find_ground_state(pairs: Array, strength: Array, h: Array) -> Array:
    """Return the spins that minimise -sum J s s - sum h s, where `strength` is J for each of `pairs`.

    The table of all states' energies doubles with each spin. Bit k of an index is set if spin k is +1.
    """
    couplings = np.zeros((len(h), len(h)))
    np.add.at(couplings, (pairs.max(axis=1), pairs.min(axis=1)), strength)
    energies = np.zeros(1)
    for spin in range(len(h)):
        field = h[spin : spin + 1]
        for bond in couplings[spin, :spin]:
            field = np.concatenate([field - bond, field + bond])
        energies = np.concatenate([energies + field, energies - field])
    return 2 * (int(energies.argmin()) >> np.arange(len(h)) & 1) - 1
