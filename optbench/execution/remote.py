"""The worker side of the Dask backend.

COCO and the compiled loops are not thread-safe, and user code may crash or hang. Each Dask thread therefore only relays
batches to a subprocess, one for each job, which runs them as the local backend does.
"""

import functools
import pickle
import platform
import signal
import tempfile
import threading
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from optbench.compiled.cache import hash_package
from optbench.errors import InputError
from optbench.execution.journal_sync import ChangeTracker
from optbench.processes.worker import Handler, Worker
from optbench.results.storage import TrialRow

_SOURCE_KEY = "optbench's source"
_SYNC_SECONDS = 0.02  # between checks for changes to the journals
_STOP_TIMEOUT = 1.0
_IDLE_TIMEOUT = 300  # seconds without a batch, after which a subprocess assumes that the client died, and exits

type _ProcessKey = tuple[str, int]
"""The name of a job, and the id of a Dask thread."""

_processes: dict[_ProcessKey, Worker] = {}


class Job(NamedTuple):
    """The data that all batches of a run share."""

    name: str
    environment: dict[str, str]
    """The result of `describe_environment` on the client."""
    pickled_objects: bytes
    """The entries and the problems, by the ids with which batches refer to them."""


class Batch(NamedTuple):
    """The trials of one Dask task."""

    pickled_rows: bytes
    """The fields of each `Trial`."""
    journal_files: dict[str, bytes] | None
    """The current content of the trials' journals by relative path, or None if the trials write no journals."""


def describe_environment(distributions: Iterable[str]) -> dict[str, str]:
    """Return what must be equal on the client and the workers: Python, `distributions` and optbench's source."""
    versions = {"Python": ".".join(platform.python_version_tuple()[:2])}
    for name in distributions:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "missing"
    return versions | {_SOURCE_KEY: hash_package()}


def run_batch(job: Job, batch: Batch, task_key: str) -> list[TrialRow] | None:
    """Run `batch` as the Dask task `task_key`, and send the changes to its journals to the client.

    Returns:
        The row of each trial, or None if the task was started before: the client must then resend the longer journals.
    """
    from distributed import Event, get_worker

    if batch.journal_files is not None:
        started = Event(task_key)
        if started.is_set():
            return None
        started.set()
    process_key = (job.name, threading.get_ident())
    dask_worker = get_worker()
    with tempfile.TemporaryDirectory(prefix="optbench-") as journal_directory:
        tracker = ChangeTracker(Path(journal_directory), batch.journal_files or {})
        try:
            process = _get_or_start_process(job, process_key)
            process.send((batch.pickled_rows, journal_directory))
            while True:
                has_response = process.connection.poll(_SYNC_SECONDS)
                if changes := tracker.collect_changes():
                    dask_worker.log_event(job.name, changes)
                if has_response:
                    break
                if getattr(dask_worker.state.tasks.get(task_key), "state", "") in ("", "cancelled"):
                    raise ChildProcessError("the batch was cancelled")
            response = process.receive()
        except (EOFError, OSError) as error:
            _stop_process(process_key)
            raise ChildProcessError(f"optbench's process on {platform.node()} ended early: {error!r}") from None
    if isinstance(response, str):
        raise InputError(f"the worker on {platform.node()} {response}")
    return response


def call_in_subprocess(pickled_function: bytes) -> Any:
    """Return the result of the pickled function, which runs a user's code."""
    process = Worker(_create_call_handler, "spawn", runs_user_code=True)
    try:
        process.send(pickled_function)
        return process.receive()
    except EOFError:
        raise ChildProcessError(f"optbench's process on {platform.node()} ended early") from None
    finally:
        process.request_stop(_STOP_TIMEOUT)
        process.close()


def _create_call_handler() -> Handler:
    return lambda pickled_function: pickle.loads(pickled_function)()


def stop_job(job_name: str) -> None:
    """Stop this Dask worker's subprocesses for the job `job_name`."""
    for key in list(_processes):
        if key[0] == job_name:
            _stop_process(key)


def _get_or_start_process(job: Job, key: _ProcessKey) -> Worker:
    if key not in _processes or not _processes[key].is_alive():
        _processes[key] = Worker(functools.partial(_create_handler, job), "spawn", runs_user_code=True)
    return _processes[key]


def _stop_process(key: _ProcessKey) -> None:
    if process := _processes.pop(key, None):
        process.request_stop(_STOP_TIMEOUT, interrupt=True)
        process.close()


def _create_handler(job: Job) -> Handler:
    """Load `job` in a subprocess, and return the function that responds to a batch with rows or an error message."""
    from optbench.execution.local import load_compiled_code, run_trials
    from optbench.execution.trial import Trial

    try:
        objects = _load_objects(job)
    except InputError as error:
        message = str(error)
        return lambda request: message
    loaded_labels: set[str] = set()

    def run_rows(request: tuple[bytes, str]) -> list[TrialRow]:
        signal.alarm(0)
        pickled_rows, journal_directory = request
        trials = []
        for row in pickle.loads(pickled_rows):
            row["entry"] = objects[row["entry"]]
            row["problem"] = objects[row["problem"]]
            if journal := row["journal"]:
                row["journal"] = journal._replace(path=journal_directory / journal.path)
            trials.append(Trial(**row))
        if new_trials := [trial for trial in trials if trial.entry.label not in loaded_labels]:
            load_compiled_code(new_trials, jobs=1)
        loaded_labels.update(trial.entry.label for trial in trials)
        results = [result for _, result in filter(None, run_trials(trials, jobs=1))]
        signal.alarm(_IDLE_TIMEOUT)
        return results

    return run_rows


def _load_objects(job: Job) -> dict[int, Any]:
    """Unpickle the entries and problems of `job`. Raise InputError if that fails or the environments differ."""
    actual = describe_environment(job.environment.keys() - {"Python", _SOURCE_KEY})
    differences = [
        f"{name} {actual[name]}, not {expected}"
        for name, expected in job.environment.items()
        if actual[name] != expected
    ]
    if differences:
        raise InputError(f"has {'; '.join(differences)}. Install the same versions on all machines.")
    try:
        return pickle.loads(job.pickled_objects)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load your code: {error!r}.") from None
