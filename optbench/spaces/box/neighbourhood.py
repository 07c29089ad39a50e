"""The neighbourhood of a point in a box."""

from typing import NamedTuple, Protocol

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.rng import HIGH_HALF, LOW_HALF, extract_fraction, extract_index
from optbench.core.space import Space
from optbench.spaces.box.variables import Variables, clip_coordinate, get_width

AxisMove = tuple[int, float, float]
"""An axis, the new coordinate, and the factor by which the step size on that axis grows if the move is applied."""

_INITIAL_STEP_SIZE = 0.25  # step sizes are fractions of the width of the box
_MIN_STEP_SIZE = 1e-13
_SHRINK_FACTOR = 0.8
_GROWTH_FACTOR = _SHRINK_FACTOR**-3  # the step size converges to where one random move in three is accepted


class BoxSpace(Space, Protocol):
    """What the neighbourhood needs of a `Box`."""

    @property
    def variables(self) -> Variables: ...


class BoxNeighbourhood(NamedTuple):
    """Moves along one axis at a time, with an adaptive step size for each axis."""

    space: BoxSpace
    x: Array
    step_sizes: Array

    def restart(self, rng: Rng) -> float:
        self.space.start(self.x, rng)
        for axis in range(len(self.x)):
            self.step_sizes[axis] = _INITIAL_STEP_SIZE
        return self.space.evaluate(self.x)

    def propose_move(self, bits: int) -> AxisMove:
        """Return a uniform step along a random axis. Shrink that axis's step size, or reset it at the minimum."""
        axis = extract_index(bits, HIGH_HALF, len(self.x))
        offset = (
            self.step_sizes[axis] * get_width(self.space.variables, axis) * (2 * extract_fraction(bits, LOW_HALF) - 1)
        )
        self.step_sizes[axis] = (
            _SHRINK_FACTOR * self.step_sizes[axis] if self.step_sizes[axis] > _MIN_STEP_SIZE else 1.0
        )
        return axis, clip_coordinate(self.space.variables, axis, self.x[axis] + offset), _GROWTH_FACTOR

    def count_moves(self) -> int:
        return 2 * len(self.x)

    def get_move(self, index: int) -> tuple[bool, AxisMove]:
        axis = index // 2
        sign = -1 if index % 2 else 1
        offset = sign * self.step_sizes[axis] * get_width(self.space.variables, axis)
        coordinate = clip_coordinate(self.space.variables, axis, self.x[axis] + offset)
        return coordinate != self.x[axis], (axis, coordinate, 1.0)

    def evaluate_move(self, move: AxisMove, current: float) -> float:
        axis, coordinate, _ = move
        previous = self.x[axis]
        self.x[axis] = coordinate
        value = self.space.evaluate(self.x)
        self.x[axis] = previous
        return value

    def apply_move(self, move: AxisMove) -> None:
        axis, coordinate, growth = move
        self.x[axis] = coordinate
        self.step_sizes[axis] = min(1.0, growth * self.step_sizes[axis])

    def refine_moves(self) -> bool:
        for axis in range(len(self.x)):
            self.step_sizes[axis] /= 2
        return self.step_sizes[0] > _MIN_STEP_SIZE

    def forbid_reversal(self, move: AxisMove, expiry: Array, until: int) -> None:
        """Forbid moving in the opposite direction on the same axis."""
        axis, coordinate, _ = move
        expiry[2 * axis + (coordinate > self.x[axis])] = until

    def get_tabu_expiry(self, move: AxisMove, expiry: Array) -> int:
        axis, coordinate, _ = move
        return expiry[2 * axis + (coordinate < self.x[axis])]
