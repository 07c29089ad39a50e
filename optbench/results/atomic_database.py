"""Update an SQLite file atomically and without a journal file, so that it survives any kill and a network disk.

Each transaction is applied to a hidden replica, which is then renamed to the database's name. The replaced file becomes
the next replica, and replays the transaction before the next one. The cost of a transaction is therefore proportional
to its own size, and a reader never blocks the writer.
"""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from optbench.errors import InputError
from optbench.output_paths import reject_link

_SIDE_SUFFIXES = ("-journal", "-wal", "-shm")
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")

type Statement = tuple[str, Sequence[Sequence[Any]]]
"""An SQL statement, and the rows of parameters to execute it with."""


def check_side_files(path: Path) -> None:
    """Raise InputError if opening the database at `path` for writing could make SQLite change an unrelated file.

    A rollback journal that ends with the magic number names a super-journal, which SQLite deletes after the rollback.
    """
    journal, *_ = [reject_link(Path(f"{path}{suffix}")) for suffix in _SIDE_SUFFIXES]
    if journal.is_file() and journal.read_bytes().endswith(_JOURNAL_MAGIC):
        raise InputError(f"{journal} refers to another file, so optbench did not write it. Remove it.")


class AtomicDatabase:
    """The only writer of the SQLite file at `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # A killed run leaves these files, and the next run removes them by name.
        self._replica_path = path.with_name(f".{path.name}.twin")
        self._replaced_path = path.with_name(f".{path.name}.displaced")
        self._backlog: list[Statement] | None = None
        """The statements that the replica lacks, or None if there is no usable replica."""

    def commit_statements(self, statements: list[Statement]) -> None:
        """Execute `statements` as one transaction, creating the database if necessary."""
        backlog = self._backlog
        self._backlog = None
        is_replica_usable = backlog is not None and self._replica_path.stat().st_nlink == 1
        if not is_replica_usable or not self._update_replica([*(backlog or ()), *statements]):
            self.close()
            if self._path.exists():
                shutil.copy(self._path, self._replica_path)
            self._update_replica(statements)
        with self._replica_path.open("r+b") as replica:
            os.fsync(replica.fileno())
        with contextlib.suppress(OSError):  # on a file system without hard links, each transaction copies the file
            os.link(self._path, self._replaced_path)
        self._replica_path.replace(self._path)
        if self._replaced_path.exists():
            self._replaced_path.replace(self._replica_path)
            self._backlog = statements

    def _update_replica(self, statements: list[Statement]) -> bool:
        """Execute `statements` on the replica. Return False if a reader that opened it as the database locks it."""
        with contextlib.closing(sqlite3.connect(self._replica_path, timeout=0, isolation_level=None)) as connection:
            try:
                connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    return False
                raise
            for sql, rows in statements:
                if len(rows) == 1:  # `executemany` accepts only INSERT, UPDATE and DELETE
                    connection.execute(sql, rows[0])
                else:
                    connection.executemany(sql, rows)
            connection.execute("COMMIT")
        return True

    def close(self) -> None:
        """Delete the hidden files."""
        for suffix in ("", *_SIDE_SUFFIXES):
            Path(f"{self._replica_path}{suffix}").unlink(missing_ok=True)
        self._replaced_path.unlink(missing_ok=True)
