"""One batch of proposals from the rows of a history, for workers that the running search leaves idle."""

import numpy as np

from optbench.algorithms.opt_ia_plus.acquisition import MAX_DIMENSION, BayesianProposer
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, round_points
from optbench.algorithms.opt_ia_plus.external_rows import Rows, estimate_distribution
from optbench.algorithms.opt_ia_plus.noisy_search import NoisyProposer
from optbench.compiled.arrays import Array, Rng

_MIN_CANDIDATES = 100
_CANDIDATES_PER_POINT = 10
_MAX_SPACED_ROWS = 200  # from which a space-filling point keeps its distance


def propose_single_batch(archive: EvaluationArchive, rows: Rows, pending_points: Array, rng: Rng) -> Array:
    """Return a point for each worker, best first, or fewer if the domain has too few that are not known or pending."""
    batch_size = int(archive.box.count_workers())
    n = len(archive.best)
    candidates = np.empty((0, n))
    if np.isfinite(rows.values).sum() > min(n, MAX_DIMENSION):
        sigma, covariance = estimate_distribution(rows)
        if n <= MAX_DIMENSION:
            proposer = (NoisyProposer if archive.state.is_noisy else BayesianProposer)(archive, rng)
            proposer.train_on_rows(rows, sigma)
            candidates = proposer.propose_batch(batch_size, pending_points)
        else:
            candidates = archive.best + sigma * rng.standard_normal((batch_size, n)) @ np.linalg.cholesky(covariance).T
    known_points = np.concatenate([rows.points, pending_points])
    batch = _remove_duplicates(round_points(archive.box, candidates), known_points)
    occupied_points = np.concatenate([known_points, batch])
    return np.concatenate([batch, _sample_spaced_points(archive, occupied_points, batch_size - len(batch), rng)])


def _remove_duplicates(candidates: Array, known_points: Array) -> Array:
    """Return the distinct `candidates` that are not among `known_points`, in their order."""
    known_keys = {point.tobytes() for point in known_points}
    indexes = {point.tobytes(): index for index, point in reversed(list(enumerate(candidates)))}
    return candidates[sorted(index for key, index in indexes.items() if key not in known_keys)]


def _sample_spaced_points(archive: EvaluationArchive, occupied_points: Array, count: int, rng: Rng) -> Array:
    """Return up to `count` new points. Each is the farthest of a few random ones from all points so far."""
    n = len(archive.best)
    if not count:
        return np.empty((0, n))
    candidates = rng.uniform(0, 1, (max(_MIN_CANDIDATES, _CANDIDATES_PER_POINT * count), n))
    candidates = _remove_duplicates(round_points(archive.box, candidates), occupied_points)
    distances = _compute_distances(candidates, occupied_points[-_MAX_SPACED_ROWS:]).min(axis=1, initial=n)
    indexes = []
    for group in np.array_split(np.arange(len(candidates)), count):
        if len(group):
            # Without the weight, the farthest point would usually be in a corner.
            centrality = 1 - np.sqrt(np.square(candidates[group] - 0.5).mean(axis=1)) * 1.5
            indexes.append(group[(distances[group] * centrality).argmax()])
            distances = np.minimum(distances, _compute_distances(candidates, candidates[indexes[-1:]])[:, 0])
    return candidates[indexes]


def _compute_distances(a: Array, b: Array) -> Array:
    """Return the distances between the rows of `a` and `b`. Importing scipy's `cdist` takes longer than a batch."""
    return np.sqrt(np.abs(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T))
