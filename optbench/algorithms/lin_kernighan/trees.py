"""Minimum spanning trees of a sparse graph whose cities have penalties."""

import math
from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, kernel
from optbench.spaces.tours.cities import Cities, compute_distance

_MAX_PATH_LENGTH = 500  # tree edges examined on a path, enough to estimate its maximum cost


class SparseGraph(NamedTuple):
    """A graph in CSR format: city a has edges to targets[offsets[a]:offsets[a + 1]]."""

    offsets: Array
    targets: Array
    lengths: Array


class SpanningTree(NamedTuple):
    """A tree rooted at city 0, and the buffers that build it."""

    parent: Array
    cost: Array  # of the edge to the parent
    rank: Array  # the order in which the cities were added, or -1
    degree: Array
    heap: Array  # binary min-heap of the cities adjacent to the tree, keyed by `cost`
    heap_index: Array  # each city's index in `heap`, or -1


def create_tree(n: int) -> SpanningTree:
    parent, rank, degree, heap, heap_index = np.zeros((5, n), np.int64)
    return SpanningTree(parent=parent, cost=np.zeros(n), rank=rank, degree=degree, heap=heap, heap_index=heap_index)


@kernel
def compute_edge_lengths(graph: SparseGraph, cities: Cities) -> None:
    """Fill `graph.lengths` with the distances."""
    for a in range(len(cities.xyz)):
        for k in range(graph.offsets[a], graph.offsets[a + 1]):
            graph.lengths[k] = compute_distance(cities, a, graph.targets[k])


@kernel
def build_one_tree(graph: SparseGraph, penalties: Array, tree: SpanningTree) -> float:
    """Build a minimum spanning tree (Prim), add a second edge to one leaf, and return the cost of this 1-tree."""
    for city in range(len(penalties)):
        tree.cost[city] = math.inf
        tree.rank[city] = -1
        tree.degree[city] = 0
        tree.heap_index[city] = -1
    tree.heap[0] = 0
    tree.parent[0] = 0
    tree.cost[0] = 0.0
    heap_size = 1
    total = 0.0
    for rank in range(len(penalties)):
        a = tree.heap[0]
        heap_size -= 1
        _sift_down(tree, tree.heap[heap_size], heap_size)
        tree.rank[a] = rank
        total += tree.cost[a]
        tree.degree[a] += rank > 0
        tree.degree[tree.parent[a]] += rank > 0
        for k in range(graph.offsets[a], graph.offsets[a + 1]):
            b = graph.targets[k]
            cost = graph.lengths[k] + penalties[a] + penalties[b]
            if tree.rank[b] < 0 and cost < tree.cost[b]:
                if tree.heap_index[b] < 0:
                    tree.heap_index[b] = heap_size
                    heap_size += 1
                tree.cost[b] = cost
                tree.parent[b] = a
                _sift_up(tree, b)
    return total + _add_leaf_edge(graph, penalties, tree)


@inlined
def _add_leaf_edge(graph: SparseGraph, penalties: Array, tree: SpanningTree) -> float:
    """Add a second edge to the leaf whose cheapest second edge costs most, and return that cost."""
    max_cost = -math.inf
    leaf = 0
    partner = 0
    for a in range(1, len(penalties)):
        if tree.degree[a] == 1:
            min_cost = math.inf
            second = 0
            for k in range(graph.offsets[a], graph.offsets[a + 1]):
                b = graph.targets[k]
                cost = graph.lengths[k] + penalties[a] + penalties[b]
                if b != tree.parent[a] and cost < min_cost:
                    min_cost = cost
                    second = b
            if min_cost > max_cost:
                max_cost = min_cost
                leaf = a
                partner = second
    tree.degree[leaf] += 1
    tree.degree[partner] += 1
    return max_cost


@kernel
def compute_alphas(graph: SparseGraph, penalties: Array, tree: SpanningTree, alphas: Array) -> None:
    """Write to `alphas` each edge's cost minus the maximum cost on the tree's path between its ends."""
    for a in range(len(penalties)):
        for k in range(graph.offsets[a], graph.offsets[a + 1]):
            u = a
            v = graph.targets[k]
            max_path_cost = -math.inf
            cost = graph.lengths[k] + penalties[u] + penalties[v]
            for _ in range(_MAX_PATH_LENGTH):
                u, v = (u, v) if tree.rank[u] > tree.rank[v] else (v, u)  # ascend from the later city
                max_path_cost = max(max_path_cost, tree.cost[u])
                u = tree.parent[u]
                if u == v:
                    break
            alphas[k] = max(cost - max_path_cost, 0.0)


@inlined
def _sift_up(tree: SpanningTree, city: int) -> None:
    """Restore the heap order after the cost of `city` has decreased."""
    heap_index = tree.heap_index[city]
    while heap_index > 0 and tree.cost[tree.heap[(heap_index - 1) // 2]] > tree.cost[city]:
        heap_parent = tree.heap[(heap_index - 1) // 2]
        tree.heap[heap_index] = heap_parent
        tree.heap_index[heap_parent] = heap_index
        heap_index = (heap_index - 1) // 2
    tree.heap[heap_index] = city
    tree.heap_index[city] = heap_index


@inlined
def _sift_down(tree: SpanningTree, city: int, heap_size: int) -> None:
    """Replace the root of the heap with `city`, and restore the heap order."""
    heap_index = 0
    while 2 * heap_index + 1 < heap_size:
        child = 2 * heap_index + 1
        child += child + 1 < heap_size and tree.cost[tree.heap[child + 1]] < tree.cost[tree.heap[child]]
        if tree.cost[tree.heap[child]] >= tree.cost[city]:
            break
        tree.heap[heap_index] = tree.heap[child]
        tree.heap_index[tree.heap[child]] = heap_index
        heap_index = child
    tree.heap[heap_index] = city
    tree.heap_index[city] = heap_index
