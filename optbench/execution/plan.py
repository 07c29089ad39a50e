"""Expand a config into trials, and describe it for the record."""

import functools
from collections import Counter
from dataclasses import asdict
from importlib import metadata
from typing import Any

from optbench.config.entries import AlgorithmEntry
from optbench.config.experiment import Config
from optbench.digests import Fingerprint, hash_json
from optbench.execution.trial import Trial
from optbench.fingerprint.dependencies import find_indirect_versions
from optbench.fingerprint.source_digest import fingerprint_plugins, hash_builtin_modules
from optbench.objective.provenance import collect_provenance
from optbench.results.storage import PlanRow

_SEED_HEX_DIGITS = 12  # at most 15 decimal digits, which a spreadsheet preserves

_get_version = functools.cache(metadata.version)


def plan_trials(config: Config, repeats: range | None = None) -> list[Trial]:
    """Return the trials in output order: by algorithm, problem and repeat.

    A trial's seed depends only on the config's seed, the problem's name, dimension and instance, and the repeat. Its
    key also covers the budget, the library versions and the fingerprints of the problem and the algorithm.
    """
    settings = config.settings
    cases = []
    for problem in config.problems:
        budget = settings.get_evaluation_limit(problem.dimension)
        components = problem.get_fingerprint().format_components()
        for repeat in repeats or range(1, settings.repeats + 1):
            seed_digest = hash_json(settings.seed, problem.name, problem.dimension, problem.instance, repeat)
            seed = int(seed_digest[:_SEED_HEX_DIGITS], 16)
            cases.append((problem, repeat, seed, budget, f"{seed_digest} {budget} {settings.seconds} {components}"))

    trials = []
    for entry in config.entries:
        components = _fingerprint_entry(config, entry).format_components()
        entry_key = hash_json(entry.to_dict(), components, _get_library_versions(config, entry))
        for problem, repeat, seed, budget, case_key in cases:
            key = hash_json(entry_key, case_key)
            trials.append(Trial(key, entry, problem, repeat, seed, budget, settings.seconds, settings.timeout))
    return trials


def create_plan_rows(config: Config, trials: list[Trial]) -> list[PlanRow]:
    """Return the rows of the record's plan table for `trials`."""
    problem_indices = {id(problem): index for index, problem in enumerate(config.problems)}
    return [
        PlanRow(trial.key, trial.entry.label, problem_indices[id(trial.problem)], trial.repeat, trial.seed)
        for trial in trials
    ]


def summarize_plan(trials: list[Trial]) -> dict[str, Any]:
    """Return the trial counts and the digest of the complete plan, which each shard stores."""
    trial_counts = Counter(trial.entry.label for trial in trials)
    return {"planned": trial_counts, "plan_digest": hash_json(trial_counts, [trial.key for trial in trials])}


def describe_config(config: Config) -> dict[str, Any]:
    """Return the description of `config` that the record stores, so that reports need no other input."""
    optimizers = [code for entry in config.entries for code in entry.algorithm.get_user_code()]
    objectives = [code for problem in config.problems for code in problem.get_user_code()]
    return {
        "provenance": collect_provenance(optimizers, objectives, config.directory),
        "config": config.to_dict(),
        "about": asdict(config.suite.get_metadata(config.suite_name)),
        "versions": get_versions(config),
        "targets": config.suite.get_targets().tolist(),
        "sweeps": {entry.label: entry.sweep for entry in config.entries if entry.sweep},
        "fitted_to_budget": [entry.label for entry in config.entries if entry.algorithm.depends_on_budget()],
        "problems": [problem.describe_problem() for problem in config.problems],
        "marks": {
            "algorithms": {entry.label: _fingerprint_entry(config, entry).components for entry in config.entries},
            "problems": {problem.name: problem.get_fingerprint().components for problem in config.problems},
        },
    }


def get_versions(config: Config) -> dict[str, str]:
    """Return the versions of optbench and of each library that can affect a result of `config`."""
    all_versions = {"optbench": _get_version("optbench")}
    for entry in config.entries:
        all_versions |= _get_library_versions(config, entry)
    return all_versions


def _fingerprint_entry(config: Config, entry: AlgorithmEntry) -> Fingerprint:
    """Return the algorithm's fingerprint, extended by the code of optbench, plugins and indirect libraries."""
    algorithm = entry.algorithm
    modules = type(algorithm).__module__, *algorithm.modules, type(config.problems[0]).__module__
    builtin = Fingerprint({f"optbench's code for {entry.use}": hash_builtin_modules(*modules)})
    indirect_libraries = Fingerprint(find_indirect_versions(algorithm.libraries))
    return builtin | indirect_libraries | fingerprint_plugins(modules) | algorithm.get_fingerprint()


def _get_library_versions(config: Config, entry: AlgorithmEntry) -> dict[str, str]:
    libraries = "numpy", "numba", *config.suite.libraries, *entry.algorithm.libraries
    return {name: _get_version(name) for name in libraries}
