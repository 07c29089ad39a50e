"""Compile an algorithm's kernels before its first run, on two cores."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from optbench.compiled.background import compile_in_background


class CompilationPlan(NamedTuple):
    """Two module-level functions, each of which calls some kernels with the argument types of a real run."""

    foreground: Callable[[], None]
    """Called in this process."""
    background: Callable[[], None]
    """Called in a second process, and only while `foreground` is compiling."""


@functools.cache
def precompile_kernels(plan: CompilationPlan) -> None:
    """Compile the kernels of `plan` that are not in the cache. Later calls with the same `plan` do nothing."""
    with compile_in_background(plan.background):
        plan.foreground()
