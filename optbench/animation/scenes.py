"""The small problems on which methods are sampled_front, one for each kind of space."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective
from optbench.spaces.pareto.front import Front, compute_hypervolume
from optbench.spaces.pareto.space import create_pareto_box
from optbench.spaces.spins.space import create_couplings, create_spins, list_lattice_pairs
from optbench.spaces.tours.cities import compute_distance_table, create_cities
from optbench.spaces.tours.space import create_tours

Frame = dict[str, Any]
"""What the page draws, and `numbers` for the curves beside it."""


class Scene(ABC):
    """A problem, and how its state is drawn."""

    legend: str
    space: Any
    static_data: dict[str, Any]
    """The data that all frames share."""

    @abstractmethod
    def build_frame(self, state: Array | None) -> Frame:
        """Return the current frame. `state` is the array that the algorithm has registered, if any."""


class _PointScene(Scene):
    """Collects the points that were evaluated since the last frame."""

    def __init__(self) -> None:
        self._points: list[list[float]] = []

    def _pop_points(self) -> list[list[float]]:
        points = np.round(self._points, 3).tolist()
        self._points = []
        return points


def _compute_rastrigin(x: Array) -> Any:
    """Return Rastrigin's function, shifted, rotated and smoothed."""
    u = 0.8 * (x[0] - 1.7) + 0.6 * (x[1] + 1.2)
    v = 0.8 * (x[1] + 1.2) - 0.6 * (x[0] - 1.7)
    return u**2 + v**2 + 10 - 5 * np.cos(np.pi * u) - 5 * np.cos(np.pi * v)


class BoxScene(_PointScene):
    legend = (
        "A function of two variables from -5 to 5: darker is lower, and the cross is its minimum. Dots are the latest"
        " evaluations, the ring is the best so far, and a square is the current solution of a local search."
    )

    def __init__(self, controller: TrialController) -> None:
        super().__init__()
        self._objective = PythonObjective(self._evaluate_point, 2)
        self.space = create_box(
            controller.counter, create_variables(np.full(2, -5.0), np.full(2, 5.0)), self._objective.compiled
        )
        heights = np.sqrt(_compute_rastrigin(np.array(np.meshgrid(*[np.linspace(-5, 5, 240)] * 2))))
        self.static_data = {
            "kind": "box",
            "heights": (14 * heights / heights.max()).astype(int).tolist(),
            "minimum": (1.7, -1.2),
        }

    def _evaluate_point(self, x: Array) -> float:
        self._points.append(x.tolist())
        return float(_compute_rastrigin(x))

    def build_frame(self, state: Array | None) -> Frame:
        numbers = {} if state is None else {"current value": _compute_rastrigin(state)}
        numbers["best value"] = self.space.counter.state.best
        return {
            "points": self._pop_points(),
            "best": self.space.best.tolist(),
            "current": None if state is None else state.tolist(),
            "numbers": numbers,
        }


class ParetoScene(_PointScene):
    legend = (
        "ZDT1's two objectives, from 0 to 1 across and 0 to 5 upwards. Dots are the latest evaluations, rings are those"
        " that no other dominates, and the line is the true front."
    )

    def __init__(self, controller: TrialController, dimension: int = 10) -> None:
        super().__init__()
        self._objective = PythonObjective(self._compute_zdt1, dimension, 2)
        self._front = Front(2, dimension)
        variables = create_variables(np.zeros(dimension), np.ones(dimension))
        self.space = create_pareto_box(controller.counter, variables, self._objective.compiled, self._front)
        self.static_data = {"kind": "pareto"}

    def _compute_zdt1(self, x: Array) -> list[float]:
        g = 1 + 9 * x[1:].mean()
        self._points.append([x[0], g - math.sqrt(x[0] * g)])
        return self._points[-1]

    def build_frame(self, state: Array | None) -> Frame:
        front = self._front.compact_values()
        sampled_front = front[:: len(front) // 150 + 1].round(3).tolist()
        return {
            "points": self._pop_points(),
            "front": sampled_front,
            "numbers": {"hypervolume": compute_hypervolume(front, (1, 5))},
        }


class TourScene(Scene):
    legend = (
        "The method's current tour, and in grey the best so far. A network's grid has a row for each stop and a column"
        " for each city, and is a tour when each of those has one neuron on."
    )

    def __init__(self, controller: TrialController, city_count: int) -> None:
        xy = np.random.default_rng(1).integers(1000, size=(city_count, 2))
        self.space = create_tours(controller.counter, create_cities("EUC_2D", xy), False)
        self._distances = compute_distance_table(self.space.cities)
        self.static_data = {"kind": "tours", "cities": xy.tolist()}

    def build_frame(self, state: Array | None) -> Frame:
        shortest = self.space.counter.state.best
        frame: Frame = {
            "best": self.space.best.tolist() if shortest < math.inf else [],
            "numbers": {"shortest tour": shortest},
        }
        if state is not None and state.ndim == 2:
            frame["grid"] = state.tolist()
        elif state is not None:
            frame["tour"] = state.tolist()
            frame["numbers"]["current tour"] = self._distances[state, np.roll(state, 1)].sum()
        return frame


class SpinScene(Scene):
    legend = (
        "A ferromagnet, whose energy is lowest when neighbouring spins agree. Dark ones are up, and light ones down."
    )

    def __init__(self, controller: TrialController, side: int = 48) -> None:
        self._pairs = list_lattice_pairs((side, side), True)
        self.static_data = {"kind": "spins", "side": side}
        self.space = create_spins(
            controller.counter, create_couplings(self._pairs, np.ones(len(self._pairs)), np.zeros(side**2))
        )

    def build_frame(self, state: Array | None) -> Frame:
        is_up = (self.space.best if state is None else state) >= 0
        energy = len(self._pairs) - 2 * np.equal(*is_up[self._pairs].T).sum()
        return {"spins": "".join(map(str, is_up.astype(int).tolist())), "numbers": {"energy": energy}}
