"""Recall of stored patterns from noisy cues.

The loss is the fraction of incorrect bits. All bits of a cue that has not been processed count as incorrect.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.reference import Reference
from optbench.core.settings import Count, Probability
from optbench.learning.task import LearningProblem, LearningSuite
from optbench.problems.instance_suite import NamedInstance, create_instances_validator, digest_of


@dataclass(frozen=True, eq=False)
class RecallTask(LearningProblem):
    """The patterns to store, and one cue for each. The "model" is the list of states recalled so far."""

    picture = "capacity"
    patterns: Array
    cues: Array
    has_images: bool
    """Whether the patterns are square images."""

    def describe_problem(self) -> dict[str, Any]:
        noise = round(float((self.cues != self.patterns).mean()), 2)
        description = super().describe_problem() | {"load": len(self.patterns) / self.dimension, "noise": noise}
        if self.has_images:
            description |= {"picture": "recalled", "patterns": self.patterns.tolist(), "cues": self.cues.tolist()}
        return description

    def get_training_data(self) -> tuple[Array, Array]:
        return self.patterns, self.cues

    def compute_loss(self, model: list[Array]) -> float:
        return float(1 - (np.array(model) == self.patterns[: len(model)]).sum() / self.patterns.size)

    def describe_model(self, model: list[Array]) -> dict[str, Any]:
        overlaps = (np.array(model) * self.patterns[: len(model)]).mean(axis=1)
        summary = {"answered": len(model), "overlap": overlaps.mean(), "exact": np.mean(overlaps == 1)}
        return summary | ({"recalled": np.array(model).tolist()} if self.has_images else {})


class RecallEntry(NamedInstance):
    """One item of `instances`."""

    patterns: Literal["random", "shapes"] = "random"
    load: Annotated[float, Field(gt=0, le=1)] = Field(0.05, description="random: P / N")
    neurons: Annotated[int, Field(ge=2, le=4000)] = Field(1000, description="random: N")
    noise: Probability = Field(0.1, description="fraction of a cue's bits that are flipped")
    seed: Count = 1


def _create_shape_patterns() -> Array:
    """Return four images of 20 x 20 pixels, as rows of +1 and -1."""
    y, x = np.mgrid[-9.5:10, -9.5:10]
    ring = abs(np.hypot(x, y) - 7) < 2
    cross = abs(abs(x) - abs(y)) < 2.5
    chequerboard = (x // 5 + y // 5) % 2
    stripes = y // 2 % 2
    return np.where((ring, cross, chequerboard, stripes), 1, -1).reshape(4, -1)


class Recall(LearningSuite):
    """Patterns to store, and to recall from noisy cues."""

    kinds = ("memories",)

    instances: Annotated[tuple[RecallEntry, ...], create_instances_validator("load")] = Field(
        description="a load such as 0.05, or a mapping: {load: 0.05, neurons: 1000, noise: 0.1} or {patterns: shapes}"
    )

    def load_instance(self, entry: RecallEntry, directory: Path) -> RecallTask:
        rng = np.random.RandomState(divmod(entry.seed, 2**32))
        has_images = entry.patterns == "shapes"
        size = max(1, round(entry.load * entry.neurons)), entry.neurons
        patterns = (_create_shape_patterns() if has_images else rng.choice([-1, 1], size)).astype(np.int8)
        n = patterns.shape[1]
        is_flipped = rng.rand(*patterns.shape).argsort(axis=1) < round(entry.noise * n)
        cues = np.where(is_flipped, -patterns, patterns)
        name = "shapes" if has_images else f"load {entry.load:g}"
        digest = digest_of("recall", patterns, cues)
        return RecallTask(
            name=name,
            number=0,
            dimension=n,
            instance=1,
            digest=digest,
            reference=Reference(),
            optimum=None,
            patterns=patterns,
            cues=cues,
            has_images=has_images,
        )
