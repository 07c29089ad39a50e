"""Problems and suites. Unlike a space, a problem knows its optimum."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.controller import PartialResult, TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.core.settings import Settings
from optbench.core.space import Kind, ProblemSpec
from optbench.digests import Fingerprint


@dataclass(frozen=True)
class Outcome:
    """The result of a search on a problem."""

    best: float | None = None
    """The best value, in the problem's units."""
    solution: list[Any] | None = None
    trace: Array = field(default_factory=lambda: np.empty((0, 2)))
    """Rows of (evaluation, lowest value so far)."""
    logs: dict[str, str] = field(default_factory=dict)
    """The content of the files that COCO's observer wrote, by path."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further JSON data that is stored with the solution."""
    files_read: dict[str, str] = field(default_factory=dict)
    """Digests of the files on which values from a journal or a worker depend."""
    warning: str = ""
    """A message for the user about a trial that did not fail."""


class SearchFunction(Protocol):
    def __call__(self, space: Any, x0: Array | None = None) -> None:
        """Evaluate `x0`, if it is given, and run the algorithm on `space`."""


class JournalLocation(NamedTuple):
    """Where a trial journals the evaluations of a slow objective."""

    path: Path
    edition: int
    """The number of runs with --fresh so far, each of which invalidates the previous values."""
    retries_failures: bool = False
    """Whether the journal's failed evaluations are made again."""


@dataclass(frozen=True)
class Problem(ABC):
    """One instance to minimise."""

    name: str
    number: int
    """The function id in COCO-format logs."""
    dimension: int
    instance: int

    def describe_problem(self) -> dict[str, Any]:
        """Return the JSON data that the record stores, from which reports are made."""
        return {"name": self.name, "number": self.number, "dimension": self.dimension, "instance": self.instance}

    def get_spec(self, kind: Kind) -> ProblemSpec:
        """Return what an algorithm may know of the problem before a run."""
        return ProblemSpec(kind, self.dimension)

    def get_user_code(self) -> list[Any]:
        """Return the `UserCode` of each of the user's functions that the problem calls."""
        return []

    def with_journal(self, location: JournalLocation) -> Problem:
        """Return a problem that journals slow evaluations at `location`."""
        return self

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        """Return the outcome of a search that had found a solution when its process died."""
        return Outcome()

    @abstractmethod
    def get_fingerprint(self) -> Fingerprint:
        """Return a fingerprint that changes whenever the same search could give a different result."""

    @abstractmethod
    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        """Create the problem's space, call `search` on it, and return the outcome. `seed` is for its noise."""


class Suite(Settings):
    """The keys of a config that select problems."""

    kinds: ClassVar[tuple[Kind, ...]]
    libraries: ClassVar[tuple[str, ...]] = ()

    @property
    def kind(self) -> Kind:
        """The element of `kinds` that these settings select."""
        return self.kinds[0]

    @abstractmethod
    def get_targets(self) -> Array:
        """Return the target errors, easiest first."""

    def get_metadata(self, name: str) -> SuiteMetadata:
        """Return the metadata of the suite, which is registered as `name`."""
        return SuiteMetadata(name)

    def get_selection(self) -> dict[str, Any]:
        """Return the settings that a baseline compares, without those that the problems' digests cover."""
        settings = self.model_dump(mode="json")
        return {key: sorted(value) if isinstance(value, list) else value for key, value in settings.items()}

    @abstractmethod
    def count_problems(self) -> int:
        """Return the number of problems, without loading them."""

    @abstractmethod
    def load_problems(self, config_directory: Path) -> Sequence[Problem]:
        """Return the problems. Paths in the settings are relative to `config_directory`."""
