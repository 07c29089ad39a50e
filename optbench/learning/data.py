"""The data sets: truth tables, small sets of binary patterns, and those that scikit-learn includes."""

import functools
import itertools
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from optbench.compiled.arrays import Array
from optbench.problems.instance_suite import NamedInstance

_GATES = {"and": [0, 0, 0, 1], "or": [0, 1, 1, 1], "xor": [0, 1, 1, 0]}
_MAX_PIXEL_VALUE = 16  # in the digits


class DatasetEntry(NamedInstance):
    """An item of `instances` that names a data set and a train-test split."""

    split: Annotated[int, Field(ge=0, lt=2**32)] = Field(
        0, description="seed of the split into 75% training and 25% test rows"
    )
    data: str

    def title(self) -> str:
        return f"{self.data}-{self.split}" if self.split else self.data


class Dataset(NamedTuple):
    """A training set and a test set."""

    rows: Array
    labels: Array
    test_rows: Array
    test_labels: Array


@functools.cache
def load_dataset(name: str, split: int) -> Dataset:
    """Load the data set `name`, scaled to [0, 1]. A table that lists every case is its own test set."""
    if name in _GATES:
        return _create_unsplit_dataset(_enumerate_bits(2), np.array(_GATES[name]))
    if name == "parity":
        even_rows = _enumerate_bits(4)[_enumerate_bits(4).sum(axis=1) % 2 == 0]
        return _create_unsplit_dataset(even_rows, np.zeros(len(even_rows)))
    if name == "bars":  # 3 x 3 images of vertical or horizontal bars
        bars = np.unique(np.r_[np.tile(_enumerate_bits(3), 3), np.repeat(_enumerate_bits(3), 3, axis=1)], axis=0)
        return _create_unsplit_dataset(bars, np.zeros(len(bars)))

    from sklearn import datasets, model_selection

    x, y = getattr(datasets, f"load_{name.replace('-', '_')}")(return_X_y=True)
    rows, held_rows, labels, held_labels = model_selection.train_test_split(x, y, stratify=y, random_state=split)
    low, span = (0, _MAX_PIXEL_VALUE) if name == "digits" else (rows.min(axis=0), np.ptp(rows, axis=0))
    return Dataset((rows - low) / span, labels, (held_rows - low) / span, held_labels)


def _enumerate_bits(count: int) -> Array:
    """Return all binary vectors of length `count`, in lexicographic order."""
    return np.array(list(itertools.product([0.0, 1.0], repeat=count)))


def _create_unsplit_dataset(rows: Array, labels: Array) -> Dataset:
    return Dataset(rows, labels, rows, labels)
