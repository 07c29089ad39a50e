"""The journal: every evaluation of a slow objective, as CSV. Each is written before the next starts.

The file is data, which people and other processes may change at any time. Hidden files beside it store what its values
depend on, the state of the global generators, and a lock.
"""

import contextlib
import functools
import io
import itertools
import json
import logging
import os
import re
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from optbench.errors import InputError
from optbench.objective.domains import Domain
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal_format import Evaluations, Layout, Schema, find_layout
from optbench.objective.rng_state import serialize_generators
from optbench.objective.variables import Row
from optbench.output_paths import detach_hard_link, reject_link, write_atomically
from optbench.tables import Line, Table, decode_lines

if TYPE_CHECKING:
    from filelock import BaseFileLock

__all__ = ["Journal", "JournalUpdate", "Row", "find_archive_path", "get_companion_paths"]

_FSYNC_SECONDS = 0.2  # seconds. A row that took this long is also forced to the disk, in case of a power failure.
_LOCK_POLL_SECONDS = 0.002
_NEWLINES = (b"\n", b"\r")


class JournalUpdate(NamedTuple):
    """The evaluations that a reader has not seen.

    Attributes:
        is_reset: Whether these are all of the file's evaluations, and replace those returned before.
        rows: The variables of each evaluation.
        results: The result of each evaluation.
    """

    is_reset: bool
    rows: list[Row]
    results: list[EvaluationResult]


@dataclass
class _FileState:
    """What is known of the file.

    Attributes:
        signature: The result of `_get_signature`, which is empty for a missing file, or None if it is unknown.
        layout: The layout, if there is a header.
        size: The number of bytes that were read or written, without `truncated_line`.
        checksum: The CRC-32 of those bytes.
        lacks_newline: Whether the last of those lines has no terminator.
        truncated_line: What an interrupted write left after them.
    """

    signature: tuple[int, ...] | None = None
    layout: Layout | None = None
    size: int = 0
    checksum: int = 0
    lacks_newline: bool = False
    truncated_line: bytes = b""

    def add_content(self, content: bytes) -> None:
        if content:
            self.size += len(content)
            self.checksum = zlib.crc32(content, self.checksum)
            self.lacks_newline = not content.endswith(_NEWLINES)

    def is_prefix_of(self, content: bytes) -> bool:
        """Return whether `content` starts with the known lines."""
        if self.lacks_newline and content[self.size : self.size + 1] not in (b"", *_NEWLINES):
            return False
        return len(content) >= self.size and zlib.crc32(memoryview(content)[: self.size]) == self.checksum


class Journal:
    """The files of the journal at `path`. Only the methods that read or append rows need `domain`.

    Attributes:
        path: The CSV file.
        row_count: The number of evaluations in the file when it was last read or appended to.
    """

    def __init__(
        self, path: Path, domain: Domain | None = None, objectives: int = 1, is_constrained: bool = False
    ) -> None:
        self.path = path
        self.row_count = 0
        self._schema = Schema(domain.list_journal_columns() if domain else [], objectives, is_constrained)
        self._file: io.FileIO | None = None
        self._state = _FileState()
        self._unread: JournalUpdate | None = None  # others' rows that `append` found. None: read everything again.

    @functools.cached_property
    def _file_lock(self) -> BaseFileLock:
        from filelock import FileLock

        target = self.path.resolve()
        return FileLock(_prepare_companion(target.with_name(f".{target.name}.lock")), poll_interval=_LOCK_POLL_SECONDS)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other processes, threads and `Journal` objects that lock this journal. The lock is re-entrant."""
        with self._file_lock:
            yield

    @functools.cached_property
    def _metadata_path(self) -> Path:
        return get_companion_paths(self.path)[0]

    @functools.cached_property
    def _generators_path(self) -> Path:
        return get_companion_paths(self.path)[1]

    def read_metadata(self) -> dict[str, Any]:
        """Return the metadata, or {} if the journal is missing or its metadata is not a JSON object."""
        try:
            metadata = json.loads(self._metadata_path.read_text("utf-8")) if self.path.exists() else {}
        except OSError, ValueError, RecursionError:
            return {}
        return metadata if isinstance(metadata, dict) else {}

    def write_metadata(self, metadata: dict[str, Any]) -> None:
        write_atomically(self._metadata_path, json.dumps(metadata).encode())

    def read_results(self) -> dict[Row, deque[EvaluationResult]]:
        """Return the results by point. A noisy objective may have several for one."""
        results: dict[Row, deque[EvaluationResult]] = defaultdict(deque)
        self._unread = None
        update = self.read_new_rows()
        for row, result in zip(update.rows, update.results, strict=True):
            results[row].append(result)
        return results

    def read_new_rows(self) -> JournalUpdate:
        """Return the evaluations that others have appended since the last call. The file is not modified.

        The first call, and the first after any other change to the file, returns all evaluations with `is_reset`.

        Raises:
            InputError: If a column is missing, or a cell is ambiguous or unreadable.
        """
        if self._unread is None or self._has_changed():
            self._read_changes()
        assert self._unread
        update = self._unread
        self._unread = JournalUpdate(False, [], [])
        return update

    def _has_changed(self) -> bool:
        try:
            return _get_signature(os.stat(self.path)) != self._state.signature  # noqa: PTH116
        except FileNotFoundError:
            return self._state.signature != ()

    def _read_changes(self) -> None:
        """Read the file, and add the evaluations that are new to `_unread`."""
        self.close()  # the path may now name another file
        signature, content = self._read_file()
        if self._unread and self._state.is_prefix_of(content):
            with contextlib.suppress(InputError):  # the new lines may change the decimal mark
                rows, results = self._parse_content(content, replace(self._state, signature=signature))
                self._unread.rows.extend(rows)
                self._unread.results.extend(results)
                self.row_count += len(rows)
                return
        self._unread = None
        self._unread = JournalUpdate(True, *self._parse_content(content, _FileState(signature)))
        self.row_count = len(self._unread.rows)

    def _read_file(self) -> tuple[tuple[int, ...], bytes]:
        try:
            with self.path.open("rb") as file:
                return _get_signature(os.fstat(file.fileno())), file.read()
        except FileNotFoundError:
            return (), b""
        except OSError as error:
            raise InputError(f"cannot read the journal {self.path}: {error.strerror}.") from None

    def _parse_content(self, content: bytes, state: _FileState) -> Evaluations:
        """Return the evaluations after the part of `content` that `state` covers. On success, that is the new state."""
        is_continuation = state.layout is not None
        unread_content = content[state.size :]
        lines = decode_lines(self.path, unread_content, content.count(b"\n", 0, state.size) + 1)
        if lines and not state.layout:
            state.layout, lines = self._find_layout(content, lines)
        state.truncated_line = b""
        evaluations: Evaluations | None = None if lines else ([], [])
        if state.layout and lines and content.endswith(_NEWLINES):
            evaluations = state.layout.parse_regular_lines(lines)
        if evaluations is None:
            assert state.layout
            if not content.endswith(_NEWLINES):  # a write may have ended within a character
                lines[-1] = lines[-1][0], lines[-1][1].removesuffix("\ufffd")
            table = state.layout.split_cells(lines)
            if not is_continuation and (state.layout.delimiter != "," or b'"' in content):
                state.layout = state.layout.detect_decimal(table)
            if table.rows and table.rows[-1].line == lines[-1][0]:
                self._remove_truncated_row(table, content, state)
            evaluations = state.layout.parse_rows(table, allow_grouping=not is_continuation)
        state.add_content(unread_content.removesuffix(state.truncated_line))
        self._state = state
        return evaluations

    def _remove_truncated_row(self, table: Table, content: bytes, state: _FileState) -> None:
        """Move the last row of `table` to `state` if it is what an interrupted write left at the end of `content`."""
        assert state.layout
        last_line = content[max(map(content.rfind, _NEWLINES)) + 1 :]
        if last_line.strip() and state.layout.is_truncated(table.rows[-1], last_line.decode(errors="replace")):
            state.truncated_line = last_line
            message = "%s, line %d is ignored: it has too few fields and no line break. If it is complete, add one."
            logging.getLogger(__name__).warning(message, self.path, table.rows.pop().line)

    def _find_layout(self, content: bytes, lines: list[Line]) -> tuple[Layout, list[Line]]:
        newline = re.search(rb"\r\n?|\n", content)
        return find_layout(str(self.path), self._schema, lines, newline[0].decode() if newline else "\n")

    def open(self) -> io.FileIO:
        """Return the file that is now at `path`, open for appending. A missing or empty one gets a header."""
        if self._has_changed():
            try:
                self._read_changes()
            except InputError:  # an unreadable row must not cost the evaluation that is about to be appended
                self._read_layout()
        if not self._file:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = io.FileIO(self.path, "a")
        if not self._state.layout:
            self._state.layout = Layout.create_default(str(self.path), self._schema)
            self._write_line(self._state.layout.format_header())
        return self._file

    def _read_layout(self) -> None:
        """Read only the header of a file whose rows are unreadable."""
        signature, content = self._read_file()
        lines = [(number, text.replace("\ufffd", "?")) for number, text in decode_lines(self.path, content)]
        self._state = _FileState(signature)
        self._state.add_content(content)
        if lines:
            layout, lines = self._find_layout(content, lines)
            with contextlib.suppress(InputError):
                layout = layout.detect_decimal(layout.split_cells(lines))
            self._state.layout = layout

    def append(self, row: Row, result: EvaluationResult) -> None:
        """Append an evaluation in the file's own dialect and column order.

        Raises:
            InputError: If the file has no columns for the evaluation.
        """
        file = self.open()
        assert self._state.layout
        line = self._state.layout.format_row(row, result)
        if truncated_line := self._state.truncated_line:  # with a terminator, it would be read as a complete row
            self.append_failure(f"Removed an incomplete last line:\n{truncated_line.decode(errors='replace')}")
            file.truncate(self._state.size)
            self._state.truncated_line = b""
        self._write_line(line)
        self.row_count += 1
        if self._unread and self._unread.is_reset:
            self._unread = None  # a reset includes this row
        if result.seconds >= _FSYNC_SECONDS:
            os.fsync(file.fileno())

    def _write_line(self, line: bytes) -> None:
        state = self._state
        assert self._file
        assert state.layout
        if state.lacks_newline:
            line = state.layout.newline.encode() + line
        state.signature = None
        if self._file.write(line) < len(line):
            raise OSError(f"cannot write to {self.path}. Is its disk full?")
        state.add_content(line)
        if (status := os.fstat(self._file.fileno())).st_size == state.size:
            state.signature = _get_signature(status)

    def append_failure(self, text: str) -> None:
        with _prepare_companion(self.failures_path).open("a", encoding="utf-8") as file:
            file.write(f"{text}\n\n")

    @property
    def failures_path(self) -> Path:
        return self.path.with_suffix(".failures.txt")

    def save_generators(self, state: bytes) -> None:
        """Store `state` for the next row. Two slots alternate, so a kill before that row keeps the previous state."""
        _prepare_companion(self._generators_path).touch()
        with self._generators_path.open("r+b") as file:
            file.seek((self.row_count + 1) % 2 * (8 + len(state)))
            file.write((self.row_count + 1).to_bytes(8) + state)

    def load_generators(self) -> bytes | None:
        content = self._generators_path.read_bytes() if self._generators_path.exists() else b""
        size = 8 + len(serialize_generators())
        slots = [content[start : start + size] for start in (0, size)]
        saved = [slot for slot in slots if len(slot) == size and 0 < int.from_bytes(slot[:8]) <= self.row_count]
        return max(saved)[8:] if saved else None

    def detach_hard_links(self) -> None:
        """Copy the files that are written in place if they have other hard links, such as those of a snapshot."""
        for path in (self.path, self._generators_path, self.failures_path):
            detach_hard_link(path)

    def archive_rows(self) -> None:
        """Rename a stale journal, whose rows were expensive to compute, and remove its other files."""
        if self.path.exists():
            self.path.rename(find_archive_path(self.path))
        self.failures_path.unlink(missing_ok=True)
        self.remove_files()

    def remove_files(self) -> None:
        self.close()
        for path in (self.path, self._metadata_path, self._generators_path):
            path.unlink(missing_ok=True)
        self.row_count = 0

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _get_signature(status: os.stat_result) -> tuple[int, ...]:
    """Return the fields of `status` that change when a file is written or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _prepare_companion(path: Path) -> Path:
    """Create the parents of `path` and return it. Raise InputError if it is a symbolic link."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return reject_link(path)


def find_archive_path(journal: Path) -> Path:
    """Return an unused path to which `journal` can be archived."""
    names = (journal.with_suffix(f".earlier-{number}.csv") for number in itertools.count(1))
    return next(name for name in names if not name.exists(follow_symlinks=False))


def get_companion_paths(journal: Path) -> tuple[Path, Path]:
    """Return the paths of the hidden metadata and generator files of `journal`."""
    return journal.with_name(f".{journal.name}.json"), journal.with_name(f".{journal.name}.rng")
