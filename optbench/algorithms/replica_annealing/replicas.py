"""Replicas of a spin system in SIMD lanes, in the narrowest dtype that can represent every local field."""

from typing import Any, NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng, copy_array
from optbench.compiled.decorators import inlined, kernel, vectorised
from optbench.compiled.rng import HIGH_HALF, draw_index, extract_index, hash_counter
from optbench.compiled.simd import VECTOR_BYTES, allocate_lanes, compute_losses, flip_where_allowed
from optbench.spaces.spins.space import Spins, compute_energy

_THRESHOLD_COUNT = 1 << 14


class Replicas(NamedTuple):
    """The replicas and their buffers.

    Weights, fields and energies are multiples of `unit`. A flip changes the energy by twice its half delta.
    """

    space: Spins
    unit: float
    spins: Array  # [spin, replica]: 0 for up, -1 for down
    weights: Array
    fields: Array  # external fields
    all_up_fields: Array  # each spin's local field when all its neighbours are up
    exponentials: Array  # shuffled quantiles of the exponential distribution
    thresholds: Array  # `exponentials` times T / 2
    energies: Array
    half_deltas: Array  # buffer: one spin's half delta in each replica
    x: Array  # buffer for one replica, as +1 and -1


def create_replicas(space: Spins, rng: Rng) -> Replicas:
    """Create one replica with random spins for each lane."""
    couplings = space.couplings
    n = len(space.best)
    edge_sources = np.repeat(np.arange(n), np.diff(couplings.row_starts.astype(int)))
    max_field = float((np.bincount(edge_sources, np.abs(couplings.strengths), n) + np.abs(couplings.h)).max()) or 1.0
    unit, dtype = _select_unit_and_dtype(np.concatenate([couplings.strengths, couplings.h]), max_field)
    all_up_fields = np.bincount(edge_sources, couplings.strengths, n) + couplings.h
    weights, fields, all_up_fields = (
        (array / unit).astype(dtype) for array in (couplings.strengths, couplings.h, all_up_fields)
    )

    spins = allocate_lanes(n, dtype)
    half_deltas = allocate_lanes(1, dtype)[0]
    spins -= rng.integers(2, size=spins.shape, dtype=np.int8)
    quantiles = rng.permutation(-np.log((np.arange(_THRESHOLD_COUNT) + 0.5) / _THRESHOLD_COUNT)).astype(np.float32)
    exponentials = np.append(quantiles, quantiles[:VECTOR_BYTES])
    return Replicas(
        space=space,
        unit=unit,
        spins=spins,
        weights=weights,
        fields=fields,
        all_up_fields=all_up_fields,
        exponentials=exponentials,
        thresholds=np.zeros(len(exponentials), dtype),
        energies=np.zeros(len(half_deltas)),
        half_deltas=half_deltas,
        x=space.best.copy(),
    )


def _select_unit_and_dtype(coefficients: Array, max_field: float) -> tuple[float, Any]:
    """Return the energy unit and the narrowest dtype in which `coefficients` and `max_field` can be represented.

    Max-cut and QUBO problems with integer weights have coefficients that are multiples of 1/4.
    """
    quarters = np.abs(4 * coefficients)
    if max_field < 1e15 and np.array_equal(quarters, np.rint(quarters)):
        unit = float(np.gcd.reduce(quarters.astype(np.int64)) or 4) / 4
        for dtype in (np.int8, np.int16):
            if max_field / unit <= np.iinfo(dtype).max:
                return unit, dtype
    return max_field, np.float32


@kernel
def run_sweeps(replicas: Replicas, temperature: float, end_progress: float, rng: Rng) -> int:
    """Run Metropolis sweeps, at least one, until the budget's progress is `end_progress`. Return their number.

    A flip is accepted if its half delta is at most T E / 2, where E is exponentially distributed, which gives the
    Metropolis probability. Each spin reads the thresholds of its replicas at a random offset in one long array.
    """
    counter = replicas.space.counter
    spins = replicas.spins
    thresholds = replicas.thresholds
    rng_counter = draw_index(1 << 62, rng)
    max_threshold = 127.0 if spins.itemsize == 1 else 32767.0  # the maxima of int8 and int16
    _compute_thresholds(
        replicas.exponentials, np.float32(temperature / replicas.unit / 2), np.float32(max_threshold), thresholds
    )
    sweep_count = 0
    while counter.count_evaluations(spins.size):
        for i in range(len(spins)):
            _compute_half_deltas(replicas, i)
            offset = extract_index(hash_counter(rng_counter + i), HIGH_HALF, _THRESHOLD_COUNT)
            flip_where_allowed(spins, i, replicas.half_deltas, thresholds[offset:])
        rng_counter = rng_counter + len(spins)
        sweep_count += 1
        if counter.get_progress() >= end_progress:
            break
    return sweep_count


@kernel
def update_energies(replicas: Replicas) -> None:
    """Compute `replicas.energies`, and update the space's best solution from the best replica."""
    energies = replicas.energies
    space = replicas.space
    best = 0
    for lane in range(len(energies)):
        energies[lane] = 0.0
    for i in range(len(replicas.spins)):
        _compute_half_deltas(replicas, i)
        _add_energies(replicas.half_deltas, replicas.spins[i], float(replicas.fields[i]), energies)
    for lane in range(len(energies)):
        best = lane if energies[lane] < energies[best] else best
    if space.couplings.offset + replicas.unit * energies[best] < space.counter.state.best + 1e-5 * replicas.unit:
        for i in range(len(replicas.x)):
            replicas.x[i] = 1 + 2 * replicas.spins[i, best]
        if space.counter.state.evaluations and space.counter.update_best(compute_energy(space.couplings, replicas.x)):
            copy_array(replicas.x, space.best)


@kernel
def copy_replicas(replicas: Replicas, targets: Array, sources: Array) -> None:
    """Overwrite replica `targets[k]` with replica `sources[k]`, for each k."""
    for row in replicas.spins:
        for k in range(len(targets)):
            row[targets[k]] = row[sources[k]]


@inlined
def _compute_half_deltas(replicas: Replicas, i: int) -> None:
    """Write to `replicas.half_deltas` half the energy change of flipping spin `i` in each replica."""
    couplings = replicas.space.couplings
    first = couplings.row_starts[i]
    end = couplings.row_starts[i + 1]
    neighbours = couplings.neighbours[first:end]
    weights = replicas.weights[first:end]
    compute_losses(replicas.spins, i, neighbours, weights, replicas.all_up_fields[i], replicas.half_deltas)


@vectorised
def _compute_thresholds(exponentials: Array, factor: np.float32, max_threshold: np.float32, thresholds: Array) -> None:
    """Write `factor * exponentials`, clipped to `max_threshold`, to `thresholds`."""
    for k in range(len(thresholds)):
        thresholds[k] = min(factor * exponentials[k], max_threshold)


@vectorised
def _add_energies(half_deltas: Array, spins: Array, field: float, energies: Array) -> None:
    """Add one spin's contribution to the energy of each replica."""
    for lane in range(len(energies)):
        energies[lane] -= (half_deltas[lane] + field * (1 + 2 * spins[lane])) / 2
