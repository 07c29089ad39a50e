"""The interface of a backend, and the backend that runs trials on this machine's cores."""

import contextlib
import os
import pickle
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from optbench.compiled.cache import get_cache_file
from optbench.execution.pool import WorkerFailure, get_shared_state, run_in_workers, watch_workers
from optbench.execution.trial import Trial, recover_trial, run_trial, serialize_output, warm_up
from optbench.fingerprint.dependencies import compute_digest_table
from optbench.processes.worker import call_in_fork_server, choose_start_method
from optbench.results.storage import TrialRow

type TrialEvents = Generator[tuple[Trial, TrialRow] | None]
"""Yields each trial when it finishes, and None periodically while none does. Closing it stops the trials."""

_warmed_up: set[tuple[int, type]] = set()
"""The (entry id, problem type) pairs whose code this process has loaded. A forked worker inherits them."""


class Backend(Protocol):
    """An executor of trials: this machine or a cluster."""

    def hash_dependencies(self, names: set[str], config_directory: Path) -> dict[str, set[str]]:
        """Return the current digests of each of the trials' inputs `names`, where the trials run."""

    def call_function[T](self, function: Callable[[], T]) -> T:
        """Call `function`, which runs a user's objective, where the trials run."""

    def submit_trials(self, trials: list[Trial]) -> TrialEvents:
        """Prepare to run `trials`. The first one starts when the returned generator is first advanced."""


@dataclass(frozen=True)
class LocalBackend:
    """Runs trials in `jobs` worker processes, by default one for each core."""

    jobs: int | None = None

    def hash_dependencies(self, names: set[str], config_directory: Path) -> dict[str, set[str]]:
        return compute_digest_table(names, config_directory)

    def call_function[T](self, function: Callable[[], T]) -> T:
        return function()

    def submit_trials(self, trials: list[Trial]) -> TrialEvents:
        """Load the compiled code that `trials` need, and return the generator that runs them."""
        core_count = os.process_cpu_count() or 1
        jobs = self.jobs or core_count
        if trials and trials[0].seconds:  # a trial that shares a core would get less than its time budget
            cores_per_trial = max(trial.problem.get_spec("").workers for trial in trials)
            jobs = min(jobs, max(1, core_count // cores_per_trial))
        load_compiled_code(trials, jobs)
        return run_trials(trials, jobs)


def load_compiled_code(trials: list[Trial], jobs: int) -> None:
    """Load the compiled code of `trials` for workers to inherit.

    Code that is not cached is first compiled in workers, where Ctrl-C can stop the compiler.
    """
    _warmed_up.clear()
    samples = [(trial, _get_cache_marker(trial)) for trial in _select_one_per_label(trials)]
    _warm_up_in_workers([trial for trial, marker in samples if marker and not marker.exists()], jobs)
    start_method = choose_start_method() if trials else None
    for trial, marker in samples:
        if start_method == "fork":
            _warm_up_once(trial)
        elif start_method == "server" and not trial.get_user_code():  # the server must not retain a user's modules
            with contextlib.suppress(TypeError, pickle.PicklingError):  # the pool then forks from this process
                call_in_fork_server(warm_up, trial)
        if marker:
            with contextlib.suppress(OSError):
                marker.touch()


def compile_trials(trials: list[Trial], jobs: int | None) -> None:
    """Compile and cache all code that `trials` need."""
    samples = {
        (repr(trial.entry.to_dict()), type(trial.problem), getattr(trial.problem, "suite", "")): trial
        for trial in trials
    }
    _warm_up_in_workers(list(samples.values()), jobs or os.process_cpu_count() or 1)


def run_trials(trials: list[Trial], jobs: int) -> TrialEvents:
    """Run `trials` in `jobs` workers. A trial whose worker fails is recovered from shared memory."""
    has_user_code = any(trial.get_user_code() for trial in _select_one_per_label(trials))
    with contextlib.closing(watch_workers(_run_in_worker, trials, jobs, has_user_code)) as events:
        for event in events:
            if event is None:
                yield None
                continue
            trial, result = event
            yield trial, serialize_output(recover_trial(trial, result)) if isinstance(result, WorkerFailure) else result


def _run_in_worker(trial: Trial) -> TrialRow:
    _warm_up_once(trial)
    return serialize_output(run_trial(trial, get_shared_state()))


def _select_one_per_label(trials: list[Trial]) -> list[Trial]:
    return list({trial.entry.label: trial for trial in trials}.values())


def _get_cache_marker(trial: Trial) -> Path | None:
    """Return the file whose existence shows that the code of `trial` is cached, or None if there is no cache."""
    return get_cache_file(f"{type(trial.entry.algorithm).__name__} {type(trial.problem).__name__}")


def _warm_up_in_workers(trials: list[Trial], jobs: int) -> None:
    for _ in run_in_workers(warm_up, trials, jobs):
        pass


def _warm_up_once(trial: Trial) -> None:
    key = (id(trial.entry), type(trial.problem))
    if key not in _warmed_up:
        warm_up(trial)
        _warmed_up.add(key)
