"""Download entries of COCO's public data archive. No other module uses the network."""

import ast
import urllib.parse
import urllib.request
from pathlib import Path, PureWindowsPath

import platformdirs

from optbench.digests import compute_sha256, hash_text
from optbench.errors import InputError
from optbench.output_paths import resolve_output_path, write_atomically

ARCHIVE_URL = "https://numbbo.github.io/data-archive/data-archive"
_INDEX_NAME = "coco_archive_definition.txt"
_MAX_BYTES = 1_000_000_000
_MAX_MATCHES_LISTED = 6
_TIMEOUT_SECONDS = 60


def fetch_archive_entry(query: str, url: str) -> Path:
    """Return the cached file of the one entry whose name contains `query`, downloading it if necessary.

    Raises:
        InputError: If there is not exactly one match, the download fails, or the checksum is wrong.
    """
    try:
        rows = ast.literal_eval(_fetch_index(url).decode())
        digests = {str(row[0]): str(row[1]) for row in rows if row[0] != "_url_"}
    except SyntaxError, TypeError, IndexError, UnicodeError:
        raise InputError(f"{url} has no valid {_INDEX_NAME}, the index of a COCO archive.") from None
    matches = [query] if query in digests else [name for name in digests if query.lower() in name.lower()]
    if len(matches) != 1:
        hint = f" Choose one, such as {', '.join(matches[:_MAX_MATCHES_LISTED])}." if matches else ""
        raise InputError(f"{len(matches)} entries of the archive match {query!r}.{hint}")
    name = matches[0]
    digest = digests[name]
    path = resolve_output_path(_get_cache_path(digest), PureWindowsPath(name).name)
    if not path.is_file() or compute_sha256(path.read_bytes()) != digest:
        content = _download_file(url, name)
        if compute_sha256(content) != digest:
            raise InputError(f"the checksum of {name} differs from that in the archive's index. Try again.")
        write_atomically(path, content)
    return path


def _get_cache_path(key: str) -> Path:
    return platformdirs.user_cache_path("optbench") / "archive" / hash_text(key)


def _fetch_index(url: str) -> bytes:
    """Download the archive's index, or return the cached copy if the archive is unreachable."""
    cache_path = _get_cache_path(url.rstrip("/"))
    try:
        content = _download_file(url, _INDEX_NAME)
    except InputError:
        if not cache_path.is_file():
            raise
        return cache_path.read_bytes()
    write_atomically(cache_path, content)
    return content


def _download_file(base_url: str, name: str) -> bytes:
    url = f"{base_url.rstrip('/')}/{urllib.parse.quote(name)}"
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            return response.read(_MAX_BYTES)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot fetch {url}: {error}.") from None
