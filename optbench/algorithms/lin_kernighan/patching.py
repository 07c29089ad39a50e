"""An initial tour for asymmetric distances: the minimum-cost assignment of successors, patched (Karp, 1979)."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from optbench.compiled.arrays import Array


def build_patched_tour(table: Array) -> Array:
    """Solve the assignment problem for the distance matrix `table`, and merge its cycles into one tour."""
    n = len(table)
    costs = table + np.diag(np.full(n, np.inf))
    successors = linear_sum_assignment(costs)[1]
    cycle_count, cycle_labels = connected_components(coo_array((np.ones(n), (np.arange(n), successors)), (n, n)))
    for _ in range(cycle_count - 1):
        # Merge the smallest cycle into another, by the cheapest swap of two successors.
        labels, sizes = np.unique(cycle_labels, return_counts=True)
        is_inside = cycle_labels == labels[sizes.argmin()]
        a = np.flatnonzero(is_inside)[:, None]
        b = np.flatnonzero(~is_inside)
        deltas = costs[a, successors[b]] + costs[b, successors[a]] - costs[a, successors[a]] - costs[b, successors[b]]
        i, j = divmod(int(deltas.argmin()), len(b))
        successors[[a[i, 0], b[j]]] = successors[[b[j], a[i, 0]]]
        cycle_labels[is_inside] = cycle_labels[b[j]]
    tour = np.zeros(n, np.int32)
    for k in range(1, n):
        tour[k] = successors[tour[k - 1]]
    return tour
