"""Benchmark bio-inspired optimisers at compiled speed, with COCO logs and ECDF reports."""

import importlib
from typing import TYPE_CHECKING, Any

from optbench.errors import InputError

if TYPE_CHECKING:
    from optbench.adapters.black_box import BlackBox
    from optbench.api.ask_tell import Search
    from optbench.api.experiments import check, load, report, run, tune
    from optbench.api.minimize import minimize
    from optbench.api.solvers import solve_qubo, solve_tsp
    from optbench.results.results import Results, TrialResult

__all__ = [
    "BlackBox",
    "InputError",
    "Results",
    "Search",
    "TrialResult",
    "check",
    "load",
    "minimize",
    "report",
    "run",
    "solve_qubo",
    "solve_tsp",
    "tune",
]

_NAMES_BY_MODULE = {
    "adapters.black_box": ["BlackBox"],
    "api.ask_tell": ["Search"],
    "api.experiments": ["check", "load", "report", "run", "tune"],
    "api.minimize": ["minimize"],
    "api.solvers": ["solve_qubo", "solve_tsp"],
    "results.results": ["Results", "TrialResult"],
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `optbench --help` answers at once."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"optbench.{module}"), name)
    raise AttributeError(f"module 'optbench' has no attribute {name!r}")
