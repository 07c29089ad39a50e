"""Run a config without reusing any trial, to write a baseline or to compare with one."""

import functools
import os
import platform
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from optbench.analysis.statistics import group_indexes
from optbench.config.experiment import Config
from optbench.core.problem import Problem
from optbench.core.reference import Reference
from optbench.errors import InputError, create_unknown_name_error
from optbench.execution.plan import get_versions, plan_trials
from optbench.execution.pool import WorkerFailure, run_in_workers
from optbench.execution.runner import ProgressListener, RunOptions, execute_plan, open_backend
from optbench.formatting import format_list
from optbench.redaction import ShareableError, redact_config, redact_labels
from optbench.regression.baseline import (
    AlgorithmBaseline,
    Baseline,
    Runs,
    check_replaceable,
    read_baseline,
    write_baseline,
)
from optbench.regression.runs import PairedRuns, format_group_name, pair_runs, summarize_trials
from optbench.regression.statistics import RunComparison, compare_runs, compute_min_instances, compute_min_runs
from optbench.results.results import TrialResult, load_results
from optbench.results.writer import write_record

_UPDATE_HINT = "If that is intended, write a new baseline with --update."
_RECOMMENDED_RUNS = 15  # for each problem and dimension
_PROBLEM_SELECTORS = ("functions", "dimensions", "subsets")  # settings that only add or remove groups


@dataclass
class CheckResult:
    """The result of the check for one algorithm."""

    label: str
    comparison: RunComparison | None = None
    """None if the baseline lacks the algorithm, or a trial was unsuccessful."""
    unsuccessful_trials: list[TrialResult] = field(default_factory=list)
    """The trials that failed or timed out."""
    ignores_seed: bool = False
    """Whether all seeds gave the same run on each instance."""
    is_reproducible: bool = True
    """False if a second run with the same seed gave other values."""
    version_changes: list[str] = field(default_factory=list)
    """The versions that differ from the baseline's, as `name before -> after`."""

    def count_trials(self, status: str) -> int:
        """Return the number of unsuccessful trials with `status`."""
        return sum(trial.status == status for trial in self.unsuccessful_trials)

    @property
    def has_regressed(self) -> bool:
        """Whether an alarm was confirmed."""
        return bool(self.comparison and self.comparison.confirmed)

    @property
    def is_untestable(self) -> bool:
        """Whether a measure decreased, but there are too few independent runs to test it."""
        return bool(self.comparison and self.comparison.untestable)

    @property
    def has_improved(self) -> bool:
        """Whether a measure increased significantly, and none decreased."""
        comparison = self.comparison
        return bool(comparison and comparison.gains and not comparison.alarms and not comparison.untestable)


@dataclass
class CheckReport:
    """The results of a check or an update for all algorithms, and messages for the user."""

    algorithms: list[CheckResult]
    messages: list[str]
    is_update: bool = False

    @property
    def unsuccessful_trials(self) -> list[TrialResult]:
        """The trials of all algorithms that failed or timed out."""
        return [trial for result in self.algorithms for trial in result.unsuccessful_trials]

    @property
    def exit_code(self) -> int:
        """1 after a failed trial or a regression, otherwise 2 after a timeout or an untestable loss, or else 0.

        In an update, only failed trials and timeouts count.
        """
        has_failure = any(result.count_trials("failed") for result in self.algorithms)
        has_regression = any(result.has_regressed for result in self.algorithms)
        if has_failure or (has_regression and not self.is_update):
            return 1
        is_untestable = not self.is_update and any(result.is_untestable for result in self.algorithms)
        return 2 if self.unsuccessful_trials or is_untestable else 0


class RegressionCheck:
    """Compares the algorithms of a config with a baseline, or updates the baseline.

    Raises:
        InputError: If the config has a time budget, or too few runs to detect a regression.
    """

    def __init__(self, config: Config, options: RunOptions, listener: ProgressListener) -> None:
        if config.settings.seconds:
            raise ShareableError("check cannot use `seconds`, since machines differ in speed. Give a `budget` instead.")
        self._options = options
        self._listener = listener
        self._targets = config.suite.get_targets()
        self._repeats = config.settings.repeats
        self._main_repeats = range(1, self._repeats + 1)
        self._confirmation_repeats = range(self._repeats + 1, 2 * self._repeats + 1)
        self._redacted_labels = redact_labels(entry.label for entry in config.entries)
        self._labels = list(self._redacted_labels.values())
        entries = [replace(entry, label=self._redacted_labels[entry.label]) for entry in config.entries]
        self._config = replace(config, entries=entries)
        run_count = len(config.problems) * self._repeats
        min_runs = compute_min_runs(len(self._labels))
        if run_count < min_runs:
            raise ShareableError(
                f"detecting a regression needs at least {min_runs} runs of each algorithm, got {run_count}."
                " Raise `repeats`."
            )

    def compare_with_baseline(self, path: Path) -> CheckReport:
        """Compare with the baseline at `path`. Raise InputError if it is not comparable with the config."""
        baseline = read_baseline(path)
        self._check_comparable(baseline)
        common_labels = [label for label in self._labels if label in baseline.algorithms]
        if not common_labels:
            raise ShareableError(f"cannot compare: the baseline has none of the config's labels. {_UPDATE_HINT}")
        problems = {label: self._select_common_problems(baseline.algorithms[label]) for label in common_labels}
        min_runs = compute_min_runs(len(self._labels))
        results = []
        messages = []
        for label in common_labels:
            if (run_count := len(problems[label]) * self._repeats) < min_runs:
                raise ShareableError(
                    f"cannot compare: the problems that the config and the baseline of {label} share have {run_count}"
                    f" runs, and the test needs at least {min_runs}. {_UPDATE_HINT}"
                )
            messages += self._format_unshared_groups(baseline.algorithms[label])
        messages = list(dict.fromkeys(messages))
        shared_ids = {id(problem) for label in common_labels for problem in problems[label]}
        shared_problems = [problem for problem in self._config.problems if id(problem) in shared_ids]
        for label, trials in self._run_trials(common_labels, self._main_repeats, shared_problems).items():
            result = CheckResult(label, unsuccessful_trials=_select_unsuccessful(trials))
            result.version_changes = self._format_version_changes(label, baseline.algorithms[label])
            if not result.unsuccessful_trials:
                run_confirmation = functools.cache(
                    functools.partial(self._run_confirmation_trials, label, problems[label])
                )
                self._add_comparison(result, baseline.algorithms[label], trials, run_confirmation)
                if result.comparison and result.comparison.alarms:
                    trials = trials + run_confirmation()
                self._add_seed_diagnosis(result, trials)
            results.append(result)

        if added := [label for label in self._labels if label not in common_labels]:
            messages.append(f"Not checked, as the baseline lacks them: {format_list(added)}. --update LABEL adds one.")
        if removed := [label for label in baseline.algorithms if label not in common_labels]:
            messages.append(f"Not checked, as the config lacks them: {format_list(removed)}.")
        comparisons = {result.label: result.comparison for result in results if result.comparison}
        if score_only := [label for label, item in comparisons.items() if "final" not in item.pairs.measures]:
            messages.append(
                f"The baseline has only the scores of {format_list(score_only)}. --update adds final values."
            )
        if outdated := [label for label, item in comparisons.items() if "within bounds" not in item.pairs.measures]:
            messages.append(
                f"The baseline of {format_list(outdated)} lacks versions, values at the first return and points"
                " outside the bounds. --update adds them."
            )
        if improved := [result.label for result in results if result.has_improved]:
            messages.append(
                f"Clearly better than the baseline: {format_list(improved)}."
                " Run --update LABEL, so that the check detects a loss of this gain."
            )
        return CheckReport(results, messages)

    def update_baseline(self, path: Path, label: str | None) -> CheckReport:
        """Write the baseline of `label`, or of all algorithms if it is None, to `path`, if every trial succeeds."""
        check_replaceable(path)
        label = label and self._redacted_labels.get(label, label)
        if label is not None and label not in self._labels:
            raise create_unknown_name_error("label", label, self._labels)
        previous_baseline, messages = self._read_previous(path, must_be_comparable=label is not None)
        previous = previous_baseline.algorithms if previous_baseline else {}
        labels = self._labels if label is None else [label]
        main_trials = self._run_trials(labels, self._main_repeats, self._config.problems)
        confirmation_trials = self._run_trials(labels, self._confirmation_repeats, self._config.problems)

        report = CheckReport([], messages, is_update=True)
        for name in labels:
            result = CheckResult(
                name, unsuccessful_trials=_select_unsuccessful(main_trials[name] + confirmation_trials[name])
            )
            if not result.unsuccessful_trials:
                self._add_seed_diagnosis(result, main_trials[name] + confirmation_trials[name])
            if name in previous and self._select_common_problems(previous[name]) and not result.unsuccessful_trials:
                self._add_comparison(result, previous[name], main_trials[name], confirmation_trials[name].copy)
            report.algorithms.append(result)
        if report.unsuccessful_trials:
            messages.append(f"{path} was not written.")
            return report

        algorithms = dict(previous) if label else {}
        if removed := [name for name in previous if name not in labels and name not in algorithms]:
            messages.append(f"Removed, as the config lacks them: {format_list(removed)}.")
        for name in labels:
            algorithms[name] = AlgorithmBaseline(
                main=self._summarize_runs(main_trials[name], confirmation_trials[name]),
                spare=self._summarize_runs(confirmation_trials[name], main_trials[name]),
                versions=self._get_versions(name),
            )
        digests = (previous_baseline.problems if previous_baseline and label else {}) | self._problem_digests
        write_baseline(Baseline(terms=self._get_settings(), problems=digests, algorithms=algorithms), path)
        messages.append(f"Wrote {path}. Commit it.")
        instance_counts = Counter((problem.name, problem.dimension) for problem in self._config.problems)
        run_count = min(instance_counts.values()) * self._repeats
        if run_count < _RECOMMENDED_RUNS:
            messages.append(
                f"With {run_count} runs of a problem the check will miss many regressions:"
                f" raise `repeats` to get {_RECOMMENDED_RUNS}, and update."
            )
        min_instances = compute_min_instances(len(self._labels))
        deterministic = [result.label for result in report.algorithms if result.ignores_seed]
        if deterministic and len(self._config.problems) < min_instances:
            messages.append(
                f"Repeats add no information for {format_list(deterministic)}: the test needs at least"
                f" {min_instances} problems or instances, got {len(self._config.problems)}. Add some, and update."
            )
        return report

    def _read_previous(self, path: Path, must_be_comparable: bool) -> tuple[Baseline | None, list[str]]:
        """Return the baseline at `path`, or None and a message if it is not comparable."""
        if not path.exists() or not path.stat().st_size:
            return None, []
        try:
            baseline = read_baseline(path)
            self._check_comparable(baseline)
        except InputError as error:
            if must_be_comparable:
                raise ShareableError(f"one label alone cannot be updated. {error}") from None
            return None, [f"All of {path.name} is replaced: {str(error).removesuffix(_UPDATE_HINT).strip()}"]
        return baseline, []

    def _select_common_problems(self, baseline: AlgorithmBaseline) -> list[Problem]:
        return [problem for problem in self._config.problems if _get_group_name(problem) in baseline.main.cells]

    def _format_unshared_groups(self, baseline: AlgorithmBaseline) -> list[str]:
        """Return messages that list the groups which only the config has, and those which only `baseline` has."""
        groups = dict.fromkeys(map(_get_group_name, self._config.problems))
        messages = []
        if added := [name for name in groups if name not in baseline.main.cells]:
            messages.append(f"Not checked, as the baseline lacks them: {format_list(added)}. --update adds them.")
        if removed := [name for name in baseline.main.cells if name not in groups]:
            messages.append(f"Not checked, as the config lacks them: {format_list(removed)}.")
        return messages

    def _get_versions(self, label: str) -> dict[str, str]:
        """Return the versions of Python and of the libraries that the algorithm `label` or a problem uses."""
        config = self._select_algorithms([label])
        versions = {"Python": platform.python_version()} | get_versions(config)
        objectives = [code for problem in config.problems for code in problem.get_user_code()]
        for code in [*config.entries[0].algorithm.get_user_code(), *objectives]:
            versions |= code.imports.get_versions()
        return versions

    def _add_seed_diagnosis(self, result: CheckResult, trials: list[TrialResult]) -> None:
        """Set `ignores_seed` and `is_reproducible` of `result`. The latter may rerun one of `trials`."""
        instances = group_indexes([(trial.problem, trial.dimension, trial.instance) for trial in trials])
        result.ignores_seed = len(trials) > len(instances) and all(
            np.array_equal(trials[index].values, trials[indexes[0]].values)
            for indexes in instances.values()
            for index in indexes
        )
        if result.ignores_seed or (result.comparison and result.comparison.is_identical):
            return
        trial = max(trials, key=lambda trial: len(trial.values))  # a long trace is the least likely to recur by chance
        problems = [
            problem
            for problem in self._config.problems
            if (problem.name, problem.dimension, problem.instance) == (trial.problem, trial.dimension, trial.instance)
        ]
        rerun = self._run_trials([result.label], range(trial.repeat, trial.repeat + 1), problems)[result.label][0]
        result.is_reproducible = rerun.status != "ok" or (
            rerun.values.shape == trial.values.shape and np.allclose(rerun.values, trial.values, rtol=1e-9, atol=0)
        )

    def _summarize_runs(self, trials: list[TrialResult], reference_trials: list[TrialResult]) -> Runs:
        """Return the measures of `trials`, where a best found value comes from `reference_trials`.

        Trials that set their own targets would get scores that are biased upwards.
        """
        references = {}
        for name, reference in self._get_references().items():
            final_values = [trial.end for trial in reference_trials if trial.problem == name]
            references[name] = reference.resolve_best_found(final_values, self._targets)
        return summarize_trials(trials, references, self._targets)

    def _add_comparison(
        self,
        result: CheckResult,
        baseline: AlgorithmBaseline,
        trials: list[TrialResult],
        get_confirmation_trials: Callable[[], list[TrialResult]],
    ) -> None:
        """Set the comparison of `result`, or add to its unsuccessful trials if a confirmation trial is one."""

        def pair_trials(before: Runs, current_trials: list[TrialResult]) -> PairedRuns:
            result.unsuccessful_trials += _select_unsuccessful(current_trials)
            shared = [
                trial for trial in current_trials if format_group_name(trial.problem, trial.dimension) in before.cells
            ]
            after = summarize_trials(shared, before.references, self._targets)
            return pair_runs(before, after, self._targets, self._repeats)

        pairs = pair_trials(baseline.main, trials)
        comparison = compare_runs(
            pairs=pairs,
            noise_pairs=pair_runs(
                baseline.main, _select_groups(baseline.spare, pairs.groups), self._targets, self._repeats
            ),
            run_confirmation=lambda: pair_trials(baseline.spare, get_confirmation_trials()),
            algorithm_count=len(self._labels),
        )
        result.comparison = None if result.unsuccessful_trials else comparison

    def _format_version_changes(self, label: str, baseline: AlgorithmBaseline) -> list[str]:
        return [
            f"{name} {baseline.versions[name]} -> {version}"
            for name, version in self._get_versions(label).items()
            if baseline.versions.get(name, version) != version
        ]

    def _run_confirmation_trials(self, label: str, problems: Sequence[Problem]) -> list[TrialResult]:
        return self._run_trials([label], self._confirmation_repeats, problems)[label]

    def _select_algorithms(self, labels: Collection[str]) -> Config:
        return replace(self._config, entries=[entry for entry in self._config.entries if entry.label in labels])

    def _run_trials(
        self, labels: Collection[str], repeats: range, problems: Sequence[Problem]
    ) -> dict[str, list[TrialResult]]:
        """Run `labels` in a temporary record, since a reused trial could hide a change that its key does not cover."""
        config = replace(self._select_algorithms(labels), problems=list(problems))
        with (
            tempfile.TemporaryDirectory() as directory,
            write_record(Path(directory)) as writer,
            open_backend(config, self._options) as backend,
        ):
            trials = plan_trials(config, repeats)
            execute_plan(writer, config, trials, backend, self._options, self._listener)
            return load_results(writer).group_by_algorithm()

    def _get_settings(self) -> dict[str, Any]:
        """Return the settings that must equal the baseline's."""
        selection = redact_config(self._config.suite.get_selection())
        return {"suite": self._config.suite_name, **selection, **self._config.settings.model_dump(exclude={"timeout"})}

    def _get_references(self) -> dict[str, Reference]:
        return {problem.name: getattr(problem, "reference", Reference()) for problem in self._config.problems}

    @functools.cached_property
    def _problem_digests(self) -> dict[str, dict[str, Any]]:
        """The digests by problem name. Workers compute them, since forking after a call to user code may be unsafe."""
        problems = list({problem.name: problem for problem in self._config.problems}.values())
        jobs = self._options.jobs or os.process_cpu_count() or 1
        digests = {}
        for problem, result in run_in_workers(_compute_baseline_digests, problems, jobs):
            if isinstance(result, WorkerFailure):
                raise InputError(f"cannot compare: evaluating {problem.name} failed, as {result.reason}.")
            digests[problem.name] = result
        return {problem.name: digests[problem.name] for problem in problems if digests[problem.name]}

    def _check_comparable(self, baseline: Baseline) -> None:
        """Raise InputError if the settings, a shared problem or its kind of reference differ from `baseline`."""
        for key, value in self._get_settings().items():
            stored_value = baseline.terms.get(key)
            if stored_value != value and key not in _PROBLEM_SELECTORS:
                raise ShareableError(f"cannot compare: `{key}` is {value}, but was {stored_value}. {_UPDATE_HINT}")
        stored_names = {
            group.rpartition(" in ")[0] for algorithm in baseline.algorithms.values() for group in algorithm.main.cells
        }
        shared_names = stored_names & {problem.name for problem in self._config.problems}
        for name in sorted(shared_names & (self._problem_digests.keys() | baseline.problems.keys())):
            # One equal digest suffices: that of the problem's content, or that of its values at a few points.
            stored_digests = baseline.problems.get(name, {})
            if not any(
                stored_digests.get(key) == digest for key, digest in self._problem_digests.get(name, {}).items()
            ):
                raise ShareableError(f"cannot compare: the problem {name} has changed. {_UPDATE_HINT}")
        references = self._get_references()
        for algorithm in baseline.algorithms.values():
            for name, stored_reference in algorithm.main.references.items():
                if name in references and stored_reference.scaling != references[name].scaling:
                    raise ShareableError(f"cannot compare: `best_known` of {name} was added or removed. {_UPDATE_HINT}")


def _select_groups(runs: Runs, names: list[str]) -> Runs:
    """Return the groups `names` of `runs`, in that order. Raise InputError if one is missing."""
    if missing := sorted(set(names) - runs.cells.keys()):
        raise ShareableError(f"cannot compare: the baseline lacks runs on {format_list(missing)}. {_UPDATE_HINT}")
    return Runs(references=runs.references, cells={name: runs.cells[name] for name in names})


def _get_group_name(problem: Problem) -> str:
    return format_group_name(problem.name, problem.dimension)


def _select_unsuccessful(trials: list[TrialResult]) -> list[TrialResult]:
    return [trial for trial in trials if trial.status != "ok"]


def _compute_baseline_digests(problem: Problem) -> dict[str, str]:
    return problem.get_fingerprint().compute_baseline_digests()
