"""Read the record, results.sqlite: all finished trials and the latest config's plan. All output derives from it."""

import contextlib
import json
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from optbench.core.reference import Floats
from optbench.errors import InputError
from optbench.results.migrations import RECORD_FORMAT, create_upgraded_views, upgrade_description

RECORD_NAME = "results.sqlite"
APPLICATION_ID = int.from_bytes(b"optb")
COUNT_NAMES = ("outside", "restarts", "first_return")
"""The fields of `TrialResult` that are stored among a trial's details, unless they are 0."""

_BYTES_PER_PAIR = 16
_MAX_ERROR_LENGTH = 80


class PlanRow(NamedTuple):
    """A row of the table `plan`."""

    key: str
    label: str
    problem: int
    """The index in the description's `problems`."""
    repeat: int
    seed: int


class TrialRow(NamedTuple):
    """A row of the table `trials`, without its key."""

    status: str
    evaluations: int
    best: float | None
    seconds: float
    message: str
    trace: bytes
    """Pairs of (evaluation, best value so far), as little-endian doubles."""
    found: str
    """A JSON object with the `solution` and any details."""
    logs: bytes
    """COCO's log files by name, as compressed JSON."""
    read_budget: bool
    """Whether the optimiser accessed the budget."""
    reads: str
    """The digests of the files that user code read, as JSON. Empty if it read none."""
    clock: bytes
    """Pairs of (evaluation, seconds), as little-endian doubles."""


class StoredTrial(NamedTuple):
    """The columns of `plan` and `trials` from which a trial's measures are computed."""

    key: str
    label: str
    problem: int
    repeat: int
    seed: int
    status: str
    evaluations: int
    best: float | None
    seconds: float
    message: str
    read_budget: bool
    trace: Floats
    clock: Floats
    counts: dict[str, Any]
    """Those of `COUNT_NAMES` that the column `found` contains."""


class Storage:
    """Read access to the latest plan and its trials. While that plan is unfinished, the previous one is retained."""

    def __init__(self, connection: sqlite3.Connection, directory: Path, is_previous: bool = False) -> None:
        self.directory = directory.absolute()
        self._connection = connection
        self._experiment_table = "earlier_experiment" if is_previous else "experiment"
        self._plan_table = "earlier_plan" if is_previous else "plan"

    def get_previous(self) -> Storage | None:
        """Return a view of the previous plan, or None if none is retained."""
        previous = Storage(self._connection, self.directory, is_previous=True)
        return previous if previous.has_plan() else None

    def has_plan(self) -> bool:
        """Return whether an experiment has been stored."""
        return bool(self._connection.execute(f"SELECT 1 FROM {self._experiment_table}").fetchone())

    def has_plan_digest(self, plan_digest: str) -> bool:
        """Return whether the record contains all or a shard of the experiment with `plan_digest`."""
        return self.has_plan() and self.load_description()["plan_digest"] == plan_digest

    def load_description(self) -> dict[str, Any]:
        """Return the description of the experiment, or raise InputError if there is none."""
        row = self._connection.execute(f"SELECT description FROM {self._experiment_table}").fetchone()
        if not row:
            raise InputError(f"{self.directory} contains no experiment yet. Run its config again.")
        return upgrade_description(json.loads(row[0]), self.load_plan)

    def load_plan(self) -> list[PlanRow]:
        """Return the rows of the plan. A shard has only the rows of its own trials."""
        return list(map(PlanRow._make, self._connection.execute(f"SELECT * FROM {self._plan_table} ORDER BY rowid")))

    def load_keys(self) -> set[str]:
        """Return the keys of all stored trials, including those that are not in the plan."""
        return {key for (key,) in self._connection.execute("SELECT key FROM trials")}

    def load_reusable_keys(self, timeout: float | None) -> set[str]:
        """Return the keys of the trials that need no rerun.

        A failed trial is rerun. So is a timed-out trial that has no evaluation or ran for less than `timeout` seconds.
        """
        query = "SELECT key FROM trials WHERE status = 'ok' OR (status = 'timeout' AND seconds >= ? AND evaluations)"
        return {key for (key,) in self._connection.execute(query, (timeout,))}

    def load_warned_keys(self) -> set[str]:
        """Return the keys of the trials that have a message, as one with failed evaluations has."""
        return {key for (key,) in self._connection.execute("SELECT key FROM trials WHERE message != ''")}

    def group_keys_by_files_read(self) -> dict[str, list[str]]:
        """Return the keys of the trials that read files, grouped by the JSON text of those files' digests."""
        groups: dict[str, list[str]] = {}
        for key, digests in self._connection.execute("SELECT key, reads FROM trials WHERE reads != ''"):
            groups.setdefault(digests, []).append(key)
        return groups

    def count_planned(self) -> int:
        """Return the number of planned trials in all shards together."""
        return sum(self.load_description()["planned"].values())

    def count_finished(self) -> int:
        """Return the number of planned trials that have finished."""
        query = f"SELECT count(*) FROM {self._plan_table} CROSS JOIN trials USING (key)"
        return self._connection.execute(query).fetchone()[0]

    def iterate_finished(self) -> Iterator[StoredTrial]:
        """Yield the planned trials that have finished, in the order of the plan."""
        has_counts = " OR ".join(f"""instr(found, '"{name}": ')""" for name in COUNT_NAMES)  # parsing is slow
        query = f"""SELECT {", ".join(StoredTrial._fields[:-1])}, CASE WHEN {has_counts} THEN found END
            FROM {self._plan_table} CROSS JOIN trials USING (key) ORDER BY {self._plan_table}.rowid"""
        for *columns, trace, clock, details_json in self._connection.execute(query):
            details = json.loads(details_json) if details_json else {}
            counts = {name: details[name] for name in COUNT_NAMES if name in details}
            yield StoredTrial._make((*columns, _decode_pairs(trace), _decode_pairs(clock), counts))

    def iterate_trial_rows(self) -> Iterator[tuple[Any, ...]]:
        """Iterate over the planned trials that have finished, each as its key and the fields of `TrialRow`."""
        query = (
            f"SELECT key, {', '.join(TrialRow._fields)} FROM trials WHERE key IN (SELECT key FROM {self._plan_table})"
        )
        return self._connection.execute(query)

    def load_solution_json(self, key: str) -> str:
        """Return the JSON object with the `solution` and any details of the trial `key`."""
        return self._connection.execute("SELECT found FROM trials WHERE key = ?", (key,)).fetchone()[0]

    def load_metrics(self) -> dict[str, dict[str, list[list[float]]]]:
        """Return the rows of (evaluation, value) from `problem.log`, by trial key and metric name."""
        query = f"""SELECT key, found FROM {self._plan_table} CROSS JOIN trials USING (key)
            WHERE instr(found, '"log": {{')"""
        return {key: json.loads(details).get("log", {}) for key, details in self._connection.execute(query)}

    def load_coco_logs(self, key: str) -> dict[str, str]:
        """Return the text that COCO logged for the trial `key`, by file name."""
        (compressed,) = self._connection.execute("SELECT logs FROM trials WHERE key = ?", (key,)).fetchone()
        return json.loads(zlib.decompress(compressed))


def _decode_pairs(content: bytes) -> Floats:
    return np.ndarray((len(content) // _BYTES_PER_PAIR, 2), "<f8", content)


def connect_read_only(path: Path) -> sqlite3.Connection:
    """Return a read-only connection to the database at `path`."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


@contextlib.contextmanager
def read_record(directory: Path) -> Iterator[Storage]:
    """Yield a snapshot of the record in `directory`, which a concurrent run does not change.

    Raises:
        InputError: If the record is missing, empty, damaged or of a newer format.
    """
    path = directory / RECORD_NAME
    if not path.is_file():
        raise InputError(f"{directory} contains no results: there is no {RECORD_NAME}. `optbench run` writes one.")
    with report_corruption(path), contextlib.closing(connect_read_only(path)) as connection:
        version = read_format_version(connection, path)
        if not version:
            raise InputError(f"{path} contains no results yet.")
        create_upgraded_views(connection, version)
        connection.execute("BEGIN")
        yield Storage(connection, directory)


@contextlib.contextmanager
def report_corruption(path: Path) -> Iterator[None]:
    """Convert the exceptions that indicate a corrupt record at `path` to InputError."""
    try:
        yield
    except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError, UnicodeDecodeError) as error:
        if isinstance(error, sqlite3.OperationalError) and "decode" not in str(error):
            raise  # such as a full disk
        hint = "Restore a copy, or move it away to start again. Journals of slow objectives are then still used."
        raise InputError(f"{path} is damaged ({str(error)[:_MAX_ERROR_LENGTH]}). {hint}") from None


def read_format_version(connection: sqlite3.Connection, path: Path) -> int:
    """Return the format of the record at `path`, or 0 if the database is empty.

    Raises:
        InputError: If the database belongs to another application or has a newer format.
    """
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    application_id, version, table_count = connection.execute(query).fetchone()
    if table_count and application_id != APPLICATION_ID:
        raise InputError(f"{path} was not written by optbench. Choose another directory.")
    if version > RECORD_FORMAT:
        raise InputError(f"{path} has format {version}; this optbench reads up to {RECORD_FORMAT}. Upgrade it.")
    return version if table_count else 0
