"""The candidate edges of each city, by Helsgaun's alpha-nearness on a sparse graph.

A minimum spanning tree has most edges in common with an optimal tour, especially after penalties on the cities have
moved their degrees towards 2 (Held and Karp). An edge's alpha is the increase in the tree's length if it must contain
that edge.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay, QhullError

from optbench.algorithms.lin_kernighan.trees import (
    SpanningTree,
    SparseGraph,
    build_one_tree,
    compute_alphas,
    compute_edge_lengths,
    create_tree,
)
from optbench.compiled.arrays import Array
from optbench.spaces.tours.space import Tours

_NEAREST_COUNT = 2  # nearest neighbours that are always candidates
_ASCENT_ITERATIONS = 100
_INITIAL_STEP = 0.2  # subgradient step sizes, in mean edge lengths
_FINAL_STEP = 0.005
_ASCENT_BUDGET_FRACTION = 0.1  # maximum fraction of the budget for the subgradient ascent
_MIN_SECONDS_PER_CITY = 1e-4  # of time budget: about five times the cost of building the graph


class CandidateEdges(NamedTuple):
    """The edges that a chain may add at each city, and the cities' penalties."""

    cities: Array  # [city, rank]
    costs: Array  # including the penalties; ascending in each row
    penalties: Array


def find_candidates(space: Tours, tour: Array, count: int) -> CandidateEdges:
    """Return up to `count` candidate edges for each city. `tour` is any valid tour.

    With asymmetric distances, or too little time to build the trees, the candidates are the nearest neighbours.
    """
    cities = space.cities
    n = len(tour)
    neighbours = space.cities.neighbours
    if not cities.symmetric or space.counter.state.seconds < _MIN_SECONDS_PER_CITY * n:
        graph = SparseGraph(np.arange(n + 1) * neighbours.shape[1], neighbours.ravel(), np.zeros(neighbours.size))
        compute_edge_lengths(graph, cities)
        return _sort_by_cost(neighbours, graph.lengths.reshape(neighbours.shape), np.zeros(n))

    graph = _build_sparse_graph(space, tour)
    tree = create_tree(n)
    penalties = _optimize_penalties(space, graph, tree)
    build_one_tree(graph, penalties, tree)
    alphas = np.zeros(len(graph.targets))
    compute_alphas(graph, penalties, tree, alphas)
    edge_sources = np.repeat(np.arange(n), np.diff(graph.offsets))
    edges_by_length = np.lexsort((graph.lengths, edge_sources))
    alphas[edges_by_length[graph.offsets[:-1, None] + np.arange(_NEAREST_COUNT)]] = 0
    edges_by_alpha = np.lexsort((graph.lengths, alphas, edge_sources))
    edges = edges_by_alpha[graph.offsets[:-1, None] + np.arange(min(count, neighbours.shape[1]))]
    neighbours = graph.targets[edges]
    return _sort_by_cost(neighbours, graph.lengths[edges] + penalties[neighbours] + penalties[:, None], penalties)


def _sort_by_cost(neighbours: Array, costs: Array, penalties: Array) -> CandidateEdges:
    """Return the candidates with each row in ascending order of cost."""
    order = costs.argsort(axis=1, kind="stable")
    return CandidateEdges(
        np.take_along_axis(neighbours, order, axis=1), np.take_along_axis(costs, order, axis=1), penalties
    )


def _build_sparse_graph(space: Tours, tour: Array) -> SparseGraph:
    """Return the graph of the neighbour edges, the Delaunay edges, and the edges of `tour`, which keep it connected."""
    cities = space.cities
    n = len(tour)
    pairs = [np.c_[np.arange(n).repeat(cities.neighbours.shape[1]), cities.neighbours.ravel()]]
    pairs.append(np.c_[tour, np.roll(tour, 1)])
    if space.counter.is_running():
        triangles = _compute_triangles(cities.xyz)
        pairs.append(np.c_[triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    a, b = np.concatenate(pairs).astype(np.int64).T
    keys = np.sort(np.concatenate([a * n + b, b * n + a]))
    keys = keys[np.append(True, keys[1:] > keys[:-1])]  # remove duplicates
    graph = SparseGraph(keys.searchsorted(np.arange(n + 1) * n), (keys % n).astype(np.int32), np.zeros(len(keys)))
    compute_edge_lengths(graph, cities)
    return graph


def _compute_triangles(xyz: Array) -> Array:
    """Return the Delaunay triangles in the plane of the two widest axes.

    The result is empty if the cities have no coordinates or are collinear.
    """
    if not xyz.any():
        return np.zeros((0, 3), int)
    widest_axes = np.ptp(xyz, axis=0).argsort()[1:]
    try:
        return Delaunay(xyz[:, widest_axes]).simplices
    except QhullError:
        return np.zeros((0, 3), int)


def _optimize_penalties(space: Tours, graph: SparseGraph, tree: SpanningTree) -> Array:
    """Return the penalties that give the highest lower bound on the tour length, by subgradient ascent."""
    counter = space.counter
    n = len(tree.degree)
    penalties = np.zeros(n)
    direction = np.zeros(n)
    best_penalties = np.zeros(n)
    best_bound = build_one_tree(graph, np.zeros(n), tree)
    mean_edge_length = abs(best_bound) / n
    start_progress = counter.get_progress()
    progress = 0.0
    for iteration in range(1, _ASCENT_ITERATIONS + 1):
        if not counter.is_running() or progress >= 1:
            break
        direction = 0.7 * (tree.degree - 2) + 0.3 * direction
        step_size = mean_edge_length * _INITIAL_STEP * (_FINAL_STEP / _INITIAL_STEP) ** progress
        penalties = penalties + step_size * direction
        bound = build_one_tree(graph, penalties, tree) - 2 * penalties.sum()
        if bound > best_bound:
            best_penalties = penalties
            best_bound = bound
        progress = max(
            iteration / _ASCENT_ITERATIONS, (counter.get_progress() - start_progress) / _ASCENT_BUDGET_FRACTION
        )
    return best_penalties
