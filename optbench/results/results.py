"""Load the trials of a record, with their derived errors and scores."""

import functools
import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Floats, Reference
from optbench.core.traces import get_value_at
from optbench.errors import InputError
from optbench.results.file_names import JOURNAL_DIRECTORY, JournalPaths
from optbench.results.measures import TICKS_PER_SECOND, compute_evaluation_limit, compute_measures, get_final_value
from optbench.results.storage import COUNT_NAMES, RECORD_NAME, Storage, StoredTrial, read_record

KEY_COLUMNS = ("algorithm", "problem", "dimension", "instance", "repeat")
COLUMNS = (*KEY_COLUMNS, "seed", "status", "evaluations", "best", "error", "score", "seconds")


@dataclass(frozen=True, slots=True)
class TrialResult:
    """The result of one algorithm on one problem with one seed."""

    algorithm: str
    """The algorithm's label."""
    problem: str
    dimension: int
    instance: int
    repeat: int
    seed: int
    status: str
    """`ok`, `failed` or `timeout`."""
    evaluations: int
    best: float | None
    """The best feasible value, with the user's sign, or None if there is none."""
    seconds: float
    message: str
    number: int
    """The function id in COCO-format logs."""
    key: str
    values: Floats = field(repr=False)
    """Rows of (evaluation, lowest value so far), as recorded. `end` to `score` derive from them."""
    limit: int
    """The evaluation count, or on the time axis the microseconds, up to which the trial is measured."""
    end: float
    """The lowest minimised value within `limit`, or infinity if the trial failed."""
    trace: Floats = field(repr=False)
    """Rows of (evaluation, lowest error so far)."""
    runtimes: Floats = field(repr=False)
    """The evaluation that first reached each target, or infinity."""
    error: float
    score: float
    clock: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False)
    """Rows of (evaluation, seconds), at each improvement and periodically in between. May be empty."""
    microseconds: int | None = None
    """The duration, if the trial has been converted by `to_time_axis`."""
    outside: int = 0
    """The number of points outside the bounds that the optimiser passed."""
    restarts: int = 0
    """The number of times that the runner called a user's optimiser again after it returned."""
    first_return: int | None = None
    """The evaluation count at which a user's optimiser first returned by itself, or None if it never did."""

    @property
    def times(self) -> Floats:
        """The seconds at which the trial reached each row of `trace`."""
        if self.microseconds:
            return self.trace[:, 0] / TICKS_PER_SECOND
        return self._interpolate_seconds(self.trace[:, 0])

    @property
    def consumed_budget(self) -> int:
        """The consumed budget, in the unit of `limit`."""
        return self.microseconds or self.evaluations

    @property
    def feasible(self) -> bool:
        """Whether the trial found a solution that satisfies all constraints."""
        return self.best is not None

    def to_time_axis(self, time_budget: float | None) -> Self:
        """Return a copy whose `values` and `limit` count microseconds. Call `recompute_measures` on it next.

        The last evaluation may end after `time_budget` seconds, and then counts as ending at that time.
        """
        limit = max(1, round(TICKS_PER_SECOND * (time_budget or self.seconds)))
        ticks = np.ceil(TICKS_PER_SECOND * self._interpolate_seconds(self.values[:, 0])).clip(1, limit)
        microseconds = min(limit, max(1, round(TICKS_PER_SECOND * self.seconds)))
        return replace(self, values=np.column_stack([ticks, self.values[:, 1]]), limit=limit, microseconds=microseconds)

    def recompute_measures(self, reference: Reference, targets: Floats, limit: int | None = None) -> Self:
        """Return a copy that is measured against `reference` and `targets`, as if it had stopped at `limit`."""
        measures = compute_measures(self.values, reference, targets, limit or self.limit, self.status == "failed")
        final_value = measures["end"]
        if final_value != self.end:
            has_objective_values = self.best == reference.to_user_sign(self.end)  # COCO's traces contain errors
            is_best_available = has_objective_values and reference.is_feasible(final_value)
            measures["best"] = reference.to_user_sign(final_value) if is_best_available else None
        return replace(self, **measures)

    def _interpolate_seconds(self, evaluations: Floats) -> Floats:
        """Return the time of each of `evaluations`. If `clock` is empty, the evaluation rate is assumed constant."""
        clock = self.clock if len(self.clock) else np.array([(0, 0), (self.evaluations, self.seconds)])
        return np.interp(evaluations, *clock.T)


@dataclass(frozen=True, kw_only=True, repr=False)
class Source:
    """A set of trials to compare, from a record or from external logs."""

    directory: Path
    metadata: SuiteMetadata
    targets: Floats
    references: dict[str, Reference]
    """The reference of each problem, by name."""
    trials: list[TrialResult]
    problems: list[dict[str, Any]] = field(default_factory=list)
    """The result of `describe_problem` for each problem."""
    unfinished: dict[str, int] = field(default_factory=dict)
    """The number of planned trials that have not run, by label."""
    sweeps: dict[str, dict[str, Any]] = field(default_factory=dict)
    budget_dependent_labels: list[str] = field(default_factory=list)
    """The labels of the algorithms whose schedule depends on the budget."""
    warnings: tuple[str, ...] = ()
    """Warnings that a report must show."""
    seconds: float | None = None
    """The time budget of each trial, if there is one."""
    logged_solutions: dict[str, list[float]] = field(default_factory=dict)
    """The best solutions that external logs contain, by trial key."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.trials)} trials on {self.suite}, in {self.directory}>"

    @property
    def suite(self) -> str:
        """The name of the suite."""
        return self.metadata.name

    @property
    def missing_count(self) -> int:
        """The number of planned trials that have not run."""
        return sum(self.unfinished.values())

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of trials.csv."""
        return COLUMNS

    def errors(self, budget: int | None = None) -> dict[str, dict[tuple[str, int], Floats]]:
        """Return the error of each trial.

        Args:
            budget: The number of evaluations per dimension at which to take the error. By default, the trial's end.

        Returns:
            An array of errors for each label, and within that for each (problem, dimension).
        """
        errors: dict[str, dict[tuple[str, int], Floats]] = {}
        for trial in self.trials:
            groups = errors.setdefault(trial.algorithm, {})
            group = (trial.problem, trial.dimension)
            error = get_value_at(trial.trace, np.array([budget * trial.dimension if budget else math.inf]))
            groups[group] = np.append(groups.get(group, []), error)
        return errors

    def group_by_algorithm(self) -> dict[str, list[TrialResult]]:
        """Return the trials, grouped by the label of their algorithm."""
        groups: dict[str, list[TrialResult]] = {}
        for trial in self.trials:
            groups.setdefault(trial.algorithm, []).append(trial)
        return groups

    def table(self) -> list[dict[str, Any]]:
        """Return the rows of trials.csv as dicts, which `pandas.DataFrame` accepts."""
        columns = self.columns
        return [{name: getattr(trial, name) for name in columns} for trial in self.trials]

    def solution(self, trial: TrialResult) -> Any:
        """Return the best solution of a trial.

        Args:
            trial: One of `trials`.

        Returns:
            The solution as in solutions.jsonl, or None if external logs do not contain it.
        """
        return self.found(trial)["solution"]

    def found(self, trial: TrialResult) -> dict[str, Any]:
        """Return a dict with the `solution` of `trial`. External logs contain no other details."""
        return {"solution": self.logged_solutions.get(trial.key)}

    def journal(self, trial: TrialResult) -> Path | None:
        """Return None, because external logs have no journal."""
        return None


@dataclass(frozen=True, kw_only=True, repr=False)
class Results(Source):
    """The finished trials of the config that last ran in an output directory."""

    config: dict[str, Any]
    versions: dict[str, str]
    code: dict[str, dict[str, str]] = field(default_factory=dict)
    """The `sha256` of each of the user's source files, and the `text` of those that the config names as optimisers."""
    commit: str = ""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of trials.csv."""
        columns = (*COLUMNS, "feasible") if self.metadata.is_constrained else COLUMNS
        has_counts = any(trial.outside or trial.first_return for trial in self.trials)
        return (*columns, *COUNT_NAMES) if has_counts else columns

    def journal(self, trial: TrialResult) -> Path | None:
        """Return the path of the CSV file with the evaluations of a trial.

        Args:
            trial: One of `trials`.

        Returns:
            The path, or None if the evaluations were too fast to be journalled.
        """
        path = self._journal_paths.get_path(trial.algorithm, trial.problem, trial.repeat)
        return path if path.is_file() else None

    def found(self, trial: TrialResult) -> dict[str, Any]:
        """Return the best solution of a trial, with its details.

        Args:
            trial: One of `trials`.

        Returns:
            The `solution`, and the other fields that the suite writes to solutions.jsonl.

        Raises:
            InputError: If the record has been removed or is damaged.
        """
        with read_record(self.directory) as storage:
            return json.loads(storage.load_solution_json(trial.key))

    @functools.cached_property
    def _journal_paths(self) -> JournalPaths:
        problem_names = (problem["name"] for problem in self.problems)
        return JournalPaths(self.directory / JOURNAL_DIRECTORY, self.config["algorithms"], problem_names)


def load_results(storage: Storage) -> Results:
    """Return the finished trials of the plan in `storage`, with their measures."""
    description = storage.load_description()
    config = description["config"]
    problems = description["problems"]
    targets = np.array(description["targets"])
    references = _resolve_references(storage, problems, targets)

    trials = []
    budget_dependent_labels = dict.fromkeys(description["fitted_to_budget"])
    for stored in storage.iterate_finished():
        problem = problems[stored.problem]
        trials.append(_build_trial_result(stored, problem, config, references[problem["name"]], targets))
        if stored.read_budget:
            budget_dependent_labels[stored.label] = None
    return Results(
        directory=storage.directory,
        metadata=SuiteMetadata(**description["about"]),
        config=config,
        versions=description["versions"],
        **description.get("provenance", {}),
        targets=targets,
        problems=problems,
        references=references,
        trials=trials,
        unfinished=Counter(description["planned"]) - Counter(trial.algorithm for trial in trials),
        sweeps=description["sweeps"],
        budget_dependent_labels=list(budget_dependent_labels),
        seconds=config.get("seconds"),
    )


def _resolve_references(storage: Storage, problems: list[dict[str, Any]], targets: Floats) -> dict[str, Reference]:
    """Return the reference of each problem by name. If no best value is known, it derives from the stored trials."""
    references = {problem["name"]: Reference(**problem.get("reference", {})) for problem in problems}
    if all(reference.is_known for reference in references.values()):
        return references
    final_values = defaultdict(list)
    for stored in storage.iterate_finished():
        if stored.status != "failed":
            final_values[problems[stored.problem]["name"]].append(get_final_value(stored.trace))
    return {name: reference.resolve_best_found(final_values[name], targets) for name, reference in references.items()}


def _build_trial_result(
    stored: StoredTrial, problem: dict[str, Any], config: dict[str, Any], reference: Reference, targets: Floats
) -> TrialResult:
    """Return `stored` with its measures. If `config` has a time budget, the score is computed on the time axis."""
    limit = compute_evaluation_limit(config["budget"], config.get("evaluations"), problem["dimension"])
    trial = TrialResult(
        algorithm=sys.intern(stored.label),
        problem=problem["name"],
        dimension=problem["dimension"],
        instance=problem["instance"],
        repeat=stored.repeat,
        seed=stored.seed,
        status=sys.intern(stored.status),
        evaluations=stored.evaluations,
        best=stored.best,
        seconds=stored.seconds,
        message=stored.message,
        number=problem["number"],
        key=stored.key,
        values=stored.trace,
        clock=stored.clock,
        **stored.counts,
        **compute_measures(
            stored.trace, reference, targets, limit or max(1, stored.evaluations), stored.status == "failed"
        ),
    )
    if time_budget := config.get("seconds"):
        return replace(trial, score=trial.to_time_axis(time_budget).recompute_measures(reference, targets).score)
    return trial


def read_results(directory: Path, unfinished: bool = False) -> Results:
    """Return the results in `directory`. During a run these are the previous ones, if any, unless `unfinished`."""
    with read_record(directory) as storage:
        previous = None if unfinished else storage.get_previous()
        if previous is None:
            return load_results(storage)
        progress = f"{storage.count_finished():,} of {storage.count_planned():,} trials"
        warning = (
            f"these are the results from before a run that is unfinished ({progress}). --unfinished shows that one."
        )
        return replace(load_results(previous), warnings=(warning,))


def find_best_trials(trials: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
    """Return the trials that are tied for the lowest finite final value, by problem name."""
    best: dict[str, list[TrialResult]] = {}
    for trial in trials:
        lowest = best[trial.problem][0].end if trial.problem in best else math.inf
        if trial.end < lowest:
            best[trial.problem] = [trial]
        elif trial.end == lowest < math.inf:
            best[trial.problem].append(trial)
    return best


def find_latest_results(root: Path = Path("results")) -> Path:
    """Return the output directory under `root` that a run last wrote to, or raise InputError if there is none."""
    records = list(root.glob(f"*/{RECORD_NAME}"))
    if not records:
        raise InputError(f"there are no results under {root.absolute()}. Name a directory, or `optbench run` a config.")
    return max(records, key=lambda path: path.stat().st_mtime_ns).parent
