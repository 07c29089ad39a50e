"""The base class of the baselines from other libraries, which restarts them and validates their options."""

import importlib
import math
import time
import warnings
from abc import abstractmethod
from types import FrameType
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from optbench.adapters.constrained_box import create_black_box
from optbench.adapters.scaled_problem import HALF_WIDTH, ScaledProblem
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.rng import create_rng
from optbench.core.alarm import set_alarm
from optbench.core.algorithm import Algorithm
from optbench.core.controller import TrialController
from optbench.core.history import History
from optbench.core.space import ProblemSpec
from optbench.digests import Fingerprint
from optbench.errors import InputError
from optbench.fingerprint.object_hash import convert_to_json, fingerprint_parameters
from optbench.spaces.box.space import Box, create_box
from optbench.spaces.box.validation import LOGGED
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective

_TEST_EVALUATIONS = 30
_MAX_IDLE_SECONDS = 5.0  # without an evaluation, when options are tested


class LibraryMethod(Algorithm):
    """An optimiser from another library."""

    kinds = ("box",)
    library: ClassVar[str]
    """The name of the module that it calls."""
    coordinate_options: ClassVar[tuple[str, ...]] = ()
    """The library's options that contain or receive coordinates. With one of them, the box is not scaled."""
    takes_integers: ClassVar[bool] = False
    """Whether the library accepts integer variables. Their axes are then not scaled."""

    options: dict[str, Any] = Field({}, description="passed to the library; they override optbench's defaults")

    @abstractmethod
    def run_library(self, problem: ScaledProblem, rng: Rng) -> None:
        """Run the library's method once. It is called again until the budget is consumed."""

    def describe_parameters(self) -> dict[str, Any]:
        return convert_to_json(dict(self))

    def get_fingerprint(self) -> Fingerprint:
        return fingerprint_parameters(self.options)

    def import_library(self) -> None:
        importlib.import_module(self.library)

    def run(self, space: Box, rng: Rng) -> None:
        self.resume(space, None, rng)

    def resume(self, space: Box, history: History | None, rng: Rng) -> None:
        self.import_library()  # even with no budget, so that it is done before the clock starts
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=rf"(optbench|numpy|{self.library.partition('.')[0]})\b")
            self._run_with_restarts(space, rng, history)

    def _run_with_restarts(self, space: Box, rng: Rng, history: History | None = None) -> None:
        black_box = create_black_box(space)
        has_coordinate_option = not self.options.keys().isdisjoint(self.coordinate_options)
        is_scaled = (not has_coordinate_option) & ~(black_box.integrality & self.takes_integers)
        is_coco_problem = space.validation.out_of_bounds_policy == LOGGED
        problem = ScaledProblem(black_box, space.counter, is_scaled, may_leave_bounds=is_coco_problem)
        problem.history = history
        with np.errstate(all="ignore"):
            black_box.run_optimiser(lambda _: self.run_library(problem, rng))

    def check_problem(self, problem: ProblemSpec) -> None:
        for name in ("workers", "vectorized"):
            if self.options.get(name, 1) != 1 or self.options.get(name) is True:
                raise InputError(
                    f"remove the option {name!r}, which is {self.options[name]!r}."
                    " The problem's key `workers` evaluates in parallel."
                )
        if self.options:
            default_bounds = np.full((2, problem.dimension), [[-HALF_WIDTH], [HALF_WIDTH]])
            self._try_options(*(problem.bounds or default_bounds))

    def _try_options(self, lower: Array, upper: Array) -> None:
        """Raise InputError if the library rejects the options in a short run on a quadratic."""
        last_evaluation_time = math.inf

        def compute_quadratic(x: Array) -> float:
            nonlocal last_evaluation_time
            last_evaluation_time = time.monotonic()
            return float(np.square((x - lower) / (upper - lower) - 0.3).sum())

        def check_progress(frame: FrameType | None) -> None:
            if time.monotonic() > last_evaluation_time + _MAX_IDLE_SECONDS:
                raise TimeoutError(f"with them it makes no evaluation in {_MAX_IDLE_SECONDS:g} s")

        controller = TrialController(_TEST_EVALUATIONS)
        objective = PythonObjective(compute_quadratic, len(lower))
        box = create_box(controller.counter, create_variables(lower, upper), objective.compiled)
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                set_alarm(_MAX_IDLE_SECONDS, _MAX_IDLE_SECONDS / 10, check_progress),
            ):
                warnings.filterwarnings("error", "Unknown solver options")
                self._run_with_restarts(box, create_rng(1))
        except Exception as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(f"the library rejects these options: {reason}") from None
