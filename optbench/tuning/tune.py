"""Tune the algorithms of a config. The search is deterministic and its trials are stored, so a rerun resumes it."""

import itertools
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optbench.analysis.comparison import compare_sources
from optbench.compiled.rng import create_rng
from optbench.config.document import Document
from optbench.config.entries import AlgorithmEntry, parse_entry
from optbench.config.experiment import Config, parse_config
from optbench.core.reference import Floats
from optbench.errors import InputError
from optbench.execution.local import Backend
from optbench.execution.plan import plan_trials
from optbench.execution.runner import ProgressListener, RunOptions, execute_plan, open_backend
from optbench.objective.domains import NamedDomain
from optbench.results.export import check_output_directory, export_results
from optbench.results.file_names import JOURNAL_DIRECTORY
from optbench.results.output_directory import publish_editable_file
from optbench.results.results import Results, load_results
from optbench.results.writer import StorageWriter, write_record
from optbench.tuning.cases import Case, generate_cases, split_problems
from optbench.tuning.race import MIN_RUNS, find_best_entry
from optbench.tuning.yaml_writer import format_config

_MIN_TEST_TRIALS = 20  # of each algorithm
_SCORE_WEIGHT = 0.2  # relative to `final`, so that the faster of two settings with equal final values wins


@dataclass(frozen=True)
class Tuning:
    """The result of `optbench.tune`."""

    settings: dict[str, dict[str, Any]]
    """The winning parameter values by label. A dict is empty if the default setting won."""
    results: Results
    """The results on the test problems, of each algorithm as configured and as `LABEL tuned`."""
    test_description: str
    """A description of the test problems."""
    config: Path
    """The path of the config with the winning values."""


def tune_algorithms(
    document: Document, max_runs: int, output_directory: Path, options: RunOptions, listener: ProgressListener
) -> Tuning:
    """Tune each algorithm that has ranges with at most `max_runs` trials, and compare the winners on test problems.

    Raises:
        InputError: If the config is invalid or has no ranges, or `max_runs` is less than `MIN_RUNS`.
    """
    config = parse_config(document)
    tunable_entries = [entry for entry in config.entries if entry.ranges]
    if not tunable_entries:
        example = "swarm: {use: pso, tune: {particles: {integer: [4, 100]}, inertia: [0.1, 1]}}"
        raise document.make_error(("algorithms",), f"no algorithm has ranges to tune. Give some, as in `{example}`.")
    if max_runs < MIN_RUNS:
        raise InputError(f"`runs` must be at least {MIN_RUNS}, got {max_runs}.")
    labels = (label for entry in config.entries for label in (entry.label, f"{entry.label} tuned"))
    check_output_directory(output_directory, labels)
    split = split_problems(config.problems)

    with open_backend(config, options) as backend, write_record(output_directory) as writer:
        tuner = _Tuner(
            document=replace(document, directory=config.directory),
            config=replace(config, problems=split.training),
            writer=writer,
            backend=backend,
            options=options,
            listener=listener,
        )
        winners = {entry.label: tuner.tune_entry(entry, max_runs) for entry in tunable_entries}

        tuned_entries = [replace(winner, label=f"{label} tuned") for label, winner in winners.items()]
        repeats = max(config.settings.repeats, math.ceil(_MIN_TEST_TRIALS / len(split.test)))
        test_config = replace(
            config,
            entries=[*config.entries, *tuned_entries],
            problems=split.test,
            settings=config.settings.model_copy(update={"repeats": repeats}),
        )
        journal_directory = output_directory / JOURNAL_DIRECTORY
        execute_plan(writer, test_config, plan_trials(test_config), backend, options, listener, journal_directory)
        config_text = _format_tuned_config(document, config, winners, output_directory)
        config_path = publish_editable_file(output_directory, "tune", "tuned.yaml", config_text)
        results = load_results(writer)
        export_results(results, writer, output_directory)
    settings = {entry.label: _get_tuned_values(entry, winners[entry.label]) for entry in tunable_entries}
    return Tuning(settings=settings, results=results, test_description=split.test_description, config=config_path)


@dataclass
class _Tuner:
    """Runs the races on the training problems of `config`, and stores their trials."""

    document: Document
    config: Config
    writer: StorageWriter
    backend: Backend
    options: RunOptions
    listener: ProgressListener

    def tune_entry(self, default: AlgorithmEntry, max_runs: int) -> AlgorithmEntry:
        """Return the best entry within the ranges of `default`, which may be `default` itself."""
        rng = create_rng(self.config.settings.seed)
        domain = NamedDomain(default.ranges)
        candidate_numbers = itertools.count(1)
        spec = self.config.problems[0].get_spec(self.config.suite.kind)

        def create_entry(point: Floats) -> AlgorithmEntry:
            params = domain.decode_params(domain.lower + point * (domain.upper - domain.lower))
            rounded = {
                name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in params.items()
            }
            label = f"{default.label} #{next(candidate_numbers)}"
            entry = parse_entry(self.document, default.location, label, default.raw_parameters | rounded)
            with self.document.locate_errors(default.location, f"{default.label}: "):
                entry.algorithm.validate_problem(spec)
            return entry

        cases = generate_cases(self.config.problems, rng)
        return find_best_entry(default, domain, max_runs, create_entry, self._evaluate_entries, cases, rng)

    def _evaluate_entries(self, entries: list[AlgorithmEntry], cases: list[Case]) -> Floats:
        """Run each of `entries` on `cases`, and return its mean of `final` plus the weighted score."""
        config = replace(self.config, entries=entries)
        trials = []
        for problem, repeat in cases:
            trials += plan_trials(replace(config, problems=[problem]), range(repeat, repeat + 1))
        journal_directory = self.writer.directory / JOURNAL_DIRECTORY
        execute_plan(self.writer, config, trials, self.backend, self.options, self.listener, journal_directory)
        comparison = compare_sources([load_results(self.writer)])
        return (comparison.final_scores + _SCORE_WEIGHT * comparison.get_attribute_array("score")).mean(axis=1)


def _get_tuned_values(default: AlgorithmEntry, winner: AlgorithmEntry) -> dict[str, Any]:
    return {} if winner is default else {name: winner.raw_parameters[name] for name in default.ranges}


def _format_tuned_config(
    document: Document, config: Config, winners: dict[str, AlgorithmEntry], output_directory: Path
) -> str:
    """Return the user's config as YAML for `output_directory`, with the winning values instead of the ranges."""
    algorithms = {entry.label: winners.get(entry.label, entry).raw_parameters for entry in config.entries}
    config_directory = os.path.relpath(config.directory, output_directory)
    return format_config(document.data | {"folder": config_directory, "algorithms": algorithms})
