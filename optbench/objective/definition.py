"""A user's problem, as a config, `minimize` or `Search` defines it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from optbench.core.reference import Floats
from optbench.core.settings import NonNegative, Positive, Settings
from optbench.core.space import Kind, ProblemSpec
from optbench.errors import InputError
from optbench.objective.domains import Domain, NamedDomain, VectorDomain
from optbench.objective.functions import BoundFunction, Constraint, ObjectiveFunctions, parse_constraints
from optbench.objective.journal import Journal
from optbench.objective.programs import Program
from optbench.objective.sequences import SequenceDomain
from optbench.objective.variables import MAX_BOUND, parse_variables

MAX_VARIABLES = 100_000
MAX_WORKERS = 1024


@dataclass(frozen=True, eq=False)
class ProblemDefinition:
    """A validated problem, ready to be evaluated."""

    domain: Domain
    source: ObjectiveFunctions | Program
    x0: Floats | None
    """In the coordinates of the box."""
    maximize: bool
    noisy: bool
    workers: int
    timeout: float | None
    is_constrained: bool

    @property
    def objectives(self) -> int:
        return self.source.objectives

    def get_spec(self, kind: Kind) -> ProblemSpec:
        domain = self.domain
        bounds = domain.lower, domain.upper
        return ProblemSpec(
            kind,
            len(domain.lower),
            bounds,
            self.objectives,
            domain.variable_types,
            self.x0,
            self.is_constrained,
            self.workers,
        )

    def create_journal(self, path: Path) -> Journal:
        return Journal(path, self.domain, self.objectives, self.is_constrained)


class ProblemSettings(Settings):
    """The keys that an instance of `custom` shares with `minimize` and `Search`."""

    bounds: tuple[tuple[float, float], ...] | None = Field(
        None, min_length=1, max_length=MAX_VARIABLES, description="a [lower, upper] pair for each variable"
    )
    dimension: Annotated[int, Field(ge=1, le=MAX_VARIABLES)] | None = None
    integrality: tuple[bool, ...] | bool = Field(False, description="with bounds: which variables are integers")
    variables: Any = Field(None, description="by name: [low, high], or {log: ...}, {integer: ...} or {choice: ...}")
    bits: Annotated[int, Field(ge=1, le=MAX_VARIABLES)] | None = Field(None, description="or this number of bits")
    permutation: Annotated[int, Field(ge=2, le=MAX_VARIABLES)] | None = Field(
        None, description="or a permutation of 0..N-1, for this N"
    )
    x0: Any = Field(None, description="the point that is evaluated first")
    args: dict[str, Any] | tuple[Any, ...] = Field((), description="further arguments")
    constraints: Any = Field(None, description="a function of the same arguments, whose numbers are <= 0 if feasible")
    equalities: Any = Field(None, description="likewise, with numbers that are within `tolerance` of 0 if feasible")
    tolerance: NonNegative = Field(1e-6, description="of equalities")
    maximize: bool = False
    target: float | None = Field(None, description="a value that is good enough, and ends a trial")
    noisy: bool = Field(False, description="whether one point may give different values")
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = Field(1, description="parallel evaluations in one trial")
    evaluation_timeout: Positive | None = Field(None, description="seconds, after which an evaluation is undefined")
    on_error: Literal["fail", "skip"] = Field("fail", description="skip: an exception counts as an undefined value")

    @field_validator("bounds", mode="before")
    @classmethod
    def _parse_bounds(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            raise ValueError("variables with names go under `variables`")
        value = value.tolist() if isinstance(value, np.ndarray) else value
        return [value] if isinstance(value, list | tuple) and value and np.isscalar(value[0]) else value

    @field_validator("bounds")
    @classmethod
    def _check_bounds(cls, bounds: tuple[tuple[float, float], ...] | None) -> Any:
        for index, (lower, upper) in enumerate(bounds or (), 1):
            if not -MAX_BOUND < lower <= upper < MAX_BOUND:
                raise ValueError(
                    f"variable {index} needs a lower bound below its upper one, both within 1e150,"
                    f" but has [{lower}, {upper}]"
                )
        return bounds

    @field_validator("integrality", mode="before")
    @classmethod
    def _parse_integrality(cls, value: Any) -> Any:
        return False if value is None else value.tolist() if isinstance(value, np.ndarray) else value

    @field_validator("variables")
    @classmethod
    def _check_variables(cls, value: Any) -> Any:
        if value is not None:
            parse_variables(value)
        return value

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if sum(value is not None for value in (self.bounds, self.variables, self.bits, self.permutation)) != 1:
            raise ValueError(
                "give either `bounds`, as in [[-5, 5], [0, 1]], or `variables`, as in {radius: [10, 200]},"
                " or `bits` or `permutation`, as in `bits: 50`"
            )
        if self.bounds is None:
            if self.dimension or self.integrality:
                raise ValueError("`dimension` and `integrality` go with `bounds` alone")
            if shared := [name for name in self.variables or () if isinstance(self.args, dict) and name in self.args]:
                raise ValueError(f"{shared[0]} is both a variable and one of `args`")
            return self
        if self.dimension and len(self.bounds) not in (1, self.dimension):
            raise ValueError(f"dimension is {self.dimension}, but there are {len(self.bounds)} pairs of bounds")
        if np.size(self.integrality) not in (1, self.dimension or len(self.bounds)):
            raise ValueError("`integrality` needs a true or false for each variable")
        return self

    def create_domain(self) -> Domain:
        if size := self.bits or self.permutation:
            return SequenceDomain("bits" if self.bits else "orders", size)
        if self.bounds is None:
            return NamedDomain(parse_variables(self.variables))
        lower, upper = np.broadcast_to(self.bounds, (self.dimension or len(self.bounds), 2)).T
        return VectorDomain(lower, upper, self.integrality)

    def create_functions(
        self, objective: Any, constraints: Any, equalities: Any, objectives: int = 1
    ) -> ObjectiveFunctions:
        all_constraints = parse_constraints(constraints, self.args)
        all_constraints += [
            Constraint(equality.function, 0.0, 0.0) for equality in parse_constraints(equalities, self.args)
        ]
        return ObjectiveFunctions(
            BoundFunction(objective, self.args), all_constraints, self.tolerance, objectives, self.on_error == "skip"
        )

    def create_definition(self, domain: Domain, source: ObjectiveFunctions | Program) -> ProblemDefinition:
        """Return the definition. A program counts as constrained, since only its output shows whether it is."""
        try:
            x0 = None if self.x0 is None else domain.encode_params(self.x0)
        except InputError as error:
            raise InputError(f"x0: {error}") from None
        is_constrained = isinstance(source, Program) or bool(source.constraints)
        return ProblemDefinition(
            domain, source, x0, self.maximize, self.noisy, self.workers, self.evaluation_timeout, is_constrained
        )
