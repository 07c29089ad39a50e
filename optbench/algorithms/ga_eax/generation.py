"""One generation: each tour is crossed with another, and replaced by its best child."""

from typing import NamedTuple

import numpy as np

from optbench.algorithms.ga_eax.child import EaxWorkspace, create_child, flag_modified, get_parent_links, restore_parent
from optbench.algorithms.ga_eax.cycles import AbCycles, find_cycles
from optbench.algorithms.ga_eax.diversity import EdgeFrequencies, create_frequencies, update_edge_count
from optbench.algorithms.ga_eax.graph import EaxGraph, convert_to_order, get_links
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined, kernel, outlined
from optbench.compiled.rng import draw_index

_MIN_ENTROPY_LOSS = 1e-8


class EaxPopulation(NamedTuple):
    """The tours, their lengths and their edge frequencies."""

    links: Array  # [tour, node, side]
    lengths: Array
    frequencies: EdgeFrequencies


def create_population(links: list[Array], lengths: list[int], n: int) -> EaxPopulation:
    """Create a population of tours with `n` nodes. `count_population_edges` must be called next."""
    tours = np.array(links, np.int32).reshape(-1, n, 2)
    return EaxPopulation(tours, np.array(lengths, np.int64), create_frequencies(n, len(links)))


@kernel
def count_population_edges(population: EaxPopulation) -> None:
    """Add the edges of every tour to the edge frequencies."""
    for links in population.links:
        for node in range(len(links)):
            for other in links[node]:
                if node < other:
                    update_edge_count(population.frequencies, node, other, 1, True)


@kernel
def run_generation(
    population: EaxPopulation,
    mating_order: Array,
    children: int,
    graph: EaxGraph,
    cycles: AbCycles,
    workspace: EaxWorkspace,
    rng: Rng,
) -> None:
    """Cross each tour with its predecessor in `mating_order`, and replace it with its best improving child, if any."""
    counter = graph.space.counter
    for k, parent in enumerate(mating_order):
        links = population.links[parent]
        cycle_count = (
            find_cycles(cycles, links, population.links[mating_order[k - 1]], rng) if counter.is_running() else 0
        )
        if cycle_count:
            convert_to_order(links, workspace.order, workspace.positions)

        best_score = 0.0
        best_gain = 0
        row_count = 0
        child_count = 0
        for index in range(cycle_count):
            # Select `children` of the cycles uniformly at random (selection sampling).
            if draw_index(cycle_count - index, rng) >= children - child_count:
                continue
            if not counter.count_evaluation():
                break
            child_count += 1
            cycle = cycles.nodes[cycles.offsets[index] : cycles.offsets[index + 1]]
            gain = create_child(workspace, links, cycle, graph)
            if gain > 0 and counter.is_running():
                entropy_loss = -_compute_entropy_change(population, workspace, links, False)
                score = gain / max(entropy_loss, _MIN_ENTROPY_LOSS)
                if score > best_score:
                    best_score = score
                    best_gain = gain
                    row_count = _save_child(workspace, links)
            restore_parent(workspace, links)
        if row_count:
            _replace_parent(population, parent, workspace, row_count, best_gain, graph)


@inlined
def _save_child(workspace: EaxWorkspace, links: Array) -> int:
    """Copy the modified links to `workspace.best_child`, and return the number of rows."""
    for row, node in enumerate(workspace.modified_nodes[: workspace.state.modified_count]):
        workspace.best_child[row, 0] = node
        workspace.best_child[row, 1] = links[node, 0]
        workspace.best_child[row, 2] = links[node, 1]
    return workspace.state.modified_count


@inlined
def _replace_parent(
    population: EaxPopulation, parent: int, workspace: EaxWorkspace, row_count: int, gain: int, graph: EaxGraph
) -> None:
    """Apply the saved child to tour `parent`, and update the edge frequencies and the best solution."""
    links = population.links[parent]
    best = graph.space.best
    for row in workspace.best_child[:row_count]:
        links[row[0], 0] = row[1]
        links[row[0], 1] = row[2]
        flag_modified(workspace, row[0])
    _compute_entropy_change(population, workspace, links, True)
    for row in workspace.best_child[:row_count]:
        workspace.is_modified[row[0]] = False
    workspace.state.modified_count = 0
    population.lengths[parent] -= gain
    if graph.space.counter.update_best(float(population.lengths[parent])):
        convert_to_order(links, workspace.order, workspace.positions)
        for k in range(len(best)):
            best[k] = workspace.order[k * (len(links) // len(best))]  # every second node, if asymmetric


@outlined
def _compute_entropy_change(
    population: EaxPopulation, workspace: EaxWorkspace, links: Array, should_apply: bool
) -> float:
    """Return the change in entropy if the child in `links` replaces its parent. Update the counts if `should_apply`."""
    total = 0.0
    for node in workspace.modified_nodes[: workspace.state.modified_count]:
        old = get_parent_links(workspace, node)
        new = get_links(links, node)
        for side in range(2):
            if node < old[side] and old[side] not in new:
                total += update_edge_count(population.frequencies, node, old[side], -1, should_apply)
            if node < new[side] and new[side] not in old:
                total += update_edge_count(population.frequencies, node, new[side], 1, should_apply)
    return total
