"""The client side of the Dask backend, which submits trials in batches. `remote` runs them on the workers."""

import contextlib
import itertools
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from optbench.digests import MISSING
from optbench.errors import InputError
from optbench.execution import journal_sync, remote
from optbench.execution.local import TrialEvents
from optbench.execution.trial import Trial
from optbench.fingerprint.dependencies import compute_digest_table
from optbench.objective.journal import get_companion_paths
from optbench.processes.pickling import serialize_object
from optbench.results.storage import TrialRow

_BATCH_SECONDS = 1.0
_MAX_BATCH_SIZE = 500
_BATCHES_PER_THREAD = 2
_POLL_SECONDS = 0.005
_THREAD_COUNT_SECONDS = 2  # between queries of the thread count, which changes as workers join and leave


def connect_to_scheduler(address: str) -> Any:
    """Return a Dask client, which is a context manager. Raise InputError if Dask or the scheduler is unavailable."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs the cluster extra. Install it with `pip install distributed`.") from None
    try:
        return distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


@dataclass(frozen=True)
class DaskBackend:
    """Runs trials on the workers of a Dask `client`, which must have the libraries in `versions`."""

    client: Any
    versions: dict[str, str]

    def hash_dependencies(self, names: set[str], config_directory: Path) -> dict[str, set[str]]:
        """Return the digests that each of `names` has on the workers, or on this machine if no worker has it."""
        arguments = list(names), config_directory.absolute()
        tables = list(self.client.run(compute_digest_table, *arguments).values())
        if not tables:  # a task waits for the first worker
            tables = [self.client.submit(compute_digest_table, *arguments, pure=False).result()]
        digests = {name: {digest for table in tables for digest in table[name]} for name in names}
        missing_names = [name for name in names if digests[name] == {MISSING}]
        for name, local_digests in compute_digest_table(missing_names, config_directory).items():
            digests[name] |= local_digests
        return digests

    def call_function[T](self, function: Callable[[], T]) -> T:
        """Call `function` in a subprocess of a worker."""
        return self.client.submit(remote.call_in_subprocess, serialize_object(function), pure=False).result()

    def submit_trials(self, trials: list[Trial]) -> TrialEvents:
        """Run `trials` in batches, and copy their journals to this machine as they grow."""
        import distributed

        if not trials:
            return
        client = self.client
        job = self._create_job(trials)
        # Dask warns that the job is large, but scattered data could be lost with a worker.
        with warnings.catch_warnings(action="ignore"):
            job_future = client.submit(remote.Job, *job, key=f"optbench-job-{job.name}")
        journal_directory = trials[0].journal.path.parents[1] if trials[0].journal else None
        if journal_directory:
            client.subscribe_topic(job.name, lambda event: journal_sync.apply_changes(journal_directory, event[1]))

        pending = trials[::-1]
        running: dict[Any, list[Trial]] = {}
        completed = distributed.as_completed(loop=client.loop)
        batch_numbers = itertools.count()
        finished_count = 0
        finished_seconds = 0.0
        max_running = 0
        next_count_time = 0.0
        try:
            while pending or running:
                if time.monotonic() > next_count_time:
                    max_running = _BATCHES_PER_THREAD * max(2, sum(client.nthreads().values()))
                    next_count_time = time.monotonic() + _THREAD_COUNT_SECONDS
                while pending and len(running) < max_running:
                    size = _choose_batch_size(finished_count, finished_seconds, len(pending) / max_running)
                    batch = [pending.pop() for _ in range(size)]
                    key = f"optbench-{job.name}-{next(batch_numbers)}"
                    serialized = _serialize_batch(batch, journal_directory)
                    future = client.submit(remote.run_batch, job_future, serialized, key, key=key, retries=2)
                    running[future] = batch
                    completed.add(future)
                if not completed.has_ready():
                    time.sleep(_POLL_SECONDS)
                    yield None
                    continue
                future = next(completed)
                batch = running.pop(future)
                rows = _get_batch_result(future)
                if rows is None:
                    pending += batch
                    continue
                finished_count += len(batch)
                finished_seconds += sum(row.seconds for row in rows)
                yield from zip(batch, rows, strict=True)
        finally:
            with contextlib.suppress(Exception):  # if the cluster is down, there is nothing left to stop
                client.cancel(list(running))
                client.run(remote.stop_job, job.name, on_error="ignore")

    def _create_job(self, trials: list[Trial]) -> remote.Job:
        objects = {id(shared): shared for trial in trials for shared in (trial.entry, trial.problem)}
        user_code = {code for trial in trials for code in trial.get_user_code()}
        distributions = {*self.versions, *(name for code in user_code for name in code.imports.list_distributions())}
        return remote.Job(uuid.uuid4().hex, remote.describe_environment(distributions), serialize_object(objects))


def _choose_batch_size(finished_count: int, finished_seconds: float, balanced_size: float) -> int:
    """Return the number of trials that take about `_BATCH_SECONDS`, at most `finished_count` and `balanced_size`."""
    timed_size = finished_count * _BATCH_SECONDS / (finished_seconds + 1e-9)
    return max(1, int(min(timed_size, balanced_size, finished_count, _MAX_BATCH_SIZE)))


def _get_batch_result(future: Any) -> list[TrialRow] | None:
    """Return the rows of a completed `remote.run_batch`, or None if the batch must be submitted again."""
    import distributed

    try:
        return future.result()
    except distributed.KilledWorker:  # not caused by the trials, which run in other processes
        return None
    except ImportError as error:
        raise InputError(f"the cluster cannot import optbench: {error}. Install the same version there.") from None
    except CancelledError:
        raise ConnectionError("the scheduler was lost. Finished trials are saved: run again to resume.") from None


def _serialize_batch(trials: list[Trial], journal_directory: Path | None) -> remote.Batch:
    """Serialise `trials` and their journals. Entries and problems are replaced by their ids in the job."""
    rows = []
    journal_files: dict[str, bytes] = {}
    for trial in trials:
        journal = trial.journal
        if journal and journal_directory:
            journal_files |= journal_sync.read_files(
                journal_directory, [journal.path, *get_companion_paths(journal.path)]
            )
            journal = journal._replace(path=journal.path.relative_to(journal_directory))
        row = {field.name: getattr(trial, field.name) for field in fields(trial)}
        rows.append(row | {"entry": id(trial.entry), "problem": id(trial.problem), "journal": journal})
    return remote.Batch(serialize_object(rows), journal_files if journal_directory else None)
