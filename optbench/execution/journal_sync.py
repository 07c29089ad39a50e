"""Synchronise the client's journal directory with one on a cluster worker, by sending only the changes."""

from collections.abc import Iterable
from pathlib import Path

from optbench.errors import InputError
from optbench.objective.journal import find_archive_path, get_companion_paths
from optbench.output_paths import DRAFT_SUFFIX, resolve_output_path, write_atomically

type FileChange = tuple[str, int, bytes | None]
"""A file's relative path, an offset, and its content from that offset on, or None if the file was deleted."""


def read_files(directory: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    """Return the content of those of `paths` that exist, by path relative to `directory`."""
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths if path.is_file()}


class ChangeTracker:
    """Writes `files` into a worker's journal `directory`, and then detects the changes in it."""

    def __init__(self, directory: Path, files: dict[str, bytes]) -> None:
        self._directory = directory
        self._sent_contents = dict(files)
        self._stamps: dict[str, tuple[int, int]] = {}
        apply_changes(directory, [(name, 0, content) for name, content in files.items()])

    def collect_changes(self) -> list[FileChange]:
        """Return the changes since the previous call."""
        existing_names = set()
        changes: list[FileChange] = []
        for path in sorted(self._directory.glob("*/*")):  # a journal's hidden companion files sort before it
            if path.suffix == DRAFT_SUFFIX:
                continue
            name = path.relative_to(self._directory).as_posix()
            try:
                status = path.stat()
                stamp = (status.st_size, status.st_mtime_ns)
                is_unchanged = self._stamps.get(name) == stamp and path.suffix == ".csv"
                content = self._sent_contents[name] if is_unchanged else path.read_bytes()
            except FileNotFoundError:
                continue
            existing_names.add(name)
            sent_content = self._sent_contents.get(name)
            if content != sent_content:
                offset = len(sent_content) if sent_content and content.startswith(sent_content) else 0
                changes.append((name, offset, content[offset:]))
            self._sent_contents[name] = content
            self._stamps[name] = stamp
        for name in self._sent_contents.keys() - existing_names:
            del self._sent_contents[name]
            self._stamps.pop(name, None)
            changes.append((name, 0, None))
        return changes


def apply_changes(directory: Path, changes: Iterable[FileChange]) -> None:
    """Apply `changes` to `directory`, skipping those whose path leaves it."""
    for name, offset, content in changes:
        try:
            path = resolve_output_path(directory, name)
        except InputError:
            continue
        if content is None:
            path.unlink(missing_ok=True)
        elif offset:
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(content)
        else:
            if ".earlier-" in path.name:  # the worker does not know which backup names exist on the client
                path = _find_client_archive_path(path)
            write_atomically(path, content)


def _find_client_archive_path(path: Path) -> Path:
    """Return the unused path for a worker's archived journal, or for its metadata, which arrives before it."""
    is_metadata = path.suffix == ".json"
    stem = path.name.rpartition(".earlier-")[0]
    archive_path = find_archive_path(path.with_name(f"{stem.removeprefix('.') if is_metadata else stem}.csv"))
    return get_companion_paths(archive_path)[0] if is_metadata else archive_path
