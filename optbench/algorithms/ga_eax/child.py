"""Creation of a child in place, in its first parent's links, so that the time depends on the changes and not on N."""

from typing import Any, NamedTuple

import numpy as np

from optbench.algorithms.ga_eax.graph import (
    FORBIDDEN_LENGTH,
    EaxGraph,
    get_edge_length,
    get_links,
    get_next_node,
    replace_link,
)
from optbench.compiled.arrays import Array
from optbench.compiled.decorators import inlined, outlined
from optbench.compiled.state import State
from optbench.spaces.tours.cities import INFINITE_DISTANCE
from optbench.spaces.tours.moves import get_city, wrap_position


class EaxWorkspaceState(State):
    """The mutable scalars of an `EaxWorkspace`."""

    modified_count: int
    stamp: int  # identifies the subtour that is being merged


class EaxWorkspace(NamedTuple):
    """The buffers for creating a child.

    The edges that an AB-cycle removes cut the parent into segments, which the added edges connect into subtours.
    """

    order: Array  # the nodes of the parent, in tour order
    positions: Array  # the index of each node in `order`
    modified_nodes: Array  # the nodes whose links may have changed
    is_modified: Array
    cuts: Array  # the positions at which segments begin, ascending
    segment_of: Array  # the segment of each node that ends one
    subtour_of: Array  # the subtour of each segment
    sizes: Array  # of the subtours
    members: Array  # the nodes of the subtour that is being merged
    stamps: Array  # `state.stamp` for each node in `members`
    best_child: Array  # the best child so far: a row (node, link, link) for each modified node
    state: EaxWorkspaceState


def create_workspace(n: int) -> EaxWorkspace:
    """Allocate a workspace for `n` nodes."""
    node_arrays: list[Any] = list(np.zeros((10, n), np.int64))  # the fields from `order` to `stamps`
    return EaxWorkspace._make([*node_arrays, np.zeros((n, 3), np.int32), EaxWorkspaceState.create()])


@outlined
def create_child(workspace: EaxWorkspace, links: Array, cycle: Array, graph: EaxGraph) -> int:
    """Apply the AB-cycle `cycle` to `links`, merge the subtours, and return the decrease in length."""
    gain = 0
    cuts = workspace.cuts[: len(cycle) // 2]
    for k in range(len(cuts)):
        before = get_city(cycle, 2 * k - 1)
        a = cycle[2 * k]
        b = cycle[2 * k + 1]
        after = get_city(cycle, 2 * k + 2)
        gain += get_edge_length(graph, a, b) - get_edge_length(graph, b, after)
        _change_link(workspace, links, a, b, before)
        _change_link(workspace, links, b, a, after)
        first = min(workspace.positions[a], workspace.positions[b])
        last = max(workspace.positions[a], workspace.positions[b])
        _insert_sorted(cuts[: k + 1], last if last == first + 1 else 0)
    subtours = _find_subtours(workspace, links, cuts)
    for _ in range(subtours - 1):
        gain -= _merge_smallest_subtour(workspace, links, cuts, workspace.sizes[:subtours], cycle, graph)
    return gain


@inlined
def get_parent_links(workspace: EaxWorkspace, node: int) -> tuple[int, int]:
    """Return the predecessor and the successor of `node` in the parent."""
    return get_city(workspace.order, workspace.positions[node] - 1), get_city(
        workspace.order, workspace.positions[node] + 1
    )


@inlined
def restore_parent(workspace: EaxWorkspace, links: Array) -> None:
    """Undo `create_child`."""
    for node in workspace.modified_nodes[: workspace.state.modified_count]:
        links[node, 0], links[node, 1] = get_parent_links(workspace, node)
        workspace.is_modified[node] = False
    workspace.state.modified_count = 0


@inlined
def flag_modified(workspace: EaxWorkspace, node: int) -> None:
    """Add `node` to the modified nodes, unless it is already one."""
    if not workspace.is_modified[node]:
        workspace.is_modified[node] = True
        workspace.modified_nodes[workspace.state.modified_count] = node
        workspace.state.modified_count += 1


@inlined
def _change_link(workspace: EaxWorkspace, links: Array, node: int, old: int, new: int) -> None:
    """Replace the link from `node` to `old` with a link to `new`, and flag `node` as modified."""
    flag_modified(workspace, node)
    replace_link(links, node, old, new)


@inlined
def _insert_sorted(cuts: Array, cut: int) -> None:
    """Insert `cut` into the ascending array `cuts`, whose last element is free."""
    k = len(cuts) - 1
    while k > 0 and cuts[k - 1] > cut:
        cuts[k] = cuts[k - 1]
        k -= 1
    cuts[k] = cut


@inlined
def _get_segment_ends(workspace: EaxWorkspace, cuts: Array, segment: int) -> tuple[int, int]:
    """Return the first and last position of `segment`. The last segment may wrap around."""
    return cuts[segment], wrap_position(workspace.order, get_city(cuts, segment + 1) - 1)


@inlined
def _find_subtours(workspace: EaxWorkspace, links: Array, cuts: Array) -> int:
    """Compute each segment's subtour and each subtour's size, and return the number of subtours."""
    for segment in range(len(cuts)):
        first, last = _get_segment_ends(workspace, cuts, segment)
        workspace.segment_of[workspace.order[first]] = workspace.segment_of[workspace.order[last]] = segment
        workspace.subtour_of[segment] = -1
    count = 0
    for start in range(len(cuts)):
        segment = start
        node = workspace.order[cuts[start]]
        previous = get_links(links, node)[0]
        workspace.sizes[count] = 0
        while workspace.subtour_of[segment] < 0:
            first, last = _get_segment_ends(workspace, cuts, segment)
            workspace.subtour_of[segment] = count
            workspace.sizes[count] += wrap_position(workspace.order, last - first) + 1
            if first != last:  # exit the segment at its other end
                end, inward = (last, -1) if node == workspace.order[first] else (first, 1)
                node = workspace.order[end]
                previous = get_city(workspace.order, end + inward)
            node, previous = get_next_node(links, node, previous), node
            segment = workspace.segment_of[node]
        count += workspace.sizes[count] > 0
    return count


@inlined
def _merge_smallest_subtour(
    workspace: EaxWorkspace, links: Array, cuts: Array, sizes: Array, cycle: Array, graph: EaxGraph
) -> int:
    """Merge the smallest subtour into another, and return the increase in length.

    The merge is the cheapest exchange of its edge a-b and an edge c-d of another subtour for a-c and b-d.
    """
    smallest = 0
    for subtour in range(len(sizes)):
        smallest = subtour if sizes[subtour] < sizes[smallest] else smallest
    members = workspace.members[: _collect_members(workspace, cuts, smallest)]

    best = (INFINITE_DISTANCE, 0, 0, 0, 0)
    evaluation_count = 0
    for a in members:
        for c in graph.neighbours[a]:
            if workspace.stamps[c] != workspace.state.stamp:
                best = _update_best_exchange(links, a, c, best, graph)
                evaluation_count += 4
    if best[0] > FORBIDDEN_LENGTH // 2:
        # No neighbour is outside the subtour. Use the nodes of the cycle, which visits the other subtours too.
        for a in members:
            for c in cycle:
                if workspace.is_modified[a] and workspace.stamps[c] != workspace.state.stamp:
                    best = _update_best_exchange(links, a, c, best, graph)
                    evaluation_count += 4
    graph.space.counter.count_evaluations(evaluation_count)

    cost, a, b, c, d = best
    for node, old, new in ((a, b, c), (b, a, d), (c, d, a), (d, c, b)):
        _change_link(workspace, links, node, old, new)
    segment = len(cuts) - 1
    for k in range(len(cuts)):
        segment = k if cuts[k] <= workspace.positions[c] else segment
    target_subtour = workspace.subtour_of[segment]
    sizes[target_subtour] = sizes[target_subtour] + sizes[smallest]
    sizes[smallest] = INFINITE_DISTANCE
    for k in range(len(cuts)):
        workspace.subtour_of[k] = target_subtour if workspace.subtour_of[k] == smallest else workspace.subtour_of[k]
    return cost


@inlined
def _collect_members(workspace: EaxWorkspace, cuts: Array, subtour: int) -> int:
    """Write the nodes of `subtour` to `workspace.members`, stamp them, and return their number."""
    count = 0
    workspace.state.stamp += 1
    for segment in range(len(cuts)):
        if workspace.subtour_of[segment] == subtour:
            first, last = _get_segment_ends(workspace, cuts, segment)
            for k in range(wrap_position(workspace.order, last - first) + 1):
                node = get_city(workspace.order, first + k)
                workspace.members[count] = node
                workspace.stamps[node] = workspace.state.stamp
                count += 1
    return count


Exchange = tuple[int, int, int, int, int]
"""The change in length, and the nodes a, b, c and d."""


@inlined
def _update_best_exchange(links: Array, a: int, c: int, best: Exchange, graph: EaxGraph) -> Exchange:
    """Return the cheapest of `best` and the four exchanges that add the edge a-c."""
    first, second = get_links(links, a)
    ac_length = get_edge_length(graph, a, c)
    first_length = get_edge_length(graph, a, first)
    second_length = get_edge_length(graph, a, second)
    for d in get_links(links, c):
        partial_cost = ac_length - get_edge_length(graph, c, d)
        for b, ab_length in ((first, first_length), (second, second_length)):
            if partial_cost - ab_length < best[0]:
                cost = partial_cost - ab_length + get_edge_length(graph, b, d)
                best = (cost, a, b, c, d) if cost < best[0] else best
    return best
