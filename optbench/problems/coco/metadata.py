"""Metadata of COCO's suites, for reports on optbench results and external logs. It imports no compiled code."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Floats
from optbench.core.targets import create_log_targets

_GROUPS = {
    "separable": range(1, 6),
    "moderate conditioning": range(6, 10),
    "ill-conditioned": range(10, 15),
    "multimodal, with structure": range(15, 20),
    "multimodal, weak structure": range(20, 25),
}
_NOISY_GROUPS = {
    "moderate noise": range(101, 107),
    "severe noise": range(107, 122),
    "severe noise, multimodal": range(122, 131),
}
_FUNCTION_TITLES = (
    *("sphere", "separable ellipsoid", "separable Rastrigin", "Büche-Rastrigin", "linear slope"),
    *("attractive sector", "step ellipsoid", "Rosenbrock", "rotated Rosenbrock"),
    *("ellipsoid", "discus", "bent cigar", "sharp ridge", "different powers"),
    *("Rastrigin", "Weierstrass", "Schaffer F7", "ill-conditioned Schaffer F7", "Griewank-Rosenbrock"),
    *("Schwefel", "Gallagher, 101 peaks", "Gallagher, 21 peaks", "Katsuura", "Lunacek bi-Rastrigin"),
)
_IOH_NAMES = (
    *("Sphere", "Ellipsoid", "Rastrigin", "BuecheRastrigin", "LinearSlope", "AttractiveSector", "StepEllipsoid"),
    *("Rosenbrock", "RosenbrockRotated", "EllipsoidRotated", "Discus", "BentCigar", "SharpRidge", "DifferentPowers"),
    *("RastriginRotated", "Weierstrass", "Schaffers10", "Schaffers1000", "GriewankRosenbrock", "Schwefel"),
    *("Gallagher101", "Gallagher21", "Katsuura", "LunacekBiRastrigin"),
)
_TITLES = {f"f{number}": title for number, title in enumerate(_FUNCTION_TITLES, 1)}
_CONSTRAINED_GROUPS = {
    name: range(6 * index + 1, 6 * index + 7)
    for index, name in enumerate(
        (
            *("sphere", "separable ellipsoid", "linear slope", "ellipsoid", "discus", "bent cigar"),
            *("different powers", "separable Rastrigin", "Rastrigin"),
        )
    )
}
_CONSTRAINT_COUNTS = ("1 constraint", "3 constraints", "9 constraints", "9 + 3D/4", "9 + 3D/2", "9 + 9D/2")
_CONSTRAINED_TITLES = {
    f"f{number}": f"{name}, {constraints}"
    for name, numbers in _CONSTRAINED_GROUPS.items()
    for number, constraints in zip(numbers, _CONSTRAINT_COUNTS, strict=True)
}
_CONSTRAINED_NOTICE = (
    "Errors are COCO's: the gap to the optimum plus the summed violation, so a point that is barely infeasible can"
    " hit a target. Calls of the function and of the constraints both count."
)


class CocoSuiteInfo(NamedTuple):
    """The metadata and targets of one COCO suite."""

    metadata: SuiteMetadata
    targets: Floats
    """The target errors that cocopp uses."""


def _create_suite_info(
    name: str, groups: dict[str, range], titles: dict[str, str], targets: Floats | None = None, **overrides: Any
) -> CocoSuiteInfo:
    logs: Literal["values", "hypervolumes"] = "hypervolumes" if name == "bbob-biobj" else "values"
    metadata = SuiteMetadata(
        name,
        is_cocos=True,
        is_scalable=True,
        has_own_units=False,
        logs=logs,
        groups={group: list(numbers) for group, numbers in groups.items()},
        titles=titles,
    )
    return CocoSuiteInfo(replace(metadata, **overrides), create_log_targets(2, -8) if targets is None else targets)


COCO_SUITES = {
    info.metadata.name: info
    for info in (
        _create_suite_info("bbob", _GROUPS, _TITLES),
        _create_suite_info("bbob-boxed", _GROUPS, _TITLES),
        _create_suite_info("bbob-noisy", _NOISY_GROUPS, {}),
        _create_suite_info("bbob-largescale", _GROUPS, _TITLES),
        _create_suite_info("bbob-mixint", _GROUPS, _TITLES),
        _create_suite_info(
            "bbob-constrained",
            _CONSTRAINED_GROUPS,
            _CONSTRAINED_TITLES,
            create_log_targets(2, -6),
            is_constrained=True,
            remark=_CONSTRAINED_NOTICE,
        ),
        _create_suite_info(
            "bbob-biobj", {}, {}, np.r_[create_log_targets(0, -5, 10), 0.0, -create_log_targets(-4, -5)[::-1]]
        ),
    )
}


def detect_coco_suite(declared_suite: str | None, has_indicator: bool, function: int) -> str:
    """Return the suite of a COCO log. Older logs declare none, or use bbob-boxed's former name."""
    if declared_suite == "sbox-cost":
        return "bbob-boxed"
    if declared_suite:
        return declared_suite
    if has_indicator:
        return "bbob-biobj"
    return "bbob-noisy" if function > 100 else "bbob"


def get_ioh_name(suite: str, function: int) -> str | None:
    """Return IOHprofiler's name for a bbob function, or None for any other suite."""
    return _IOH_NAMES[function - 1] if suite == "bbob" else None


def detect_ioh_suite(function: int, name: str) -> str | None:
    """Infer the suite of an IOHprofiler log, which seldom declares it, from a function's number and name."""
    return "bbob" if (name,) == _IOH_NAMES[function - 1 : function] else None
