"""Simulated annealing, from the lecture notes. The Boltzmann machine uses the same loop and schedule.

Departures from the notes:
- Step 3-5 never updates `best`. Here the evaluation counter records the best value.
- The notes give no initial temperature. It is derived from a target acceptance rate.
- The notes give no stopping rule. The schedule ends with the budget, whether that is in evaluations or seconds.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from optbench.algorithms.local_search import LocalSearch
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.compiled.rng import draw_bits, draw_index, hash_counter
from optbench.compiled.state import State
from optbench.core.algorithm import Algorithm
from optbench.core.counter import EvaluationCounter
from optbench.core.metrics import register_metrics
from optbench.core.neighbourhood import LocalSearchSpace, Neighbourhood
from optbench.core.reference import INFEASIBLE
from optbench.core.settings import Positive, PositiveCount
from optbench.operators.dynamics import is_accepted

Fraction = Annotated[float, Field(gt=0, lt=1)]

_LEVEL_COUNT = 1000  # temperature levels in a schedule that is fitted to the budget
_MAX_REPEATS = 10_000  # moves between two readings of the progress
_MAX_DELTA_SAMPLES = 4000
_WARM_UP_FRACTION = 0.05  # of the budget, for the initial descent, and again for sampling the deltas
_MIN_VIOLATION_DELTA = INFEASIBLE * 1e-17  # a larger delta increases a constraint violation, and is never accepted


class AnnealingDefaults(NamedTuple):
    """The default schedule for one kind of space."""

    acceptance: float
    temperature_ratio: float  # final T / initial T
    descent_moves: int  # per dimension, before the deltas are sampled
    temperature: float | None = None
    has_cache: bool = False  # a repeated solution consumes no budget, so the number of moves is not known in advance


DEFAULTS = {
    "box": AnnealingDefaults(acceptance=0.3, temperature_ratio=1e-12, descent_moves=10),
    "tours": AnnealingDefaults(acceptance=0.07, temperature_ratio=0.07, descent_moves=300),
    "spins": AnnealingDefaults(acceptance=0.13, temperature_ratio=0.065, descent_moves=10),
    "bits": AnnealingDefaults(acceptance=0.2, temperature_ratio=0.1, descent_moves=2, has_cache=True),
    "orders": AnnealingDefaults(acceptance=0.1, temperature_ratio=0.05, descent_moves=10, has_cache=True),
}


class AnnealingMetrics(State):
    """The temperature and the acceptance rate of the last completed level."""

    temperature: float
    acceptance: float


class CoolingSchedule(NamedTuple):
    """A geometric schedule: `repeats` moves at each temperature, which is then multiplied by `cooling`."""

    initial_temperature: float
    repeats: int
    cooling: float
    temperature_ratio: float  # if non-zero, T follows the budget's progress instead, and ends at this ratio
    metrics: AnnealingMetrics


class Annealer(Algorithm):
    """Base class of the algorithms that follow a geometric cooling schedule."""

    temperature: Positive | None = Field(None, description="initial T; by default derived from `acceptance`")
    acceptance: Fraction | None = Field(
        None, description="fraction of uphill moves accepted at the initial T; the default depends on the space"
    )
    cooling: Annotated[float, Field(gt=0, le=1)] | None = Field(
        None, description="factor that multiplies T after R moves; by default fitted to the budget"
    )
    repeats: PositiveCount | None = Field(None, description="R, moves at each T; by default fitted to the budget")
    fall: Fraction | None = Field(
        None, description="final T / initial T, in a fitted schedule; the default depends on the space"
    )

    def depends_on_budget(self) -> bool:
        return self.cooling is None or self.repeats is None

    def run_annealing(
        self, neighbourhood: Neighbourhood, dimension: int, defaults: AnnealingDefaults, rng: Rng, *, heat_bath: bool
    ) -> None:
        """Anneal until the budget ends, with the heat-bath rule if `heat_bath`, else with the Metropolis rule."""
        counter = neighbourhood.space.counter
        temperature = self.temperature
        if temperature is None and self.acceptance is None:
            temperature = defaults.temperature

        warm_up_moves = 0 if temperature else int(counter.get_remaining() // round(1 / _WARM_UP_FRACTION))
        descent_moves = min(defaults.descent_moves * dimension, warm_up_moves)
        deltas = np.zeros(min(_MAX_DELTA_SAMPLES, 10 * dimension + 20, warm_up_moves))
        current_value = _initialize_solution(neighbourhood, descent_moves, deltas, rng)  # step 1
        if temperature is None:
            temperature = compute_initial_temperature(self.acceptance or defaults.acceptance, deltas)

        schedule = self._create_schedule(temperature, counter, defaults)
        metrics = schedule.metrics
        register_metrics(temperature=lambda: metrics.temperature, acceptance=lambda: metrics.acceptance)
        run_annealing_loop(neighbourhood, current_value, schedule, int(heat_bath), rng)

    def _create_schedule(
        self, temperature: float, counter: EvaluationCounter, defaults: AnnealingDefaults
    ) -> CoolingSchedule:
        """Create the schedule, fitting the parameters that are `None` to the remaining budget."""
        ratio = self.fall or defaults.temperature_ratio
        metrics = AnnealingMetrics.create(temperature=temperature, acceptance=math.nan)
        if self.cooling is None and (counter.is_timed() or defaults.has_cache):  # the number of moves is unknown
            repeats = self.repeats or min(math.ceil(counter.estimate_remaining() / _LEVEL_COUNT), _MAX_REPEATS)
            return CoolingSchedule(temperature, max(1, repeats), cooling=1.0, temperature_ratio=ratio, metrics=metrics)

        move_count = max(1, int(counter.get_remaining()))
        level_count = math.log(ratio) / math.log(self.cooling) if self.cooling and self.cooling < 1 else _LEVEL_COUNT
        repeats = self.repeats or math.ceil(move_count / level_count)
        cooling = self.cooling or ratio ** (repeats / max(move_count, repeats))
        return CoolingSchedule(temperature, repeats, cooling=cooling, temperature_ratio=0.0, metrics=metrics)


class SimulatedAnnealing(LocalSearch, Annealer):
    """Accept a worse neighbour with probability exp(-delta / T), while T decreases."""

    source = "Lecture notes, after Furukawa et al., Metaheuristics and Natural Computing."

    def run(self, space: LocalSearchSpace, rng: Rng) -> None:
        defaults = DEFAULTS[space.get_spec().kind]
        self.run_annealing(space.create_neighbourhood(self.moves), len(space.best), defaults, rng, heat_bath=False)


@kernel
def run_annealing_loop(
    neighbourhood: Neighbourhood, current_value: float, schedule: CoolingSchedule, heat_bath: int, rng: Rng
) -> None:
    """Run steps 2 to 4 from the neighbourhood's current solution, whose value is `current_value`."""
    counter = neighbourhood.space.counter
    rng_counter = draw_index(1 << 62, rng)
    temperature = schedule.initial_temperature
    start_progress = counter.get_progress()

    while counter.is_running():  # step 2
        beta = 1 / max(temperature, 1e-300)
        accepted_count = 0
        for _ in range(schedule.repeats):  # step 3
            rng_counter += 2
            move = neighbourhood.propose_move(hash_counter(rng_counter))  # step 3-1
            value = neighbourhood.evaluate_move(move, current_value)  # step 3-2
            if is_accepted((value - current_value) * beta, heat_bath, hash_counter(rng_counter + 1)):  # steps 3-3, 3-4
                neighbourhood.apply_move(move)
                current_value = value
                accepted_count += 1
            if not counter.is_running():
                return
        schedule.metrics.temperature = temperature
        schedule.metrics.acceptance = accepted_count / schedule.repeats

        temperature *= schedule.cooling  # step 4
        if schedule.temperature_ratio:
            progress = (counter.get_progress() - start_progress) / (1 - start_progress)
            temperature = schedule.initial_temperature * schedule.temperature_ratio**progress


@kernel
def _initialize_solution(neighbourhood: Neighbourhood, descent_moves: int, deltas: Array, rng: Rng) -> float:
    """Run step 1, descend for `descent_moves`, then fill `deltas` from further moves. Return the current value.

    The descent comes first because the deltas around a random solution are not typical of the search.
    """
    counter = neighbourhood.space.counter
    current_value = neighbourhood.restart(rng)
    step = 0
    while step < descent_moves + len(deltas):
        should_check_time = counter.is_timed() and (step < 1000 or step % 256 == 0)
        if should_check_time and counter.get_progress() > _WARM_UP_FRACTION:
            step = max(step, descent_moves)  # skip the rest of the descent
            if counter.get_progress() > 2 * _WARM_UP_FRACTION and step > descent_moves + 10:
                break
        move = neighbourhood.propose_move(draw_bits(rng))
        value = neighbourhood.evaluate_move(move, current_value)
        if not counter.is_running():
            break
        if step >= descent_moves:
            deltas[step - descent_moves] = value - current_value
        if value < current_value:
            neighbourhood.apply_move(move)
            current_value = value
        step += 1
    return current_value


def compute_initial_temperature(acceptance: float, deltas: Array) -> float:
    """Return the T at which the Metropolis rule accepts the fraction `acceptance` of the positive `deltas`."""
    deltas = deltas[(deltas > 0) & (deltas < _MIN_VIOLATION_DELTA)]
    if not len(deltas):
        return 1.0
    # Bisection on log T.
    low = math.log(deltas.min()) - math.log(-math.log(acceptance))
    high = math.log(deltas.max()) - math.log(-math.log(acceptance))
    while high - low > 0.01:
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            expected_accepted = np.exp(-deltas / math.exp(middle)).sum()
        if expected_accepted < acceptance * len(deltas):
            low = middle
        else:
            high = middle
    return math.exp(high)
