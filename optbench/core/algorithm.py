"""The base class of algorithms: immutable parameters and a `run` method."""

from abc import abstractmethod
from typing import Any, ClassVar

from optbench.compiled.arrays import Rng
from optbench.core.history import History
from optbench.core.settings import Settings
from optbench.core.space import Kind, ProblemSpec
from optbench.digests import Fingerprint
from optbench.errors import InputError


class Algorithm(Settings):
    """An algorithm. `optbench list` shows the first line of a subclass's docstring, its `source` and its fields."""

    source: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = ("box", "tours", "spins", "bits", "orders")
    libraries: ClassVar[tuple[str, ...]] = ()
    """The distributions, besides numpy and numba, whose version can change a result."""
    modules: ClassVar[tuple[str, ...]] = ()
    """The modules of optbench that it imports by name at run time."""
    max_variables: ClassVar[int | None] = None
    """The dimension above which it would take too much time or memory."""
    needs_seconds: ClassVar[bool] = False
    """Whether it cannot count its evaluations, and enforces the time budget itself."""

    @abstractmethod
    def run(self, space: Any, rng: Rng) -> None:
        """Search `space`, a `Space` of one of `kinds`, until its counter stops."""

    def resume(self, space: Any, history: History, rng: Rng) -> None:
        """Like `run`, for a problem with a `history`. By default only its best point is used, which is `x0`."""
        self.run(space, rng)

    def describe_parameters(self) -> dict[str, Any]:
        """Return the parameters as JSON data."""
        return self.model_dump(mode="json")

    def get_fingerprint(self) -> Fingerprint:
        """Return what determines the results besides `describe_parameters`, optbench's source and `libraries`."""
        return Fingerprint()

    def get_user_code(self) -> list[Any]:
        """Return the `UserCode` of each of the user's functions that the algorithm calls."""
        return []

    def check_problem(self, problem: ProblemSpec) -> None:
        """Raise InputError if the parameters do not suit `problem`. A subclass overrides this."""

    def validate_problem(self, problem: ProblemSpec) -> None:
        """Raise InputError if the algorithm cannot run on `problem`."""
        if self.max_variables and problem.dimension > self.max_variables:
            raise InputError(
                f"it scales to {self.max_variables} variables, not {problem.dimension}. Use pso, for example."
            )
        self.check_problem(problem)

    def depends_on_budget(self) -> bool:
        """Return whether a smaller budget would change the search, and not only end it sooner."""
        return False

    def require_kind(self, required_kind: Kind, kind: Kind, *parameters: str) -> None:
        """Raise InputError if one of `parameters` differs from its default although `kind` is not `required_kind`."""
        for name in parameters:
            if kind != required_kind and getattr(self, name) != type(self).model_fields[name].default:
                raise InputError(f"{name} is for {required_kind} problems, not {kind}. Leave it out.")
