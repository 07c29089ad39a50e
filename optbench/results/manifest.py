"""The manifest of an output directory: each file that optbench wrote, with its command and the digest of its content.

After a header, each line has a path, a command and digests, separated by tabs. In format 1, a line has only the path.
"""

from pathlib import Path
from typing import NamedTuple

from optbench.digests import hash_file_bytes
from optbench.output_paths import resolve_output_path, write_atomically

MANIFEST = "optbench-files.txt"
_RUN_OR_MERGE = "run or merge"  # format 1 does not distinguish them
_RECORD_EXPORTS = ("trials.csv", "solutions.jsonl", "states.csv", "coco", "tours")


class ManifestEntry(NamedTuple):
    """The command that wrote a file, and the digests of its content."""

    command: str
    digests: tuple[str, ...] | None
    """The digests of the unedited file: two while it is being replaced, and None in a manifest of format 1."""


class Manifest(NamedTuple):
    """The parsed content and the modification time of a manifest file."""

    entries: dict[str, ManifestEntry]
    """The entries by relative path. The paths are not validated."""
    header: str = ""
    mtime_ns: int = 0

    def get_digests(self, name: str, path: Path) -> tuple[str, ...]:
        """Return the digests that the file `name` at `path` has if unedited. Format 1 decides by modification time."""
        if (digests := self.entries[name].digests) is not None:
            return digests
        return (compute_digest(path),) if path.is_file() and path.stat().st_mtime_ns <= self.mtime_ns else ()


def compute_digest(path: Path) -> str:
    """Return the digest of the bytes of the file at `path`."""
    return hash_file_bytes(path)


def get_owner(command: str) -> str:
    """Return the owner of the files of `command`. `run` and `merge` export the same record, so they share one."""
    return "run" if command in ("merge", _RUN_OR_MERGE) else command


def read_manifest(output_directory: Path) -> Manifest:
    """Return the manifest of `output_directory`, which is empty if there is none."""
    path = resolve_output_path(output_directory, MANIFEST)
    if not path.is_file():
        return Manifest({})
    header, *lines = path.read_text("utf-8", "replace").splitlines() or [""]
    entries = {}
    for line in filter(None, lines):
        match line.split("\t"):
            case [name, command, digests]:
                entries[name] = ManifestEntry(command, tuple(digests.split()))
            case [name]:
                entries[name] = ManifestEntry(_infer_command(name, len(lines)), None)
    return Manifest(entries, header, path.stat().st_mtime_ns)


def write_manifest(output_directory: Path, entries: dict[str, ManifestEntry], stamp: str = "") -> None:
    """Replace the manifest of `output_directory`. Its header ends with `stamp`."""
    lines = [f"# optbench wrote these files, and replaces no others. {stamp}".strip()]
    lines += [f"{name}\t{entry.command}\t{' '.join(entry.digests or ())}" for name, entry in sorted(entries.items())]
    write_atomically(resolve_output_path(output_directory, MANIFEST), "\n".join([*lines, ""]).encode())


def _infer_command(name: str, file_count: int) -> str:
    """Return the command that wrote the file `name` in a manifest of format 1 with `file_count` lines."""
    if name.rpartition("/")[2].startswith("IOHprofiler_"):
        return "export"
    if name.partition("/")[0] in _RECORD_EXPORTS:
        return _RUN_OR_MERGE
    if name == "tuned.yaml":
        return "tune"
    return "show" if name == "index.html" and file_count == 1 else "report"
