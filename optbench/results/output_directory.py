"""Write into a directory that may contain other files. A command replaces only its files, and backs up edits."""

import contextlib
import csv
import itertools
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from optbench.errors import InputError
from optbench.formatting import escape_formula
from optbench.output_paths import resolve_output_path
from optbench.results.manifest import Manifest, ManifestEntry, compute_digest, get_owner, read_manifest, write_manifest

_STAGING = ".optbench-staging"
_BACKUP_SUFFIX = ".edited-"  # after the extension, so that no reader of logs takes a backup for a log


def check_overwritable(output_directory: Path, command: str, names: Iterable[str]) -> None:
    """Raise InputError if one of the files or directories `names` exists and `command` may not replace it."""
    entries = read_manifest(output_directory).entries
    owner = get_owner(command)
    for name in names:
        path = resolve_output_path(output_directory, name)
        entry = entries.get(name)
        if not path.exists() or (entry and get_owner(entry.command) == owner):
            continue
        if entry:
            raise InputError(f"{path} was written by `optbench {entry.command}`, not {command}. Choose another --out.")
        if any(other.startswith(f"{name}/") and get_owner(entries[other].command) == owner for other in entries):
            continue
        if not path.is_dir() or any(not file.is_dir() and _BACKUP_SUFFIX not in file.name for file in path.rglob("*")):
            raise InputError(f"{path} was not written by optbench. Move it, or choose another --out.")


def is_published(output_directory: Path, command: str, stamp: str) -> bool:
    """Return whether `publish_files` last ended with `stamp`, and no file of `command` has been modified since."""
    manifest = read_manifest(output_directory)
    owner = get_owner(command)
    names = (name for name, entry in manifest.entries.items() if get_owner(entry.command) == owner)
    try:
        return manifest.header.endswith(stamp) and all(
            (output_directory / name).lstat().st_mtime_ns <= manifest.mtime_ns for name in names
        )
    except OSError, ValueError:
        return False


@contextlib.contextmanager
def publish_files(output_directory: Path, command: str, stamp: str = "", keep_previous: bool = False) -> Iterator[Path]:
    """Yield an empty staging directory, whose files then replace those of `command` in `output_directory`.

    A file that the user has edited is renamed instead of being replaced or deleted.

    Args:
        output_directory: The destination, which is created if necessary.
        command: The optbench command that writes the files.
        stamp: The value that `is_published` compares.
        keep_previous: Whether to keep the files of `command` that are not written again.

    Raises:
        InputError: If a destination is a symbolic link, a user's file or another command's, or is not writable.
    """
    owner = get_owner(command)
    staging = resolve_output_path(output_directory, _STAGING if owner == "run" else f"{_STAGING}-{owner}")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot write to {output_directory}: {error.strerror}. Choose another --out.") from None
    try:
        yield staging
        _install_files(staging, output_directory, command, stamp, keep_previous)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def publish_editable_file(output_directory: Path, command: str, name: str, text: str) -> Path:
    """Write a file that users are meant to edit, and return its path.

    If `name` exists and is not an unedited file of `command`, it is kept and `STEM-2.SUFFIX` is used, and so on.
    """
    manifest = read_manifest(output_directory)
    content = text.encode()
    numbered_names = (f"{Path(name).stem}-{number}{Path(name).suffix}" for number in itertools.count(2))
    for candidate in itertools.chain([name], numbered_names):
        path = resolve_output_path(output_directory, candidate)
        entry = manifest.entries.get(candidate)
        if not path.exists():
            break
        if entry and entry.command == command and path.is_file():
            if path.read_bytes() == content:
                return path
            if compute_digest(path) in manifest.get_digests(candidate, path):
                break
    with publish_files(output_directory, command, keep_previous=True) as staging:
        (staging / path.name).write_bytes(content)
    return path


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a UTF-8 CSV file, escaping the text that a spreadsheet would evaluate as a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_formula, columns))
        writer.writerows(map(escape_formula, row) for row in rows)


def _install_files(staging: Path, output_directory: Path, command: str, stamp: str, keep_previous: bool) -> None:
    """Move the files in `staging` to `output_directory`, delete the obsolete ones, and update the manifest."""
    staged = {
        file.relative_to(staging).as_posix(): compute_digest(file) for file in staging.rglob("*") if file.is_file()
    }
    check_overwritable(output_directory, command, staged)
    entries = _validate_entries(output_directory, read_manifest(output_directory))
    previous = {
        name: entry.digests or ()
        for name, entry in entries.items()
        if name in staged or (get_owner(entry.command) == get_owner(command) and not keep_previous)
    }
    _back_up_edits(output_directory, {name: (*digests, staged.get(name, "")) for name, digests in previous.items()})

    # Both versions are listed first, so that after an interruption neither is taken for a user's file or edit.
    pending = {name: ManifestEntry(command, (*previous.get(name, ()), digest)) for name, digest in staged.items()}
    write_manifest(output_directory, entries | pending)
    for name in previous.keys() - staged.keys():
        resolve_output_path(output_directory, name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (output_directory / parent).rmdir()
        del entries[name]
    for name, digest in staged.items():
        path = output_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(path)
        entries[name] = ManifestEntry(command, (digest,))
    write_manifest(output_directory, entries, stamp)


def _validate_entries(output_directory: Path, manifest: Manifest) -> dict[str, ManifestEntry]:
    """Return the entries of `manifest` that are files inside `output_directory`, each with its digests."""
    entries = {}
    for name, entry in manifest.entries.items():
        with contextlib.suppress(InputError):
            path = resolve_output_path(output_directory, name)
            if path.is_file():
                entries[name] = entry._replace(digests=manifest.get_digests(name, path))
    return entries


def _back_up_edits(output_directory: Path, expected_digests: dict[str, tuple[str, ...]]) -> None:
    """Rename each file whose digest is not one of its `expected_digests` to `NAME.edited-N`."""
    for name, digests in expected_digests.items():
        path = resolve_output_path(output_directory, name)
        if compute_digest(path) not in digests:
            candidates = (path.with_name(f"{path.name}{_BACKUP_SUFFIX}{number}") for number in itertools.count(1))
            backup = path.rename(
                next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False))
            )
            logging.getLogger(__name__).warning("%s was edited. The edited file is now %s.", path, backup.name)
