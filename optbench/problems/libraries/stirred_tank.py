"""Problem 4 of CEC 2011: a stirred tank reactor under a constant control.

The organisers' objective is a sum over the rows that MATLAB's ode45 returns, so it depends on that solver's step
sizes and output points. They are reproduced here: the Dormand-Prince pair with the step-size control of Shampine and
Reichelt (The MATLAB ODE suite, 1997), and four interpolated rows a step.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np

from optbench.compiled.arrays import Array

_END_TIME = 0.78
_INITIAL_VALUE = 0.09
_MAX_EXPONENT = math.log(sys.float_info.max)
_MAX_STEP = _END_TIME / 10
_RELATIVE_TOLERANCE = 0.1
_MIN_SCALE = 1e-6 / _RELATIVE_TOLERANCE
_STAGE_WEIGHTS = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR_WEIGHTS = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_INTERPOLANT_COEFFICIENTS = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0],
        [-183 / 64, 0, 1500 / 371, -125 / 32, 9477 / 3392, -11 / 7, 3 / 2],
        [37 / 12, 0, -1000 / 159, 125 / 12, -729 / 106, 11 / 3, -4],
        [-145 / 128, 0, 1000 / 371, -375 / 64, 25515 / 6784, -55 / 28, 5 / 2],
    ]
)
_OUTPUT_WEIGHTS = (np.array([[0.25], [0.5], [0.75], [1]]) ** np.arange(1, 5) @ _INTERPOLANT_COEFFICIENTS).tolist()


def evaluate_stirred_tank(x: Array) -> float:
    """Compute the objective.

    Args:
        x: One variable, the flow rate of the coolant.

    Returns:
        The sum, over the solver's output rows, of the squared state and a tenth of the squared control. It is NaN
        where the solver's error estimate overflows.
    """
    control = float(x[0])
    rows = _integrate_state(control)
    return sum(math.sumprod(row, row) + 0.1 * control**2 for row in rows)


def _compute_derivative(state: list[float], control: float) -> list[float]:
    temperature, concentration = state
    exponent = 25 * temperature / (temperature + 2)
    reaction_rate = (concentration + 0.5) * (math.inf if exponent > _MAX_EXPONENT else math.exp(exponent))
    return [reaction_rate - (2 + control) * (temperature + 0.25), 0.5 - concentration - reaction_rate]


def _advance_state(state: list[float], step: float, weights: Sequence[float], slopes: list[list[float]]) -> list[float]:
    return [state[0] + step * math.sumprod(weights, slopes[0]), state[1] + step * math.sumprod(weights, slopes[1])]


def _integrate_state(control: float) -> list[list[float]]:
    """Return ode45's output rows. With two components, lists are faster than arrays."""
    time = 0.0
    state = [_INITIAL_VALUE] * 2
    rows = [state]
    derivative = _compute_derivative(state, control)
    step = 0.8 * _RELATIVE_TOLERANCE**0.2 * _INITIAL_VALUE / max(map(abs, derivative))
    was_rejected = False
    while time < _END_TIME:
        step = min(step, _MAX_STEP)
        is_last = not was_rejected and 1.1 * step >= _END_TIME - time
        if is_last:
            step = _END_TIME - time
        slopes = [[slope] for slope in derivative]  # by component, then by stage
        for weights in _STAGE_WEIGHTS:
            next_state = _advance_state(state, step, weights, slopes)
            next_derivative = _compute_derivative(next_state, control)
            slopes[0].append(next_derivative[0])
            slopes[1].append(next_derivative[1])
        relative_errors = (
            abs(step * math.sumprod(_ERROR_WEIGHTS, stages)) / max(abs(before), abs(after), _MIN_SCALE)
            for stages, before, after in zip(slopes, state, next_state, strict=True)
        )
        error_ratio = max(relative_errors) / _RELATIVE_TOLERANCE
        if math.isnan(error_ratio):
            return [[math.nan] * 2]
        step_factor = 1 / max(1.25 * error_ratio**0.2, 0.2)
        if error_ratio > 1:
            step *= 0.5 if was_rejected else max(0.1, step_factor)
            was_rejected = True
            continue
        rows += [_advance_state(state, step, weights, slopes) for weights in _OUTPUT_WEIGHTS]
        time = _END_TIME if is_last else time + step
        state = next_state
        derivative = next_derivative
        if not was_rejected:
            step *= step_factor
        was_rejected = False
    return rows
