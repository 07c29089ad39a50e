"""Recording an algorithm on a scene, and writing the page that plays the recording."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from optbench.animation.scenes import BoxScene, Frame, ParetoScene, Scene, SpinScene, TourScene
from optbench.config.document import Document
from optbench.config.entries import parse_entry
from optbench.core.algorithm import Algorithm
from optbench.core.controller import TrialController
from optbench.core.metrics import MetricsLogger
from optbench.core.search import run_search
from optbench.errors import InputError
from optbench.formatting import format_list
from optbench.redaction import redact_paths
from optbench.reports.rendering import render_template
from optbench.results.output_directory import check_overwritable, publish_files

_FRAME_COUNT = 200
_DEFAULT_EVALUATIONS = {"box": 2000, "pareto": 4000, "tours": 60_000, "spins": 500_000}
_EVALUATIONS_BY_ALGORITHM = {
    ("hopfield", "tours"): 1500,
    ("boltzmann", "tours"): 100_000,
    ("lin-kernighan", "tours"): 150_000,
    ("ga-eax", "tours"): 3_000_000,
    ("replica-annealing", "spins"): 60_000_000,
    ("quantum-annealing", "spins"): 4_000_000,
    ("opt-ia-plus", "box"): 400,
    **{(name, "box"): 60 for name in ("bads", "tpe")},
    **{(name, "spins"): 30_000 for name in ("hopfield", "ga", "opt-ia", "random-search")},
}
_DEFAULT_CITY_COUNT = 60
_CITY_COUNT_BY_ALGORITHM = {"hopfield": 10, "boltzmann": 10, "lin-kernighan": 400, "ga-eax": 400}


def write_animation(
    use: str, parameters: dict[str, Any], kind: str | None, evaluations: int | None, seed: int, output_directory: Path
) -> Path:
    """Write the animation of the algorithm `use` on a scene of `kind`, and return the path of its page."""
    entry = parse_entry(Document({}, "show"), (), use, {"use": use} | parameters)
    algorithm = entry.algorithm
    valid_kinds = [name for name in _DEFAULT_EVALUATIONS if name in algorithm.kinds and not algorithm.needs_seconds]
    if not valid_kinds:
        raise InputError(f"{entry.use} cannot be shown. A report shows its results.")
    if kind and kind not in valid_kinds:
        raise InputError(
            f"{entry.use} cannot be shown on {kind}, only on {format_list(valid_kinds, conjunction='or')}."
        )
    kind = kind or valid_kinds[0]
    default_evaluations = _EVALUATIONS_BY_ALGORITHM.get((entry.use, kind), _DEFAULT_EVALUATIONS[kind])
    controller = TrialController(evaluations or default_evaluations)
    if kind == "tours":
        scene: Scene = TourScene(controller, _CITY_COUNT_BY_ALGORITHM.get(entry.use, _DEFAULT_CITY_COUNT))
    else:
        scene = {"box": BoxScene, "pareto": ParetoScene, "spins": SpinScene}[kind](controller)
    algorithm.validate_problem(scene.space.get_spec())
    check_overwritable(output_directory, "show", ["index.html"])

    frames = _record_frames(algorithm, scene, controller, seed)
    summary = "" if algorithm.get_user_code() else (algorithm.__doc__ or "").splitlines()[0]
    with publish_files(output_directory, "show") as staging_directory:
        data = scene.static_data | {"frames": frames}
        page = render_template("show.html", title=redact_paths(entry.use), summary=summary, key=scene.legend, data=data)
        (staging_directory / "index.html").write_text(page, encoding="utf-8")
    return output_directory / "index.html"


def _record_frames(algorithm: Algorithm, scene: Scene, controller: TrialController, seed: int) -> list[Frame]:
    logger = MetricsLogger()
    frames: list[Frame] = []
    stride = math.ceil(controller.counter.get_remaining() / _FRAME_COUNT)

    def record_frame() -> int:
        if controller.evaluations:
            frame = scene.build_frame(logger.state)
            numbers = frame["numbers"] | {name.replace("_", " "): gauge() for name, gauge in logger.gauges.items()}
            numbers |= {name: rows[-1][1] for name, rows in logger.curves.items() if rows}
            frame["numbers"] = {name: float(f"{value:.5g}") for name, value in numbers.items() if np.isfinite(value)}
            frames.append(frame | {"evaluations": controller.evaluations})
        return controller.evaluations + stride

    controller.set_callback(record_frame)
    with logger.activate():
        run_search(algorithm, scene.space, controller, seed, seeds_global_generators=bool(algorithm.get_user_code()))
    record_frame()
    return frames
