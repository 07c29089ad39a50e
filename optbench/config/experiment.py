"""Validate a config: its suite, algorithms and budget."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from optbench.config.document import Document
from optbench.config.entries import AlgorithmEntry, parse_entries
from optbench.core.counter import MAX_EVALUATIONS
from optbench.core.problem import Problem, Suite
from optbench.core.settings import Count, Positive, PositiveCount, Settings
from optbench.errors import InputError
from optbench.registry import ALGORITHMS, DEFAULT_SUITE, SUITES
from optbench.results.measures import compute_evaluation_limit

MAX_TRIALS = 2_000_000


class RunSettings(Settings):
    """The config keys that are common to all suites."""

    budget: PositiveCount | None = Field(None, description="evaluations per variable in each trial")
    evaluations: PositiveCount | None = Field(None, description="total evaluations per trial, instead of budget")
    seconds: Annotated[float, Field(ge=1e-3, le=1e8)] | None = Field(
        None, description="time limit per trial; with an evaluation limit, the first reached applies"
    )
    repeats: PositiveCount = Field(1, description="trials on each instance")
    seed: Count = Field(1, description="master seed from which each trial's seed is derived")
    timeout: Positive | None = Field(None, description="seconds after which a trial is terminated")

    def get_evaluation_limit(self, dimension: int) -> int:
        """Return the maximum number of evaluations of a trial on `dimension` variables."""
        return compute_evaluation_limit(self.budget, self.evaluations, dimension) or MAX_EVALUATIONS


@dataclass(frozen=True)
class Config:
    """A validated experiment, with its problems loaded."""

    suite_name: str
    suite: Suite
    settings: RunSettings
    entries: list[AlgorithmEntry]
    problems: list[Problem]
    directory: Path
    """The base directory of the config's relative paths."""

    def to_dict(self) -> dict[str, Any]:
        """Return the config as plain data, including defaults."""
        settings = self.suite.model_dump(mode="json", fallback=_get_function_name) | self.settings.model_dump(
            mode="json"
        )
        return {
            "suite": self.suite_name,
            **settings,
            "algorithms": {entry.label: entry.to_dict() for entry in self.entries},
        }


def parse_config(document: Document) -> Config:
    """Validate `document` and load its problems. Raise InputError, with a line number, if it is invalid."""
    data = document.data
    if not isinstance(data, dict):
        reason = "is empty" if data is None else "is not a list of `key: value` lines"
        raise document.make_error(
            (), f"the config {reason}. It needs at least `budget: 1000` and `algorithms: [opt-ia]`."
        )

    with document.locate_errors(("suite",)):
        suite_name = SUITES.resolve_name(data.get("suite", DEFAULT_SUITE))
    suite_type = SUITES.load_entry(suite_name)
    document.check_keys(
        (), data, "key", ["suite", "algorithms", "folder", *RunSettings.model_fields, *suite_type.model_fields]
    )
    if "folder" in data:
        document = replace(document, directory=Path(os.path.normpath(document.directory / str(data["folder"]))))
    settings = _parse_run_settings(document)
    suite = document.validate_model((), suite_type, data)
    entries = parse_entries(document, data.get("algorithms"))

    trial_count = suite.count_problems() * settings.repeats * len(entries)
    if trial_count > MAX_TRIALS:
        raise document.make_error(
            (), f"the config has {trial_count:,} trials, and the limit is {MAX_TRIALS:,}. Split the config."
        )
    with document.locate_errors(("instances",)):
        problems = list(suite.load_problems(document.directory))
    max_evaluations = settings.get_evaluation_limit(max(problem.dimension for problem in problems))
    if max_evaluations > MAX_EVALUATIONS:
        raise document.make_error(
            ("budget",), f"budget x dimension may be at most {MAX_EVALUATIONS:.0e}, but got {max_evaluations:,}."
        )
    distinct_problems = {
        (problem.dimension, *problem.get_fingerprint().components.values()): problem for problem in problems
    }
    specs = [problem.get_spec(suite.kind) for problem in distinct_problems.values()]
    for entry in entries:
        with document.locate_errors(entry.location, f"{entry.label}: "):
            _check_kind(entry, suite_name, suite)
            if entry.algorithm.needs_seconds and (settings.budget or settings.evaluations):
                raise InputError("it cannot count evaluations. Give `seconds` as the only budget.")
            for spec in specs:
                entry.algorithm.validate_problem(spec)
    return Config(suite_name, suite, settings, entries, problems, document.directory)


def _parse_run_settings(document: Document) -> RunSettings:
    """Parse the common keys, and check that they set a budget."""
    settings = document.validate_model((), RunSettings, document.data)
    if settings.budget and settings.evaluations:
        raise document.make_error(
            ("evaluations",), "set `budget` (per variable) or `evaluations` (in total), not both."
        )
    if not (settings.budget or settings.evaluations or settings.seconds):
        raise document.make_error(
            (), "`budget` is missing. Set it (evaluations per variable), `evaluations` or `seconds`."
        )
    return settings


def _check_kind(entry: AlgorithmEntry, suite_name: str, suite: Suite) -> None:
    """Raise InputError unless the algorithm of `entry` supports the search space of `suite`."""
    if suite.kind not in entry.algorithm.kinds:
        if suite.kind == "box" and "pareto" in suite.kinds and "pareto" in entry.algorithm.kinds:
            raise InputError(
                "it needs several objectives. Give each instance a `reference_point`, with a value for each."
            )
        compatible_names = ", ".join(name for name in ALGORITHMS if suite.kind in ALGORITHMS.load_entry(name).kinds)
        problem_class = {"pareto": "several objectives", "bits": "bits", "orders": "permutations"}.get(
            suite.kind, suite_name
        )
        raise InputError(f"{entry.use} does not run on {problem_class}. These do: {compatible_names}.")


def _get_function_name(function: object) -> str:
    return getattr(function, "__qualname__", type(function).__name__)
