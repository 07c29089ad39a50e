"""What a study stores beside its journal. It is only needed to resume exactly, and to know the pending designs."""

import os
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

type StoredRow = tuple[int | float | str, ...]
type ProcessId = tuple[int, float]
"""A process ID, and the start time that tells the process from a later one with that ID."""


class PendingDesign(NamedTuple):
    """A design that was asked for and has no result yet."""

    row: StoredRow
    ask_time: float
    """In seconds since the epoch."""
    owner: ProcessId | None
    """The process that evaluates it, or None if the evaluation outlives processes."""


class Epoch(NamedTuple):
    """One run of the algorithm, from a start or a restart."""

    number: NonNegativeInt
    history_count: NonNegativeInt
    """The number of rows from which it resumed."""
    workers: PositiveInt
    """The batch size for which it was started."""


class Winner(NamedTuple):
    """The design that has won the race on a noisy problem."""

    row: StoredRow
    row_count: NonNegativeInt
    """The number of rows from which it was selected. Its later rows are fresh."""
    budget: tuple[int, float | None]
    """The evaluations and the seconds for which it was selected."""


class StudyState(BaseModel):
    """The value of the key `search` in a journal's metadata."""

    epoch: Epoch | None = None
    answered_count: NonNegativeInt = 0
    """The number of the epoch's proposals that have received a row. A replay that gives fewer has diverged."""
    matched_count: NonNegativeInt = 0
    """The number of rows that have been compared with the pending designs."""
    batch_size: NonNegativeInt = 0
    """The largest number of pending designs since there were last none."""
    pending: list[PendingDesign] = []
    discarded: list[StoredRow] = []
    winner: Winner | None = None

    @classmethod
    def parse_json(cls, data: Any) -> Self:
        """Return the state in `data`, or an empty one if that is absent or damaged."""
        try:
            return cls.model_validate(data)
        except ValidationError:
            return cls()


def get_process_id() -> ProcessId:
    """Return the identity of this process."""
    import psutil

    return os.getpid(), psutil.Process().create_time()


def is_process_alive(process_id: ProcessId) -> bool:
    import psutil

    try:
        process = psutil.Process(process_id[0])
        return bool(abs(process.create_time() - process_id[1]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
