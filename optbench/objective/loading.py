"""Load a user's function, fingerprint it, and pickle it for a worker."""

import annotationlib
import contextlib
import functools
import glob
import importlib.util
import inspect
import pickle
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optbench import user_files
from optbench.digests import Fingerprint, hash_file, hash_source, hash_text
from optbench.errors import InputError, create_unknown_name_error
from optbench.fingerprint import dependencies, file_tracking
from optbench.fingerprint.imports import (
    SCRIPT_KEY,
    Imports,
    ModuleFile,
    install_memory_importer,
    scan_modules,
    scan_package_module,
    scan_script,
)
from optbench.fingerprint.object_hash import ObjectHasher, get_type_name
from optbench.fingerprint.paths import PACKAGE_PREFIX, is_user_file
from optbench.processes.pickling import serialize_object

ModuleCache = dict[Path, tuple[types.ModuleType, Imports]]

_imported_files: dict[str, ModuleFile] = {}
"""The local modules as they were when this process imported them."""


@dataclass(frozen=True, eq=False)
class UserCode:
    """A user's function, with all that determines its results.

    Attributes:
        name: The `use` string, or the name of a function object.
        function: The function.
        fingerprint: What is known before it runs: digests of its code and declared files, and library versions.
        sources: The file names of its code.
        imports: Its transitive imports.
        folder: The config's directory.
    """

    name: str
    function: Callable[..., Any]
    fingerprint: Fingerprint
    sources: frozenset[str]
    imports: Imports
    config_directory: Path

    @property
    def content_digest(self) -> str:
        """A machine-independent digest of the code and of the files that it has read."""
        versions = self.imports.get_versions()
        code_digests = [digest for name, digest in self.fingerprint.components.items() if name not in versions]
        file_digests = dependencies.select_content_files(self.hash_files_read())
        return hash_text(repr(sorted([*code_digests, *file_digests.values()])))

    @functools.cached_property
    def _library_digests(self) -> file_tracking.FileDigests:
        with file_tracking.pause_tracking():
            versions = dependencies.find_indirect_versions(self.imports.get_versions())
        return {dependencies.LIBRARY_PREFIX + name: version for name, version in versions.items()}

    def hash_files_read(self, read_counts: dict[str, int] | None = None) -> file_tracking.FileDigests:
        """Return the digests of the code's indirect libraries, and of the inputs that it has read so far.

        `read_counts` is as for `file_tracking.hash_files_read`.
        """
        return self._library_digests | file_tracking.hash_files_read(self.sources, self.config_directory, read_counts)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the sources of the local modules too, so that a remote process needs none of the files."""
        fields = (
            self.name,
            serialize_object(self.function),
            self.fingerprint,
            self.sources,
            self.imports,
            self.config_directory,
        )
        return _unpickle_user_code, fields

    def check_call(self, /, *arguments: str, **parameters: Any) -> None:
        """Raise `InputError` unless the function accepts the named positional `arguments` and the `parameters`."""
        try:
            signature = inspect.signature(self.function, annotation_format=annotationlib.Format.STRING)
        except ValueError:
            return  # a function written in C may have no signature
        try:
            signature.bind(*arguments, **parameters)
        except TypeError as error:
            remaining = list(signature.parameters.values())[len(arguments) :]
            unknown_names = [name for name in parameters if name not in signature.parameters]
            if unknown_names and all(parameter.kind != parameter.VAR_KEYWORD for parameter in remaining):
                valid_names = [parameter.name for parameter in remaining]
                raise create_unknown_name_error(f"{self.name} parameter", unknown_names[0], valid_names) from None
            call = ", ".join([*arguments, *(f"{name}=..." for name in parameters)])
            raise InputError(f"{self.name} cannot be called as ({call}): {error}.") from None


def _unpickle_user_code(
    name: str,
    pickled_function: bytes,
    fingerprint: Fingerprint,
    sources: frozenset[str],
    imports: Imports,
    config_directory: Path,
) -> UserCode:
    install_memory_importer(imports)
    with file_tracking.track_reads():
        return UserCode(name, pickle.loads(pickled_function), fingerprint, sources, imports, config_directory)


def list_in_memory_modules() -> list[types.ModuleType]:
    """Return the user's modules that optbench did not load for a config, and so may differ from their files."""
    modules = []
    for name, module in list(sys.modules.items()):
        filename = getattr(module, "__dict__", {}).get("__file__")
        is_source = isinstance(filename, str) and filename.endswith(".py") and is_user_file(filename)
        is_loaded_for_config = name in _imported_files or name.startswith(f"{user_files.__name__}.")
        if is_source and not is_loaded_for_config and module.__name__ == name:
            modules.append(module)
    return modules


def collect_file_digests(codes: Iterable[UserCode]) -> file_tracking.FileDigests:
    """Return the digests of the files that any of `codes` has read so far."""
    return {name: digest for code in codes for name, digest in code.hash_files_read().items()}


class ReadCollector:
    """Collects the inputs of `codes` incrementally, in a time that does not grow with the number of earlier reads."""

    def __init__(self, codes: Iterable[UserCode]) -> None:
        self._read_counts: dict[UserCode, dict[str, int]] = {code: {} for code in codes}

    def collect_new_digests(self) -> file_tracking.FileDigests:
        """Return digests that include those of all inputs that were first read since the previous call."""
        digests: file_tracking.FileDigests = {}
        for code, read_counts in self._read_counts.items():
            digests |= code.hash_files_read(read_counts)
        return digests


def is_user_code(use: object) -> bool:
    """Return whether `use` refers to a user's function rather than to a registered name."""
    text = str(use).strip().lower()
    return callable(use) or text.endswith(".py") or (":" in text and not text.startswith("scipy:"))


def load_user_code(
    use: str | Callable[..., Any],
    config_directory: Path,
    depends: Sequence[str] = (),
    module_cache: ModuleCache | None = None,
) -> UserCode:
    """Load and fingerprint a user's function.

    Args:
        use: A function, `./file.py:function` or `package.module:function`.
        config_directory: The directory that paths are relative to.
        depends: Glob patterns of further files that determine its results.
        module_cache: Functions that are loaded with the same dict share their modules, and so any module state.

    Raises:
        InputError: If `use` cannot be loaded, or a pattern in `depends` matches no file.
    """
    config_directory = config_directory.absolute()
    declared_digests = hash_declared_files(depends, config_directory)
    if callable(use):
        return _wrap_function(use, declared_digests, config_directory)
    location, _, attribute = str(use).strip().rpartition(":")
    if not location or not all(part.isidentifier() for part in attribute.split(".")):
        raise InputError(f"{use!r} names no function. Write it as ./file.py:function or package.module:function.")
    module, imports = _load_module(location, attribute, config_directory, {} if module_cache is None else module_cache)
    try:
        function: object = functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        valid_names = [name for name, value in vars(module).items() if callable(value)]
        raise create_unknown_name_error(f"function in {location}:", attribute, valid_names) from None
    if not callable(function):
        raise InputError(f"{use} is not a function: its type is {type(function).__name__}.")
    return UserCode(
        name=str(use),
        function=function,
        fingerprint=Fingerprint(_hash_modules(imports, module.__name__) | imports.get_versions() | declared_digests),
        sources=frozenset(str(file.path) for file in imports.files.values()),
        imports=imports,
        config_directory=config_directory,
    )


def _hash_modules(imports: Imports, main_module: str) -> dict[str, str]:
    """Return a fingerprint component for each file of `imports`.

    Their order enters a journal's key, so it must not depend on the package in which a user's file is loaded.
    """
    digests = {}
    for name in sorted(imports.files, key=lambda name: name.removeprefix(f"{user_files.__name__}.")):
        file = imports.files[name]
        digests[file.path.name if name == main_module else f"the module {name}"] = hash_source(file.source)
    return digests


def _wrap_function(function: Callable[..., Any], declared_digests: dict[str, str], config_directory: Path) -> UserCode:
    """Return the `UserCode` of a function object, which is hashed as it is in memory."""
    wrapped = function.func if isinstance(function, functools.partial) else function
    name = getattr(wrapped, "__qualname__", get_type_name(wrapped))
    hasher = ObjectHasher(function)
    imports = scan_modules(*sorted(hasher.modules))
    component = name
    if hasher.unhashable_part:
        component = f"{name}, which holds {hasher.unhashable_part} that cannot be compared,"
    file_tracking.clear_reads(hasher.sources)  # data from an earlier run is now part of the digest, or is read again
    return UserCode(
        name=name,
        function=function,
        fingerprint=Fingerprint({component: hasher.digest} | imports.get_versions() | declared_digests),
        sources=frozenset(hasher.sources),
        imports=imports,
        config_directory=config_directory,
    )


def hash_declared_files(patterns: Sequence[str], config_directory: Path) -> dict[str, str]:
    """Return the digests of the files that match the `depends` patterns, by file name."""
    names = [name for pattern in patterns for name in _match_files(pattern, config_directory)]
    return {name: hash_file(config_directory / name) for name in names}


def _match_files(pattern: str, directory: Path) -> list[str]:
    """Return the files that match `pattern`, or are inside a directory that matches it."""
    matches = set()
    for variant in (pattern, f"{pattern}/**"):  # Path.glob accepts no absolute pattern
        matches.update(glob.glob(variant, root_dir=directory, recursive=True))  # noqa: PTH207
    names = sorted(name for name in matches if (directory / name).is_file())
    if not names:
        raise InputError(f"`depends: {pattern}` matches no file. Paths are relative to the config.")
    return names


def _load_module(
    location: str, attribute: str, directory: Path, cache: ModuleCache
) -> tuple[types.ModuleType, Imports]:
    """Load the file or module `location`, converting any error in it to `InputError`."""
    try:
        key = (directory / location).resolve()
        if key not in cache:
            is_file = location.endswith(".py")
            cache[key] = _execute_file(directory / location) if is_file else _import_module(location, directory)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{location}.".startswith(f"{error.name}."):
            raise InputError(
                f"there is no module {error.name}. Install it, or name its file as ./file.py:{attribute}."
            ) from None
        raise InputError(f"cannot load {location}:\n{format_user_traceback(error).rstrip()}") from None
    return cache[key]


def _execute_file(path: Path) -> tuple[types.ModuleType, Imports]:
    """Execute a file as a new module, reloading edited local modules, so that the code matches its digest."""
    if not path.is_file():
        raise InputError(f"there is no file {path}. Paths are relative to the config.")
    path = path.resolve()
    _prepend_to_sys_path(path.parent)
    imports = scan_script(path)
    _unload_if_edited(imports)
    scanned_paths = {str(file.path) for file in imports.files.values()}
    _unload_modules(file_tracking.clear_reads([str(path)]) - scanned_paths)  # those that it imported dynamically

    module = types.ModuleType(user_files.get_module_name(path))
    module.__file__ = str(path)
    module.__package__ = ""
    sys.modules[module.__name__] = module
    code = compile(path.read_bytes(), path, "exec")
    with file_tracking.track_reads(str(path)):
        exec(code, vars(module))

    imports = scan_script(path)  # the file may have extended sys.path
    _imported_files.update(imports.get_local_files())
    imports.files[module.__name__] = imports.files.pop(SCRIPT_KEY)
    return module, imports


def _import_module(name: str, config_directory: Path) -> tuple[types.ModuleType, Imports]:
    """Import the module `name`, reloading it if it is local and was edited."""
    _prepend_to_sys_path(config_directory.resolve())
    imports = scan_package_module(name)
    file_tracking.clear_reads([])  # those of an earlier run that had no user code on their stack
    _unload_if_edited(imports)
    with file_tracking.track_reads(str(imports.files[name].path) if name in imports.files else name):
        module = importlib.import_module(name)
    imports = scan_package_module(name)
    _imported_files.update(imports.get_local_files())
    return module, imports


def _prepend_to_sys_path(directory: Path) -> None:
    """Search `directory` first, as Python does for a script, so that it can import its sibling files."""
    sys.path[:] = [str(directory), *(entry for entry in sys.path if entry != str(directory))]
    importlib.invalidate_caches()


def _unload_if_edited(imports: Imports) -> None:
    """Unload all local modules if one of them, or a file that it read, may have changed since its import."""
    local_files = imports.get_local_files()
    sources = [str(file.path) for file in local_files.values()]
    is_edited = any(_imported_files.get(name) != file for name, file in local_files.items())
    if is_edited or file_tracking.find_changed_files(file_tracking.hash_files_read(sources, Path.cwd()), Path.cwd()):
        for name in local_files:
            sys.modules.pop(name, None)
        _unload_modules(file_tracking.clear_reads(sources) | set(sources))


def _unload_modules(filenames: set[str]) -> None:
    """Remove the modules that were loaded from `filenames` from `sys.modules`, and delete their bytecode."""
    sources = {filename for filename in filenames if filename.endswith(".py")}
    if not sources:
        return
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in sources:
            del sys.modules[name]
    for source in sources:
        with contextlib.suppress(OSError):  # bytecode appears current after a same-size edit within a second
            Path(importlib.util.cache_from_source(source)).unlink()


def format_user_traceback(error: BaseException) -> str:
    """Format the traceback of `error` without optbench's frames, unless it has no others."""
    report = traceback.TracebackException.from_exception(error)
    user_frames = [frame for frame in report.stack if not frame.filename.startswith((PACKAGE_PREFIX, "<frozen"))]
    if user_frames or isinstance(error, SyntaxError | ImportError):
        report.stack = traceback.StackSummary.from_list(user_frames)
    return "".join(report.format())
