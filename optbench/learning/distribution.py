"""Tasks of learning a distribution over binary vectors. The loss is in nats, and the error is the loss per bit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.core.reference import Reference
from optbench.learning.data import DatasetEntry, load_dataset
from optbench.learning.task import LearningProblem, LearningSuite
from optbench.problems.instance_suite import create_instances_validator

_MAX_FILTERS = 100


@dataclass(frozen=True, eq=False)
class DistributionTask(LearningProblem):
    """One set of binary vectors."""

    picture = "filters"
    rows: Array
    test_rows: Array | None
    """The loss is minus their pseudo-log-likelihood or, if None, the exact KL divergence on `rows`."""

    def get_training_data(self) -> tuple[Array]:
        return (self.rows,)

    def compute_loss(self, model: Any) -> float:
        return model.divergence(self.rows) if self.test_rows is None else -model.score(self.test_rows)

    def describe_model(self, model: Any) -> dict[str, Any]:
        """Return the weights from the visible units to each hidden unit."""
        filters = model.weights_[len(model.weights_) - model.hidden :, : self.rows.shape[1]]
        return {"filters": filters[:_MAX_FILTERS].round(2).tolist()}


class DistributionEntry(DatasetEntry):
    """One item of `instances`."""

    data: Literal["parity", "bars", "digits"]


class Distribution(LearningSuite):
    """Binary vectors whose distribution is to be learnt."""

    kinds = ("samples",)

    instances: Annotated[tuple[DistributionEntry, ...], create_instances_validator("data")] = Field(
        description="parity, bars, digits, or a mapping such as {data: digits, split: 1}"
    )

    def load_instance(self, entry: DistributionEntry, directory: Path) -> DistributionTask:
        data = load_dataset(entry.data, entry.split)
        rows = (data.rows >= 0.5).astype(float)
        test_rows = (data.test_rows >= 0.5).astype(float)
        per_bit = Reference(scaling="spread", spread=rows.shape[1])
        return DistributionTask(
            name=entry.title(),
            number=0,
            dimension=len(rows),
            instance=1,
            digest=entry.title(),
            reference=per_bit,
            optimum=None,
            rows=rows,
            test_rows=None if np.array_equal(rows, test_rows) else test_rows,
        )
