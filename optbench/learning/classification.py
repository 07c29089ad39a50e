"""Classification tasks. The loss is the fraction of test rows that the model misclassifies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.reference import Reference
from optbench.learning.data import Dataset, DatasetEntry, load_dataset
from optbench.learning.task import LearningProblem, LearningSuite
from optbench.problems.instance_suite import create_instances_validator

_PIXELS = 100  # along each axis of the decision boundary plot


@dataclass(frozen=True, eq=False)
class ClassificationTask(LearningProblem):
    """One labelled data set."""

    picture = "boundary"
    data: Dataset

    def get_training_data(self) -> tuple[Array, Array]:
        return self.data.rows, self.data.labels

    def compute_loss(self, model: Any) -> float:
        return float(np.mean(model.predict(self.data.test_rows) != self.data.test_labels))

    def describe_problem(self) -> dict[str, Any]:
        centre, axes, extent = self._compute_projection()
        points = np.c_[(self.data.test_rows - centre) @ axes.T, self.data.test_labels]
        return super().describe_problem() | {"points": points.round(3).tolist(), "extent": extent.T.ravel().tolist()}

    def describe_model(self, model: Any) -> dict[str, Any]:
        """Return the predicted class at each pixel of the projection plane, as a string of digits for each row."""
        centre, axes, extent = self._compute_projection()
        pixels = np.stack(np.meshgrid(*np.linspace(extent[0], extent[1], _PIXELS).T), axis=-1).reshape(-1, 2)
        classes = model.predict(centre + pixels @ axes).reshape(_PIXELS, -1)
        return {"map": ["".join(map(str, row)) for row in classes]}

    def _compute_projection(self) -> tuple[Array, Array, Array]:
        """Return the centre, axes and corners of the plot's plane: the two inputs, or two principal components."""
        rows = self.data.rows
        if rows.shape[1] > 2:
            centre = rows.mean(axis=0)
            axes = np.linalg.svd(rows - centre, full_matrices=False)[2][:2]
        else:
            centre = np.zeros(2)
            axes = np.eye(2)
        projected = (rows - centre) @ axes.T
        return centre, axes, np.array([projected.min(axis=0) - 0.25, projected.max(axis=0) + 0.25])


class ClassificationEntry(DatasetEntry):
    """One item of `instances`."""

    data: Literal["and", "or", "xor", "iris", "wine", "breast-cancer", "digits"]


class Classification(LearningSuite):
    """Logic gates and scikit-learn's small data sets, scored on a test set."""

    kinds = ("examples",)

    instances: Annotated[tuple[ClassificationEntry, ...], create_instances_validator("data")] = Field(
        description="and, or, xor, iris, wine, breast-cancer, digits, or a mapping such as {data: iris, split: 1}"
    )

    def load_instance(self, entry: ClassificationEntry, directory: Path) -> ClassificationTask:
        data = load_dataset(entry.data, entry.split)
        return ClassificationTask(
            name=entry.title(),
            number=0,
            dimension=len(data.rows),
            instance=1,
            digest=entry.title(),
            reference=Reference(),
            optimum=None,
            data=data,
        )
