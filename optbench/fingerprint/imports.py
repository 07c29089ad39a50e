"""Find what source code imports, without executing it: a remote worker also needs the imports inside functions."""

import ast
import functools
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

from optbench.digests import compute_sha256
from optbench.fingerprint.paths import is_installed

SCRIPT_KEY = ""
"""The key of a scanned script in `Imports.files`."""
_EXCLUDED_PACKAGES = {"", "optbench", "__main__", *sys.stdlib_module_names}


class ModuleFile(NamedTuple):
    """A module's file, with its content at the time of the scan."""

    path: Path
    source: bytes


@dataclass
class Imports:
    """The transitive imports of a user's code.

    Attributes:
        files: The local modules, and those of the package that contains the code, by module name.
        libraries: The top-level names of the other installed packages.
    """

    files: dict[str, ModuleFile] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)

    def hash_verbatim_sources(self) -> str:
        """Return a digest of the exact sources, comments included. Records and baselines depend on its value."""
        digests = sorted(compute_sha256(file.source) for file in self.files.values())
        return compute_sha256(repr((digests, [])).encode())

    def get_versions(self) -> dict[str, str]:
        """Return the versions of the distributions that provide `libraries`, by distribution name."""
        versions: dict[str, str] = {}
        for library in sorted(self.libraries):
            versions |= _find_distributions(library)
        return versions

    def list_distributions(self) -> list[str]:
        """Return the distributions that must be installed wherever the code runs."""
        packages = {name.partition(".")[0] for name, file in self.files.items() if is_installed(file.path)}
        return [name for library in sorted(self.libraries | packages) for name in _find_distributions(library)]

    def get_local_files(self) -> dict[str, ModuleFile]:
        """Return the modules that are neither installed nor the scanned script."""
        return {name: file for name, file in self.files.items() if name != SCRIPT_KEY and not is_installed(file.path)}


def install_memory_importer(imports: Imports) -> None:
    """Make the local modules of `imports` importable from their sources in memory."""
    files = {name: file for name, file in imports.get_local_files().items() if file.path.suffix == ".py"}
    sys.meta_path.insert(0, _MemoryImporter(files))


@dataclass
class _MemoryImporter(importlib.abc.SourceLoader):
    """A finder and loader for modules whose files may not exist on this machine."""

    files: dict[str, ModuleFile]

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if fullname in self.files:
            return importlib.util.spec_from_loader(fullname, self)
        is_namespace = any(name.startswith(f"{fullname}.") for name in self.files)
        return ModuleSpec(fullname, None, is_package=True) if is_namespace else None

    def get_filename(self, name: str) -> str:
        return str(self.files[name].path)

    def get_data(self, path: str) -> bytes:
        return next((file.source for file in self.files.values() if str(file.path) == path), b"")


def scan_script(path: Path) -> Imports:
    """Return the script at `path`, under `SCRIPT_KEY`, and its transitive imports."""
    script = ModuleFile(path, path.read_bytes())
    imports = scan_modules(*parse_imports(script.source))
    imports.files = {SCRIPT_KEY: script} | imports.files
    return imports


def scan_modules(*names: str, package: str = "") -> Imports:
    """Return the modules `names` and their transitive imports.

    Installed libraries are listed but not scanned, except for the top-level `package`.
    """
    imports = Imports()
    visited = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        top_level = name.partition(".")[0]
        if name in visited or top_level in _EXCLUDED_PACKAGES:
            continue
        visited.add(name)
        pending.append(name.rpartition(".")[0])
        if top_level != package and _is_library(top_level):
            imports.libraries.add(top_level)
            continue
        spec = _find_spec(name)
        if spec and spec.has_location and spec.origin and Path(spec.origin).is_file():
            path = Path(spec.origin)
            imports.files[name] = ModuleFile(path, path.read_bytes())
            if path.suffix == ".py":
                pending += parse_imports(imports.files[name].source, spec.parent or "")
    return imports


def scan_package_module(name: str) -> Imports:
    """Return the module `name` and its transitive imports, scanning its package even if that is installed."""
    return scan_modules(name, package=name.partition(".")[0])


def parse_imports(source: bytes, package: str = "") -> Iterator[str]:
    """Yield the absolute name of each module or attribute that `source`, a module in `package`, imports."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return  # importing the module reports the error
    max_level = len(package.split(".")) if package else 0
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= max_level:
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _is_library(top_level: str) -> bool:
    spec = _find_spec(top_level)
    if spec is None:
        return False
    return is_installed(Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ".")))


def _find_spec(name: str) -> ModuleSpec | None:
    """Find a module like `importlib.util.find_spec`, but without importing its parent or consulting `sys.modules`."""
    parent, _, child = name.rpartition(".")
    search_path = None
    if parent:
        search_path = getattr(_find_spec(parent), "submodule_search_locations", None)
        if not search_path:
            return None
    try:
        return next(filter(None, (finder.find_spec(name, search_path) for finder in sys.meta_path)), None)
    except KeyError:  # a namespace package inside a package that is not imported yet
        candidates = [Path(entry, child) for entry in search_path or ()]
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(directory) for directory in candidates if directory.is_dir()]
        return spec


@functools.cache
def _find_distributions(library: str) -> dict[str, str]:
    """Return the versions of the distributions that provide the top-level package `library`, by name."""
    try:
        return {library: metadata.version(library)}
    except metadata.PackageNotFoundError:  # the names differ, as for scikit-learn, which needs a slow lookup
        return {name: metadata.version(name) for name in sorted(_get_package_distributions().get(library, []))}


_get_package_distributions = functools.cache(metadata.packages_distributions)
