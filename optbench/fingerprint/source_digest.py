"""Hash the part of optbench that a trial runs, so that a change elsewhere, or to a comment, invalidates no trial."""

import contextlib
import functools
import json
from collections.abc import Iterable
from pathlib import Path

from optbench.compiled.cache import get_cache_file, hash_package
from optbench.digests import Fingerprint, hash_source, hash_text
from optbench.fingerprint.imports import parse_imports, scan_package_module

_PACKAGE_PARENT = Path(__file__).parents[2]
# They seed every trial, but their imports do not affect a result.
_TRIAL_MODULES = ("optbench.execution.trial", "optbench.core.search")


@functools.cache
def hash_builtin_modules(*modules: str) -> str:
    """Return a digest of those `modules` that belong to optbench, and of their transitive imports within it.

    The digest is cached on disk, because parsing the modules takes longer than a small run.
    """
    cache_file = get_cache_file(f"{modules} {hash_package()}")
    if cache_file:
        with contextlib.suppress(OSError, ValueError):
            return str(json.loads(cache_file.read_text("utf-8")))
    digest = _hash_sources(_read_source(name) for name in sorted(_find_dependencies(modules)))
    if cache_file:
        with contextlib.suppress(OSError):
            cache_file.write_text(json.dumps(digest), "utf-8")
    return digest


def fingerprint_plugins(modules: Iterable[str]) -> Fingerprint:
    """Return a fingerprint with a component for each of the `modules` that belongs to another package."""
    plugins = [name for name in modules if not name.startswith("optbench.")]
    return Fingerprint({f"the module {name}": _hash_plugin(name) for name in plugins})


def _find_dependencies(modules: Iterable[str]) -> set[str]:
    dependencies = set(_TRIAL_MODULES)
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name not in dependencies and _find_source_file(name):
            dependencies.add(name)
            pending += _list_imported_modules(name)
    return dependencies


def _find_source_file(module: str) -> Path | None:
    """Return the file of `module`, or None if it is not a submodule of optbench."""
    if not module.startswith("optbench."):
        return None
    stem = _PACKAGE_PARENT.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


def _read_source(module: str) -> bytes:
    path = _find_source_file(module)
    return path.read_bytes() if path else b""


@functools.cache
def _list_imported_modules(module: str) -> list[str]:
    """Return the modules that `module` imports, or imports a name from. optbench has no relative imports."""
    names = parse_imports(_read_source(module))
    return [name if _find_source_file(name) else name.rpartition(".")[0] for name in names]


@functools.cache
def _hash_plugin(module: str) -> str:
    return _hash_sources(file.source for _, file in sorted(scan_package_module(module).files.items()))


def _hash_sources(sources: Iterable[bytes]) -> str:
    return hash_text(repr([hash_source(source) for source in sources]))
