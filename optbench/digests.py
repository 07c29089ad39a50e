"""Hash functions, and the `Fingerprint` that decides whether a problem or an algorithm has changed.

No other module calls `hashlib`. Records, baselines and journals store these digests, so their values must not change.
"""

import ast
import functools
import hashlib
import json
from collections.abc import Buffer, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

MISSING = "missing"
"""The digest of a file that does not exist or cannot be read."""
DIGEST_LENGTH = 16
"""The number of hexadecimal digits in a truncated SHA-256 digest."""
_MAX_HASHED_BYTES = 200_000_000


@dataclass(frozen=True)
class Fingerprint:
    """The digests of everything that determines the results of a problem, an algorithm or a user's function.

    Attributes:
        components: Digests or version numbers, by a name that tells the user what changed. The order is significant.
        record_digests: Machine-independent digests of a problem's content. The problems of two records are the same
            if one of them matches.
        compute_baseline_digests: Returns the digests that identify a problem in a baseline, of which one must match,
            or none if its name suffices. It may evaluate the user's objective.
    """

    components: Mapping[str, str] = field(default_factory=dict)
    record_digests: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    compute_baseline_digests: Callable[[], dict[str, str]] = field(default=dict, kw_only=True, compare=False)

    @classmethod
    def from_problem(cls, name: str, digest: str) -> Fingerprint:
        """Return a fingerprint whose only component is the `digest` of the problem called `name`."""
        return cls({f"the problem {name}": digest})

    def __or__(self, other: Fingerprint) -> Fingerprint:
        """Return a fingerprint with the components of both operands, and without their comparison digests."""
        return Fingerprint({**self.components, **other.components})

    def format_components(self) -> str:
        """Return the components as the text that enters trial keys and journals."""
        return repr(dict(self.components))

    def compute_journal_key(self, settings_digest: str, seed: int, edition: int) -> str:
        """Return the `terms` of a trial's journal, given that this is the fingerprint of the problem's code."""
        return hash_text(f"{settings_digest} {self.format_components()} {seed} {edition}")

    def list_changes(self, previous: Fingerprint) -> list[str]:
        """Return a message for each component that was added, removed or changed since `previous`."""
        names = (previous | self).components
        return [f"{name} changed" for name in names if previous.components.get(name) != self.components.get(name)]


def compute_sha256(*chunks: Buffer) -> str:
    """Return the full SHA-256 digest of the concatenated `chunks`."""
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def hash_bytes(*chunks: Buffer) -> str:
    """Return the truncated SHA-256 digest of the concatenated `chunks`."""
    return compute_sha256(*chunks)[:DIGEST_LENGTH]


def hash_text(text: str) -> str:
    """Return the truncated SHA-256 digest of `text`, which may contain lone surrogates."""
    return hash_bytes(text.encode(errors="backslashreplace"))


def hash_to_key(content: Buffer) -> bytes:
    """Return a 96-bit digest of `content`, as a compact key for a cache in memory."""
    return hashlib.blake2b(content, digest_size=12).digest()


def hash_json(*values: object) -> str:
    """Return a 128-bit digest of JSON-serializable `values`. Trial keys and seeds derive from it."""
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=16).hexdigest()


@functools.lru_cache(maxsize=1024)
def hash_source(source: bytes) -> str:
    """Return a digest of Python `source` that ignores comments, docstrings and formatting."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return hash_bytes(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_constant_expression(statement)]
    return hash_text(ast.unparse(tree))


def _is_constant_expression(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def get_file_stamp(path: Path) -> tuple[int, int] | None:
    """Return the size and the modification time in nanoseconds of `path`, or None if it is inaccessible."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return status.st_size, status.st_mtime_ns


def hash_file_bytes(path: Path) -> str:
    """Return the truncated SHA-256 digest of the exact bytes of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def hash_file(path: Path) -> str:
    """Return a digest of an input file, or `MISSING`.

    It covers the entry names of a directory, the syntax tree of Python source, the size and modification time of a
    file above `_MAX_HASHED_BYTES`, and the bytes of any other file.
    """
    try:
        if path.is_dir():
            return hash_text(repr(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__")))
        if not path.is_file():
            return MISSING
        if path.suffix == ".py":
            return hash_source(path.read_bytes())
        if path.stat().st_size > _MAX_HASHED_BYTES:
            return hash_text(repr(get_file_stamp(path)))
        return hash_file_bytes(path)
    except OSError:
        return MISSING
