"""The dispatcher of kernels: fast argument typing, a disk cache that processes share, and compilation events."""

import contextlib
import gc
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numba
import numpy as np
from filelock import FileLock
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from optbench.compiled.cache import get_cache_directory

IS_JIT_ENABLED = not numba.config.DISABLE_JIT

_cache_miss_listeners: list[Callable[[], None]] = []
_numba_types: dict[Any, Any] = {}
compile_time_callbacks: dict[int, Callable[[float], None]] = {}
"""By thread id, a callback that receives the seconds that each function took to compile or to load from the cache."""


@contextlib.contextmanager
def notify_on_compile(listener: Callable[[], None]) -> Iterator[None]:
    """Within the block, call `listener` before compiling each kernel that is not in the cache."""
    _cache_miss_listeners.append(listener)
    try:
        yield
    finally:
        _cache_miss_listeners.remove(listener)


class _CompilationTimer(threading.local, event.Listener):
    """Times the outermost compilation in each thread, of kernels and of users' numba functions alike."""

    depth = 0
    start_time = 0.0

    def on_start(self, _: object = None) -> None:
        if self.depth == 0:
            self.start_time = time.perf_counter()
        self.depth += 1

    def on_end(self, _: object = None) -> None:
        if self.depth == 1 and (callback := compile_time_callbacks.get(threading.get_ident())):
            callback(time.perf_counter() - self.start_time)
        self.depth -= 1


_COMPILATION_TIMER = _CompilationTimer()
event.register("numba:compile", _COMPILATION_TIMER)


def is_compiling() -> bool:
    """Return whether this thread is compiling a function or loading one from the cache."""
    return _COMPILATION_TIMER.depth > 0


def get_numba_type(value: Any) -> Any:
    """Return `numba.typeof(value)`, memoised: for a nested tuple it takes longer than a small trial."""
    key = _compute_type_key(value)
    if key not in _numba_types:
        _numba_types[key] = numba.typeof(value)
    return _numba_types[key]


def _compute_type_key(value: Any) -> Any:
    """Return a hashable key that determines the numba type of `value`."""
    if isinstance(value, tuple):
        return type(value), *map(_compute_type_key, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return value.dtype if isinstance(value, np.void) else type(value)


class Kernel(CPUDispatcher):
    """A compiled function that Python calls."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, **options)
        self._lock_path: Path | None = None
        if cache_directory := get_cache_directory():
            self._cache = _FaultTolerantCache(function)
            self._lock_path = cache_directory / f"{function.__module__}.{function.__name__}.lock"

    def typeof_pyval(self, value: Any) -> Any:
        return get_numba_type(value)

    def compile(self, signature: Any) -> Any:
        """Compile or load the specialisation for `signature`, holding a file lock.

        Without the lock, two processes would both compile it, and could save different specialisations to one file.
        """
        was_gc_enabled = gc.isenabled()
        _COMPILATION_TIMER.on_start()
        gc.disable()  # garbage collection would take a tenth of the compilation time
        try:
            with contextlib.ExitStack() as stack:
                with contextlib.suppress(OSError):  # the cache is read-only
                    if self._lock_path:
                        stack.enter_context(FileLock(self._lock_path))
                return super().compile(signature)
        finally:
            if was_gc_enabled:
                gc.enable()
            _COMPILATION_TIMER.on_end()


class _CacheLocator(UserProvidedCacheLocator):
    """Identifies a kernel by its module and name, so that its cache survives a move of its file or its lines."""

    def __init__(self, function: Callable[..., Any], source_path: str) -> None:
        super().__init__(function, source_path)
        self._module = function.__module__
        self._cache_path = str(get_cache_directory())

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_path: str) -> Self:
        return cls(function, source_path)

    def get_disambiguator(self) -> str:
        return self._module

    def get_source_stamp(self) -> Any:
        """Return a stamp for a plugin's source only: the name of the cache directory covers optbench's."""
        return None if self._module.startswith("optbench.") else super().get_source_stamp()


class _CacheImplementation(CompileResultCacheImpl):
    _locator_classes = (_CacheLocator,)


class _FaultTolerantCache(FunctionCache):
    """A disk cache that discards corrupt files and ignores write errors."""

    _impl_class = _CacheImplementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached specialisation for `signature`, or notify the listeners and return None.

        The base class would first import numba's whole compiler, which takes longer than a small run.
        """
        rtsys.initialize(context)
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # unpickling a corrupt file can raise any exception
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        if compiled is None:
            for listener in _cache_miss_listeners:
                listener()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)
