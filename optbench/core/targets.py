"""Targets: the errors whose first hits are recorded, easiest first."""

import numpy as np

from optbench.core.reference import Floats


def create_log_targets(easiest: int, hardest: int, per_decade: int = 5) -> Floats:
    """Return logarithmically spaced targets from 10^`easiest` down to 10^`hardest`."""
    return 10.0 ** (np.arange(per_decade * easiest, per_decade * hardest - 1, -1) / per_decade)


GAP_TARGETS = create_log_targets(1, -4)
"""Relative gaps to the reference value."""

LEVEL_TARGETS = np.linspace(1, 0, 41)
"""Quantiles of the trials' final values, for problems without a reference value. See `Reference.levels`."""
