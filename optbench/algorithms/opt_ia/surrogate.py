"""The Surrogate variant: when a prediction replaces an evaluation (section 3.4 of the paper)."""

import math
from typing import NamedTuple

import numpy as np

from optbench.algorithms.opt_ia.gaussian_process import (
    LANES,
    GaussianProcess,
    Posterior,
    are_stds_below,
    is_std_bound_below,
    predict_mean,
)
from optbench.compiled.arrays import Array, copy_array
from optbench.compiled.calls import call_python
from optbench.compiled.decorators import inlined
from optbench.compiled.state import State
from optbench.core.counter import EvaluationCounter
from optbench.core.reference import INFEASIBLE

_INTERRUPT_CHECK_INTERVAL = 256  # generations, since many may pass without an evaluation


class SurrogateParameters(NamedTuple):
    """The acceptance rule and the refitting schedule. The fields after the first are parameters of `OptIA`."""

    accepts_improvements: bool  # the rule as printed; the author's program accepts the other predictions
    gamma: float
    gamma_halving: float
    last_generation: int
    refit_first: int
    refit_every: int


class SurrogateState(State):
    training_count: int
    best_value: float
    gamma: float
    """The current threshold on a prediction's standard deviation, or 0 while the surrogate is unused."""


class Surrogate(NamedTuple):
    """The data that compiled code needs to predict, and to request a refit."""

    parameters: SurrogateParameters
    posterior: Posterior
    x: Array  # the training set: the first true evaluations
    y: Array
    pending_cells: Array  # for each lane, the cell whose standard deviation is still to be tested
    state: SurrogateState
    refit_id: int  # the id of a Python callable


class SurrogateTrainer:
    """Owns a `Surrogate`, and the callable that refits it on request of the compiled loop."""

    def __init__(
        self,
        dimension: int,
        capacity: int,
        length_scale: float,
        amplitude: float,
        alpha: float,
        parameters: SurrogateParameters,
    ) -> None:
        process = GaussianProcess(dimension, capacity, length_scale, amplitude, alpha)
        x = np.zeros((capacity, dimension))
        y = np.zeros(capacity)
        state = SurrogateState.create(best_value=math.inf)
        self._refit = lambda: process.fit_posterior(x[: state.training_count], y[: state.training_count])
        self.surrogate = Surrogate(
            parameters=parameters,
            posterior=process.posterior,
            x=x,
            y=y,
            pending_cells=np.zeros(LANES, np.int64),
            state=state,
            refit_id=id(self._refit),
        )


@inlined
def update_surrogate(surrogate: Surrogate, generation: int, counter: EvaluationCounter) -> None:
    """Refit the process if that is due in `generation`, and decay gamma."""
    parameters, state = surrogate.parameters, surrogate.state
    if generation > parameters.last_generation:
        state.gamma = 0.0
        return
    is_due = generation <= parameters.refit_first or generation % parameters.refit_every == 0
    if is_due and state.training_count > surrogate.posterior.fitted.count:
        call_python(surrogate.refit_id)
    if surrogate.posterior.fitted.count > 0:
        state.gamma = parameters.gamma / (1 + generation / parameters.gamma_halving)
    if generation % _INTERRUPT_CHECK_INTERVAL == 0:
        counter.check_interrupts()


@inlined
def predict_cells(surrogate: Surrogate, x: Array, values: Array, rows: Array) -> None:
    """Set `values` to the prediction for each of the `rows`, or to NaN if it is rejected.

    On entry, an unchanged clone has its parent's value, which serves as an exact prediction. Other cells have NaN.
    """
    posterior = surrogate.posterior
    gamma = surrogate.state.gamma
    pending_count = 0
    for cell in rows:
        is_exact = not math.isnan(values[cell])
        if gamma > 0 and not is_exact:
            values[cell] = predict_mean(posterior, x[cell], pending_count)
        is_improvement = values[cell] < surrogate.state.best_value
        if gamma == 0 or is_improvement != surrogate.parameters.accepts_improvements:
            values[cell] = math.nan
        elif not (is_exact or is_std_bound_below(posterior, pending_count, gamma)):
            surrogate.pending_cells[pending_count] = cell
            pending_count += 1
        if pending_count == LANES or (pending_count and cell == rows[-1]):
            is_accepted = are_stds_below(posterior, pending_count, gamma)
            for lane in range(pending_count):
                if not is_accepted[lane]:
                    values[surrogate.pending_cells[lane]] = math.nan
            pending_count = 0


@inlined
def record_evaluation(surrogate: Surrogate, x: Array, value: float) -> None:
    """Update the best value, and add a feasible point to the training set unless that is full."""
    state = surrogate.state
    state.best_value = min(state.best_value, value)
    if state.training_count < len(surrogate.y) and value < INFEASIBLE:
        copy_array(x, surrogate.x[state.training_count])
        surrogate.y[state.training_count] = value
        state.training_count += 1
