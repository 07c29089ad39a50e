"""The search spaces: how solutions are represented, sampled and evaluated, and their neighbourhoods."""

from optbench.core import neighbourhood, space  # noqa: F401  (registers their interface methods with numba)
