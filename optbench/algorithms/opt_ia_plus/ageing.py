"""Ageing: the termination criteria of a lineage, which resemble CMA-ES's TolX, TolFunHist and Stagnation."""

import math
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia_plus.cma import CmaState, compute_max_std
from optbench.compiled.arrays import Array
from optbench.compiled.decorators import outlined
from optbench.compiled.pointers import by_reference
from optbench.compiled.state import State
from optbench.operators.selection import find_extremes

_STD_TOLERANCE = 1e-15
_VALUE_TOLERANCE = 1e-13  # relative


class AgeingScalars(State):
    best_value: float
    """Of this lineage."""
    stall_generations: int


@by_reference
class AgeingState(NamedTuple):
    """The thresholds of the termination criteria, and the history that they test."""

    max_stall_generations: int
    gap_fraction: float  # the parameter `hopeless`
    history: Array  # ring buffer: the best true value of each recent generation
    state: AgeingScalars


def create_ageing_state(n: int, clone_count: int, gap_fraction: float) -> AgeingState:
    return AgeingState(
        max_stall_generations=20 + 30 * n // clone_count,
        gap_fraction=gap_fraction,
        history=np.zeros(4 + 8 * n // clone_count),
        state=AgeingScalars.create(best_value=math.inf),
    )


def force_termination(ageing: AgeingState) -> None:
    """Make `should_terminate` true at the end of the current generation, as if the lineage had stalled."""
    ageing.state.best_value = -math.inf
    ageing.state.stall_generations = ageing.max_stall_generations


@outlined
def should_terminate(ageing: AgeingState, cma: CmaState, true_values: Array, global_best: float) -> bool:
    """Record a generation, and return whether the lineage has converged, stalled or cannot reach `global_best`."""
    state = ageing.state
    generation = cma.state.generation
    generation_best = math.inf
    for value in true_values:
        generation_best = value if value < generation_best else generation_best  # skips NaN
    ageing.history[generation % len(ageing.history)] = generation_best
    if generation_best < state.best_value:
        state.best_value = generation_best
        state.stall_generations = 0
    else:
        state.stall_generations += 1

    if cma.state.is_singular or not compute_max_std(cma) > _STD_TOLERANCE:
        return True
    if state.stall_generations > ageing.max_stall_generations:
        return True
    if generation < len(ageing.history):
        return False
    low, high = find_extremes(ageing.history, range(len(ageing.history)))
    has_converged = high - low <= _VALUE_TOLERANCE * abs(low)
    cannot_reach_best = high - low < ageing.gap_fraction * (state.best_value - global_best)
    return has_converged or cannot_reach_best
