"""AB-cycles: closed walks over the edges that only one parent has, alternating between parents A and B."""

from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.rng import draw_index


class AbCycles(NamedTuple):
    """The cycles and their buffers. Cycle k is nodes[offsets[k]:offsets[k + 1]]; its first edge is from A."""

    nodes: Array
    offsets: Array
    unused_edges: Array  # [node, parent, 2]: the other ends of the edges not yet traversed
    unused_counts: Array  # [node, parent]: the number of those edges
    starts: Array  # the nodes at which the parents differ
    path: Array  # the current walk
    path_indexes: Array  # [node, parent]: the index in `path` at which that parent's edge left the node, or -1


def create_cycles(n: int) -> AbCycles:
    """Allocate the buffers for `n` nodes."""
    nodes, offsets, starts, path = np.zeros((4, 2 * n + 2), np.int64)
    return AbCycles(
        nodes=nodes,
        offsets=offsets,
        unused_edges=np.zeros((n, 2, 2), np.int32),
        unused_counts=np.zeros((n, 2), np.int8),
        starts=starts,
        path=path,
        path_indexes=np.full((n, 2), -1, np.int32),
    )


@outlined
def find_cycles(cycles: AbCycles, a: Array, b: Array, rng: Rng) -> int:
    """Decompose the differing edges of the links `a` and `b` into AB-cycles, and return the number of cycles.

    A random walk continues until it meets itself. That cycle is removed, and the walk continues from there.
    """
    start_count = _list_differences(cycles, a, b)
    count = 0
    path = cycles.path
    path_indexes = cycles.path_indexes
    for start in cycles.starts[:start_count]:
        path[0] = start
        length = 0
        while cycles.unused_counts[path[length], length & 1]:  # `length & 1` selects the parent
            path_indexes[path[length], length & 1] = length
            path[length + 1] = _take_edge(cycles, path[length], length & 1, rng)
            length += 1
            first = path_indexes[path[length], length & 1]
            if first >= 0:  # path[first:length] is a cycle
                for k in range(length - first):
                    cycles.nodes[cycles.offsets[count] + k] = path[first + k + (first & 1)]
                    path_indexes[path[first + k], (first + k) & 1] = -1
                cycles.offsets[count + 1] = cycles.offsets[count] + length - first
                count += 1
                length = first
    return count


@inlined
def _list_differences(cycles: AbCycles, a: Array, b: Array) -> int:
    """Record the edges that only one parent has, and return the number of nodes that have such edges."""
    start_count = 0
    for node in range(len(a)):
        a0 = a[node, 0]
        a1 = a[node, 1]
        b0 = b[node, 0]
        b1 = b[node, 1]
        if (min(a0, a1) != min(b0, b1)) | (max(a0, a1) != max(b0, b1)):
            a0, a1 = (a1, a0) if a0 in (b0, b1) else (a0, a1)  # a shared edge comes last
            b0, b1 = (b1, b0) if b0 == a1 else (b0, b1)
            unused_edges = cycles.unused_edges[node]
            unused_edges[0, 0] = a0
            unused_edges[0, 1] = a1
            unused_edges[1, 0] = b0
            unused_edges[1, 1] = b1
            cycles.unused_counts[node, 0] = cycles.unused_counts[node, 1] = 1 if a1 == b1 else 2
            cycles.starts[start_count] = node
            start_count += 1
    return start_count


@inlined
def _take_edge(cycles: AbCycles, node: int, parent: int, rng: Rng) -> int:
    """Remove a random unused edge of `parent` at `node`, and return its other end."""
    other = cycles.unused_edges[node, parent, draw_index(2, rng) if cycles.unused_counts[node, parent] == 2 else 0]
    _remove_edge(cycles, node, parent, other)
    _remove_edge(cycles, other, parent, node)
    return other


@inlined
def _remove_edge(cycles: AbCycles, node: int, parent: int, other: int) -> None:
    """Remove `other` from the unused edges of `parent` at `node`."""
    cycles.unused_counts[node, parent] -= 1
    if cycles.unused_edges[node, parent, 0] == other:
        cycles.unused_edges[node, parent, 0] = cycles.unused_edges[node, parent, 1]
