"""Write the record, results.sqlite. A lock file allows one writer at a time.

The table `experiment` has one row, the JSON description of the config. `plan` lists the trials that the config
specifies, and `trials` stores finished trials by key, including those that are no longer planned. `earlier_experiment`
and `earlier_plan` store the previous plan. A stale trial must be rerun, for example because a file it read has changed.
"""

import contextlib
import itertools
import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from optbench.errors import InputError
from optbench.output_paths import detach_hard_link, resolve_output_path
from optbench.results.atomic_database import AtomicDatabase, Statement, check_side_files
from optbench.results.migrations import RECORD_FORMAT, upgrade_tables
from optbench.results.storage import (
    APPLICATION_ID,
    RECORD_NAME,
    PlanRow,
    Storage,
    TrialRow,
    connect_read_only,
    read_format_version,
    report_corruption,
)

_SAVE_INTERVAL = 0.5  # seconds
_IMPORT_BATCH_SIZE = 5000
_NO_PARAMETERS = [()]  # one empty parameter row, so the statement is executed once
_PLAN_COLUMNS = "(key TEXT NOT NULL, label TEXT NOT NULL, problem INTEGER, repeat INTEGER, seed INTEGER)"
_SCHEMA = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {RECORD_FORMAT}",
    "CREATE TABLE experiment (description TEXT NOT NULL)",
    "CREATE TABLE earlier_experiment (description TEXT NOT NULL)",
    f"CREATE TABLE plan {_PLAN_COLUMNS}",
    f"CREATE TABLE earlier_plan {_PLAN_COLUMNS}",
    f"CREATE TABLE trials (key TEXT PRIMARY KEY, {', '.join(TrialRow._fields)})",
]
_INTO_TRIALS = f"INTO trials (key, {', '.join(TrialRow._fields)}) VALUES (?{', ?' * len(TrialRow._fields)})"
_STALE_SUFFIX = "~"  # ends the key of a stale trial that the previous plan still uses


class StorageWriter(Storage):
    """Read and write access to the record in `directory`. Create it with `write_record`, which takes the lock."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / RECORD_NAME
        self._database = AtomicDatabase(self._path)
        self._last_save_time = time.monotonic()
        self._unsaved_rows: list[tuple[Any, ...]] = []
        if not _prepare_existing_record(self._path):
            self._database.commit_statements([(sql, _NO_PARAMETERS) for sql in _SCHEMA])
        super().__init__(connect_read_only(self._path), directory)

    def set_plan(self, description: dict[str, Any], plan: list[PlanRow], stale_keys: Collection[str] = ()) -> None:
        """Replace the description and the plan, and invalidate the trials with `stale_keys`.

        The previous plan and its trials are retained for reports until the new plan is complete.
        """
        description_json = json.dumps(description | {"format": RECORD_FORMAT})
        is_same_plan = self.load_plan() == plan
        stored_descriptions = self._connection.execute("SELECT * FROM experiment").fetchall()
        if is_same_plan and not stale_keys and stored_descriptions == [(description_json,)]:
            self._path.touch()  # `report` defaults to the record with the latest modification time
            return

        statements: list[Statement] = []
        # The digest covers the complete plan, so different rows with the same digest are shards of one experiment.
        only_adds_trials = not stale_keys and (is_same_plan or self.has_plan_digest(description["plan_digest"]))
        if not only_adds_trials and not self.get_previous() and self.count_finished():
            statements.append(("INSERT INTO earlier_experiment SELECT * FROM experiment", _NO_PARAMETERS))
            statements.append(("INSERT INTO earlier_plan SELECT * FROM plan", _NO_PARAMETERS))
        if stale_keys:
            statements += _build_invalidation(stale_keys)
        statements.append(("DELETE FROM experiment", _NO_PARAMETERS))
        statements.append(("INSERT INTO experiment VALUES (?)", [(description_json,)]))
        if not is_same_plan:
            statements.append(("DELETE FROM plan", _NO_PARAMETERS))
            statements.append(("INSERT INTO plan VALUES (?, ?, ?, ?, ?)", plan))
        self._commit_statements(statements)

    def add_trial(self, key: str, row: TrialRow) -> None:
        """Buffer a finished trial until the next save."""
        self._unsaved_rows.append((key, *row))

    def save_if_due(self) -> None:
        """Save the buffered trials if the last save is older than `_SAVE_INTERVAL`."""
        if time.monotonic() > self._last_save_time + _SAVE_INTERVAL:
            self._save_trials()

    def finalize_plan(self) -> None:
        """Save the buffered trials, and delete the previous plan if the current one is complete."""
        self._save_trials()
        if self.get_previous() and self.count_finished() == self.count_planned():
            tables = ["earlier_experiment", "earlier_plan", f"trials WHERE key LIKE '%{_STALE_SUFFIX}'"]
            self._commit_statements([(f"DELETE FROM {table}", _NO_PARAMETERS) for table in tables])

    def import_trials(self, source: Storage) -> None:
        """Copy the planned trials of `source`.

        If a key exists, the trial with the higher priority is kept: `ok`, then the longer timeout, then a failure.
        At equal priority, that of `source` is kept.
        """
        priority = "(CASE {row}.status WHEN 'ok' THEN 1e99 WHEN 'timeout' THEN {row}.seconds ELSE -1 END)"
        assignments = ", ".join(f"{name} = excluded.{name}" for name in TrialRow._fields)
        is_better = f"{priority.format(row='excluded')} >= {priority.format(row='trials')}"
        sql = f"INSERT {_INTO_TRIALS} ON CONFLICT DO UPDATE SET {assignments} WHERE {is_better}"
        for rows in itertools.batched(source.iterate_trial_rows(), _IMPORT_BATCH_SIZE, strict=False):
            self._commit_statements([(sql, rows)])

    def close(self) -> None:
        """Save the buffered trials, and close the database."""
        try:
            self._save_trials()
        finally:
            self._connection.close()
            self._database.close()

    def _save_trials(self) -> None:
        if self._unsaved_rows:
            self._commit_statements([(f"INSERT OR REPLACE {_INTO_TRIALS}", self._unsaved_rows)])
            self._unsaved_rows = []
            self._last_save_time = time.monotonic()

    def _commit_statements(self, statements: list[Statement]) -> None:
        """Execute one transaction, and reopen the read connection, since the file has been replaced."""
        self._connection.close()
        try:
            self._database.commit_statements(statements)
        finally:
            self._connection = connect_read_only(self._path)


@contextlib.contextmanager
def write_record(directory: Path) -> Iterator[StorageWriter]:
    """Lock the record in `directory`, create or upgrade it if necessary, and yield its writer.

    Raises:
        InputError: If the record is locked, damaged, not writable, or not one that this version reads.
    """
    path = resolve_output_path(directory, RECORD_NAME)
    lock_path = resolve_output_path(directory, ".optbench.lock")
    check_side_files(path)
    with report_corruption(path):
        if path.is_file():  # reject another application's file before creating a lock file next to it
            with contextlib.closing(sqlite3.connect(path)) as connection:
                read_format_version(connection, path)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            lock = FileLock(lock_path).acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is writing to {directory}. Wait for it, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"cannot write to {directory}: {error.strerror}. Choose another --out.") from None
        with lock, contextlib.closing(StorageWriter(directory)) as writer:
            yield writer


def _build_invalidation(stale_keys: Collection[str]) -> list[Statement]:
    """Return the statements that delete stale trials, or change their keys if the previous plan uses them."""
    parameters = [(json.dumps(list(stale_keys)),)]
    is_stale = "key IN (SELECT value FROM json_each(?))"
    is_used = "key IN (SELECT key FROM earlier_plan)"
    return [
        (f"UPDATE OR REPLACE trials SET key = key || '{_STALE_SUFFIX}' WHERE {is_stale} AND {is_used}", parameters),
        (f"UPDATE earlier_plan SET key = key || '{_STALE_SUFFIX}' WHERE {is_stale}", parameters),
        (f"DELETE FROM trials WHERE {is_stale}", parameters),
    ]


def _prepare_existing_record(path: Path) -> bool:
    """Detach the record at `path` from its hard links and upgrade it. Return False if it is missing or empty."""
    if not path.exists():
        return False
    detach_hard_link(path)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        version = read_format_version(connection, path)
        if version:
            upgrade_tables(connection, version)
    return version > 0
