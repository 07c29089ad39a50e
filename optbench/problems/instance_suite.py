"""Base classes for suites whose config lists each instance. `EvaluationCounter` records their traces."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from optbench.compiled.arrays import Array
from optbench.core.controller import PartialResult, TrialController
from optbench.core.problem import Outcome, Problem, SearchFunction, Suite
from optbench.core.reference import Reference
from optbench.core.settings import Settings
from optbench.core.targets import GAP_TARGETS
from optbench.digests import Fingerprint, hash_bytes
from optbench.errors import InputError

_OPTIMUM_TOLERANCE = 1e-10
"""Relative. A value that is accumulated from deltas drifts in its last digits."""


@dataclass(frozen=True, eq=False)
class InstanceProblem(Problem):
    """A problem that is identified by its content, with a reference value for computing errors."""

    digest: str
    """The digest of the instance's content."""
    reference: Reference
    optimum: float | None
    """The proven optimum, at which a trial stops, or None."""
    reading: str = field(default="", kw_only=True)
    """A summary of how the input was parsed, for the user to verify."""

    def get_fingerprint(self) -> Fingerprint:
        digests = {"content": self.digest}
        fingerprint = Fingerprint.from_problem(self.name, f"{self.digest} {self.optimum} {self.reference.value}")
        return replace(fingerprint, record_digests=digests, compute_baseline_digests=digests.copy)

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | {
            **self.get_fingerprint().record_digests,
            "reference": {key: value for key, value in vars(self.reference).items() if key != "levels"},
        }


class ValueScale(NamedTuple):
    """The conversion from a space's integer values to the problem's units."""

    unit: float = 1.0
    """The size of one integer step, in the problem's units."""
    rounding: float = 0.0
    """The maximum rounding error of a value, in steps."""


@dataclass(frozen=True, eq=False)
class SearchProblem(InstanceProblem):
    """An instance that is searched on a compiled space: a tour, spins or bits."""

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        unit, rounding = self.get_scale()
        controller.set_milestones(self.reference.get_milestones(self.get_targets()) / unit)
        if self.optimum is not None:
            controller.set_stop_value((self.optimum + _OPTIMUM_TOLERANCE * abs(self.optimum)) / unit + rounding)
        space = self.create_space(controller)
        space = space._replace(best=controller.share_solution(space.best))
        search(space)
        return self._build_outcome(space.best, controller.get_trace())

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        template = self.create_space(TrialController(0)).best
        return self._build_outcome(partial_result.get_solution(like=template), partial_result.trace)

    def _build_outcome(self, x: Array, trace: Array) -> Outcome:
        """Build the outcome from the best solution `x`, ending `trace` at its exact value."""
        if not len(trace):
            return Outcome()
        trace = trace * (1, self.get_scale().unit)
        best = self.compute_exact_value(x, float(trace[-1, 1]))
        worse_rows = trace[:-1][trace[:-1, 1] > best]
        trace = np.vstack([worse_rows, (trace[len(worse_rows), 0], best)])
        return Outcome(*self.export_solution(x, best), trace, details=self.get_details(x))

    def get_scale(self) -> ValueScale:
        """Return the conversion from the space's values to the problem's units."""
        return ValueScale()

    def get_details(self, x: Array) -> dict[str, Any]:
        """Return additional data to store with the solution `x`."""
        return {}

    def compute_exact_value(self, x: Array, accumulated_value: float) -> float:
        """Return the value of `x` without the rounding errors of `accumulated_value`, a sum of many deltas."""
        return accumulated_value

    def get_targets(self) -> Array:
        """Return the target errors, easiest first."""
        return GAP_TARGETS

    @abstractmethod
    def create_space(self, controller: TrialController) -> Any:
        """Create the search space, whose evaluations `controller` counts."""

    @abstractmethod
    def export_solution(self, x: Array, value: float) -> tuple[float, list[Any]]:
        """Convert the minimised `value` and the solution `x` to the form that users see."""


class NamedInstance(Settings):
    """An entry of `instances`, with an optional name."""

    name: Annotated[str, Field(pattern=r"^[^\p{Cc}]{1,200}$", coerce_numbers_to_str=True)] | None = None


class Instance(NamedInstance):
    """An entry of `instances` that may state the best known objective value."""

    best_known: float | None = None


def create_instances_validator(shorthand: str) -> BeforeValidator:
    """Return a validator that accepts a single entry for `instances`, and `value` for `{shorthand: value}`."""

    def normalize_entries(value: Any) -> list[Any]:
        entries = value if isinstance(value, list | tuple) else [value]
        if not entries or value is None:
            raise ValueError("must list at least one instance")
        return [entry if isinstance(entry, dict) else {shorthand: entry} for entry in entries]

    return BeforeValidator(normalize_entries)


class InstanceSuite(Suite):
    """A suite with one problem for each entry of `instances`."""

    instances: tuple[Any, ...]

    def get_targets(self) -> Array:
        return GAP_TARGETS

    def get_selection(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"instances"})

    def count_problems(self) -> int:
        return len(self.instances)

    def load_problems(self, config_directory: Path) -> Sequence[Problem]:
        """Load, number and name the instances. Files that declare the same name are named by their stems."""
        loaded = [self.load_instance(entry, config_directory) for entry in self.instances]
        name_counts = Counter(problem.name for problem in loaded)
        problems = []
        for number, (entry, problem) in enumerate(zip(self.instances, loaded, strict=True), 1):
            file = getattr(entry, "file", None)
            name = entry.name or (file.stem if file and name_counts[problem.name] > 1 else problem.name)
            problems.append(replace(problem, name=name, number=number))
        for name, count in Counter(problem.name for problem in problems).items():
            if count > 1:
                raise InputError(f"{count} instances are called {name!r}. Set a unique `name:` for each.")
        return problems

    @abstractmethod
    def load_instance(self, entry: Any, config_directory: Path) -> InstanceProblem:
        """Load the problem that one entry of `instances` specifies."""


def digest_of(label: str, *arrays: Array) -> str:
    """Return the content digest of `label` and `arrays`, independent of their dtype and of the sign of zero."""
    return hash_bytes(label.encode(), *(np.ascontiguousarray(array + 0.0, "<f8").data for array in arrays))


def create_gap_reference(
    best_known: float | None, optimum: float | None, maximised: bool = False, exact: bool = True
) -> Reference:
    """Return the reference for relative errors. `best_known` and `optimum` have the sign that is minimised."""
    if best_known is not None and best_known != optimum:
        return Reference(best_known, "best known", "relative", maximised, exact=exact)
    return Reference(optimum, "best found" if optimum is None else "optimum", "relative", maximised, exact=exact)
