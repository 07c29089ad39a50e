"""Max-cut on edge lists in Gset's format. The energy to minimise is minus the cut."""

import functools
import math
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.problems.best_known import BEST_CUTS
from optbench.problems.instance_files import get_first_index, parse_fields, parse_node_indexes, split_words
from optbench.problems.instance_suite import Instance, create_gap_reference, create_instances_validator, digest_of
from optbench.problems.spins.exact import MAX_EXACT_SPINS, find_ground_state
from optbench.problems.spins.problem import MAX_SPINS, SpinProblem, SpinSuite
from optbench.spaces.spins.space import create_couplings
from optbench.tables import make_error, read_lines

_MAX_WEIGHT = 1e12


def read_edges(path: Path) -> tuple[int, Array, Array]:
    """Read an edge list: a line `nodes edges`, then one line `i j` or `i j weight` for each edge.

    Returns:
        The node count, the sorted pairs of node indexes, and their weights.

    Raises:
        InputError: If the file is malformed, or has a repeated edge or a self-loop.
    """
    lines = [(number, text) for number, text in read_lines(path) if not text.lstrip().startswith(("#", "%"))]
    if not lines:
        raise make_error(path, None, "the file is empty. Its first line must be `nodes edges`.")
    (header_line, _), *body = lines
    node_count, edge_count = parse_fields(split_words(path, lines[:1]), "nodes edges", 1e18)[0]
    if not 2 <= node_count <= MAX_SPINS or node_count % 1:
        raise make_error(
            path, header_line, f"`nodes` must be an integer from 2 to {MAX_SPINS:,}, but got {node_count:g}."
        )
    node_count = int(node_count)
    is_weighted = not body or len(body[0][1].split()) != 2
    table = parse_fields(split_words(path, body), "i j weight" if is_weighted else "i j", _MAX_WEIGHT)
    if len(table) != edge_count:
        raise make_error(path, header_line, f"`edges` is {edge_count:g}, but {len(table)} edges follow.")

    endpoints = [parse_node_indexes(path, body, table[:, column], node_count) for column in (0, 1)]
    pairs = np.sort(np.column_stack(endpoints), axis=1)
    _, order = np.unique(pairs[:, 0] * node_count + pairs[:, 1], return_index=True)
    repeated_row = get_first_index(np.setdiff1d(np.arange(len(pairs)), order))
    if repeated_row is not None:
        i, j = pairs[repeated_row] + 1
        raise make_error(path, body[repeated_row][0], f"the edge {i} {j} appears twice. List it once.")
    loop_row = get_first_index(np.flatnonzero(pairs[:, 0] == pairs[:, 1]))
    if loop_row is not None:
        hint = "If this is a QUBO's diagonal, use `suite: qubo`; if not, remove the line."
        raise make_error(path, body[loop_row][0], f"an edge from a node to itself is never cut. {hint}")
    weights = table[order, 2] if is_weighted else np.ones(len(order))
    return node_count, pairs[order], weights


class Graph(Instance):
    """An entry of `instances` in the `maxcut` suite."""

    file: Path = Field(description="an edge list")


class Maxcut(SpinSuite):
    """The largest cut of a weighted graph."""

    instances: Annotated[tuple[Graph, ...], create_instances_validator("file")] = Field(
        description="each G1.txt or {file: G1.txt, best_known: 11624}"
    )

    def load_instance(self, entry: Graph, config_directory: Path) -> SpinProblem:
        node_count, pairs, weights = read_edges(config_directory / entry.file)
        strength = -weights / 2
        h = np.zeros(node_count)
        offset = -float(weights.sum()) / 2
        digest = digest_of(f"maxcut {node_count}", pairs, weights)
        energy = functools.partial(_compute_negative_cut, pairs, weights)
        optimum = energy(find_ground_state(pairs, strength, h)) if node_count <= MAX_EXACT_SPINS else None
        best_cut = BEST_CUTS.get(digest) if entry.best_known is None else entry.best_known
        reference = create_gap_reference(None if best_cut is None else -best_cut, optimum, maximised=True)
        couplings = create_couplings(pairs, strength, h, offset)
        reading = f"{node_count:,} nodes and {len(pairs):,} edges"
        return SpinProblem(
            name=entry.file.stem,
            number=0,
            dimension=node_count,
            instance=1,
            digest=digest,
            reference=reference,
            optimum=optimum,
            couplings=couplings,
            lattice=None,
            energy=energy,
            reading=reading,
        )


def _compute_negative_cut(pairs: Array, weights: Array, x: Array) -> float:
    """Return minus the total weight of the edges whose endpoints differ in `x`."""
    return 0 - math.fsum(weights[x[pairs[:, 0]] != x[pairs[:, 1]]].tolist())
