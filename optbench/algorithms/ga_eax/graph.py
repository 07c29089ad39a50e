"""The undirected graph on which crossover operates. A tour is stored as `links`: each node's two adjacent nodes.

With asymmetric distances, city c becomes a departure node c and an arrival node N + c, connected by an edge that every
tour must contain (Jonker and Volgenant, 1983). Crossover is therefore independent of direction.
"""

from typing import NamedTuple

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, outlined
from optbench.spaces.tours.cities import compute_distance
from optbench.spaces.tours.space import Tours

FORBIDDEN_LENGTH = 1 << 50


class EaxGraph(NamedTuple):
    """The problem, and the neighbour lists of its nodes."""

    space: Tours
    neighbours: Array  # [node, rank]: the nearest nodes


def create_graph(space: Tours) -> EaxGraph:
    """Create the graph, with two nodes for each city if the distances are asymmetric."""
    cities = space.cities
    n = len(space.best)
    if cities.symmetric:
        return EaxGraph(space, cities.neighbours.astype(np.int64))
    inward = cities.table.T + np.diag(np.full(n, FORBIDDEN_LENGTH))
    origins = inward.argsort(axis=1, kind="stable")[:, : cities.neighbours.shape[1]]
    return EaxGraph(space, np.concatenate([cities.neighbours + n, origins]).astype(np.int64))


def convert_to_links(graph: EaxGraph, tour: Array) -> Array:
    """Return the links of the permutation `tour`."""
    order = tour if graph.space.cities.symmetric else np.column_stack([tour + len(tour), tour]).ravel()
    links = np.empty((len(order), 2), np.int32)
    links[order, 0] = np.roll(order, 1)
    links[order, 1] = np.roll(order, -1)
    return links


@inlined
def get_edge_length(graph: EaxGraph, a: int, b: int) -> int:
    """Return the length of a-b: `FORBIDDEN_LENGTH` if no tour may contain it, and its negative if every tour must."""
    cities = graph.space.cities
    if cities.symmetric:
        return compute_distance(cities, a, b)
    origin = min(a, b)
    destination = max(a, b) - len(cities.xyz)
    if origin >= len(cities.xyz) or destination < 0:
        return FORBIDDEN_LENGTH
    return -FORBIDDEN_LENGTH if origin == destination else np.int64(cities.table[origin, destination])  # type: ignore[return-value]


@inlined
def get_links(links: Array, node: int) -> tuple[int, int]:
    return np.int64(links[node, 0]), np.int64(links[node, 1])  # type: ignore[return-value]


@inlined
def replace_link(links: Array, node: int, old: int, new: int) -> None:
    """Replace the link from `node` to `old` with a link to `new`."""
    links[node, int(links[node, 0] != old)] = new


@inlined
def get_next_node(links: Array, node: int, previous: int) -> int:
    """Return the node adjacent to `node` that is not `previous`."""
    return links[node, 0] + links[node, 1] - previous


@outlined
def convert_to_order(links: Array, order: Array, positions: Array) -> None:
    """Write the nodes in tour order to `order`, and their indexes to `positions`.

    The order starts at node 0. With asymmetric distances, its predecessor is the arrival node of the same city.
    """
    node = 0
    previous = links[0, int(links[0, 0] != len(links) // 2)]
    for k in range(len(links)):
        order[k] = node
        positions[node] = k
        node, previous = get_next_node(links, node, previous), node
