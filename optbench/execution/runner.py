"""Run a config: plan its trials, reuse those in the record, execute the others, and export the results."""

import contextlib
import random
import signal
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from optbench.config.experiment import Config
from optbench.core.problem import JournalLocation
from optbench.execution.invalidation import Selection, find_stale_trials, list_config_changes
from optbench.execution.local import Backend, LocalBackend
from optbench.execution.plan import create_plan_rows, describe_config, get_versions, plan_trials, summarize_plan
from optbench.execution.reevaluation import find_unreproducible_trials
from optbench.execution.trial import Trial
from optbench.objective.journal import Journal
from optbench.results.export import check_output_directory, export_results
from optbench.results.file_names import JOURNAL_DIRECTORY, JournalPaths
from optbench.results.results import Results, load_results
from optbench.results.storage import RECORD_NAME, Storage, read_record
from optbench.results.writer import StorageWriter, write_record


class RunOptions(NamedTuple):
    """The options of a run that do not affect any trial's result."""

    jobs: int | None = None
    fresh: bool = False
    """Whether to rerun the trials that are already stored."""
    shard: tuple[int, int] = (1, 1)
    """(K, N) selects every Nth trial, starting with the Kth."""
    scheduler: str | None = None
    """The address of a Dask scheduler, or None to run locally."""
    retry_failed: bool = False
    """Whether to rerun the trials that have failed evaluations, and make those again."""


class ProgressListener:
    """Receives the progress events of a run. This base class ignores them."""

    def on_planned(self, selection: Selection) -> None:
        """Handle the selection of the trials to execute."""

    def on_started(self) -> None:
        """Handle the end of compilation, immediately before the first trial starts."""

    def on_trial_finished(self, trial: Trial) -> None:
        """Handle the completion of `trial`."""


def preview_run(config: Config, output_directory: Path, options: RunOptions) -> Selection:
    """Return the trials that `run_experiment` would execute, without writing anything."""
    check_output_directory(output_directory, (entry.label for entry in config.entries))
    has_record = (output_directory / RECORD_NAME).exists()
    with read_record(output_directory) if has_record else contextlib.nullcontext() as storage:
        return _select_trials(config, describe_config(config), plan_trials(config), storage, None, options)


def run_experiment(config: Config, output_directory: Path, options: RunOptions, listener: ProgressListener) -> Results:
    """Run or resume the experiment `config` in `output_directory`, and export its results there."""
    check_output_directory(output_directory, (entry.label for entry in config.entries))
    journal_directory = output_directory / JOURNAL_DIRECTORY
    with open_backend(config, options) as backend, write_record(output_directory) as writer:
        execute_plan(writer, config, plan_trials(config), backend, options, listener, journal_directory)
        results = load_results(writer)
        export_results(results, writer, output_directory)
    return results


@contextlib.contextmanager
def open_backend(config: Config, options: RunOptions) -> Iterator[Backend]:
    """Yield the backend that `options` select. While it is open, SIGTERM raises KeyboardInterrupt."""
    with _interrupt_on_sigterm():
        if options.scheduler is None:
            yield LocalBackend(options.jobs)
            return
        from optbench.execution.cluster import DaskBackend, connect_to_scheduler

        with connect_to_scheduler(options.scheduler) as client:
            yield DaskBackend(client, get_versions(config))


@contextlib.contextmanager
def _interrupt_on_sigterm() -> Iterator[None]:
    """Treat SIGTERM, which a batch system sends at its time limit, as Ctrl-C. An existing handler is not replaced."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def execute_plan(
    writer: StorageWriter,
    config: Config,
    trials: list[Trial],
    backend: Backend,
    options: RunOptions,
    listener: ProgressListener,
    journal_directory: Path | None = None,
) -> None:
    """Store `trials` as the plan of the record, and execute those of this shard that cannot be reused."""
    description = describe_config(config)
    selection = _select_trials(config, description, trials, writer, backend, options)
    # A journal is valid for one edition, so a fresh run increments it.
    edition = writer.load_description().get("edition", 0) if writer.has_plan() else 0
    if options.fresh:
        edition += 1
    description["edition"] = edition
    included_keys = {trial.key for trial in selection.trials} | writer.load_keys()  # omits other shards' pending trials
    plan = create_plan_rows(config, [trial for trial in trials if trial.key in included_keys])
    writer.set_plan(description | summarize_plan(trials), plan, selection.stale)
    listener.on_planned(selection)

    pending = selection.pending
    if journal_directory and config.problems[0].get_user_code():
        pending = _attach_journals(pending, config, journal_directory.absolute(), edition, options.retry_failed)
    with contextlib.closing(backend.submit_trials(pending)) as events:
        listener.on_started()
        for event in events:
            if event:
                trial, row = event
                writer.add_trial(trial.key, row)
                listener.on_trial_finished(trial)
            writer.save_if_due()
    writer.finalize_plan()


def _select_trials(
    config: Config,
    description: dict[str, Any],
    trials: list[Trial],
    storage: Storage | None,
    backend: Backend | None,
    options: RunOptions,
) -> Selection:
    """Return this shard's trials, those of them that must be executed, and the reasons for any reruns.

    Without a `backend`, as for a preview, no stored solution is evaluated again.
    """
    shard_number, shard_count = options.shard
    shard_trials = trials[shard_number - 1 :: shard_count]
    keys = {trial.key for trial in shard_trials}
    reusable_keys: set[str] = set()
    stale_keys: set[str] = set()
    reasons: list[str] = []
    if storage and options.fresh:
        stale_keys = keys
    elif storage:
        stale_keys, reasons = find_stale_trials(storage, keys, config.directory, backend or LocalBackend())
        if options.retry_failed and (warned_keys := keys & storage.load_warned_keys()):
            stale_keys |= warned_keys
            reasons.append("failed evaluations are retried")
        reusable_keys = storage.load_reusable_keys(config.settings.timeout) - stale_keys
        if backend:
            reusable_trials = [trial for trial in shard_trials if trial.key in reusable_keys]
            changed_keys, messages = find_unreproducible_trials(storage, reusable_trials, backend)
            stale_keys |= changed_keys
            reusable_keys -= changed_keys
            reasons += messages
    pending = list({trial.key: trial for trial in shard_trials if trial.key not in reusable_keys}.values())
    if storage and storage.has_plan() and not options.fresh:
        reasons += list_config_changes(storage.load_description(), description, pending)
    random.Random(0).shuffle(pending)  # so that the elapsed time predicts the remaining time
    return Selection(shard_trials, pending, stale_keys, reasons)


def _attach_journals(
    trials: list[Trial], config: Config, journal_directory: Path, edition: int, retries_failures: bool
) -> list[Trial]:
    """Return copies of `trials` that write their journals in `journal_directory`."""
    labels = (entry.label for entry in config.entries)
    journal_paths = JournalPaths(journal_directory, labels, (problem.name for problem in config.problems))
    paths = [journal_paths.get_path(trial.entry.label, trial.problem.name, trial.repeat) for trial in trials]
    if journal_directory.exists():
        for path in paths:
            Journal(path).detach_hard_links()
    return [
        replace(trial, journal=JournalLocation(path, edition, retries_failures))
        for trial, path in zip(trials, paths, strict=True)
    ]
