"""A study: the evaluations and pending designs of a search, in memory or in a journal that processes may share."""

import contextlib
import math
import secrets
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.objective.race import Race, count_fresh_evaluations, count_reserved_evaluations
from optbench.study.rounding import find_unrounded_row
from optbench.study.sampler import Sampler
from optbench.study.state import PendingDesign, ProcessId, StudyState, Winner, is_process_alive
from optbench.study.table import EvaluationTable
from optbench.study.task import SearchSnapshot, SearchTask

_MIN_SECONDS = 1e-3


class Study:
    """The data of the search `task`. Its other methods and attributes are valid inside `open_transaction`.

    Attributes:
        journal: The journal, if there is one.
        metadata: The journal's metadata. Changes are written at the end of a transaction.
        table: The evaluations inside the domain.
    """

    def __init__(self, task: SearchTask, journal_path: Path | None) -> None:
        self.task = task
        self.journal = task.definition.create_journal(journal_path.absolute()) if journal_path else None
        self.metadata: dict[str, Any] = {}
        self.table = EvaluationTable(task.definition)
        self._domain = task.definition.domain
        self._point_count = math.inf if task.definition.noisy else self._domain.count_points()
        self._state = StudyState()
        self._stored_metadata: dict[str, Any] = {}
        self._sampler: Sampler | None = None
        self._race: Race | None = None
        self._race_row_count = 0  # the rows that `_race` has received
        self._is_exhausted = False
        self._lock = threading.RLock()
        self._is_in_transaction = False
        self._start_time = time.monotonic()
        with self.open_transaction(is_read_only=True):
            self._start_time -= sum(result.seconds for result in self.table.results) / task.definition.workers

    @contextlib.contextmanager
    def open_transaction(self, is_read_only: bool = False) -> Iterator[None]:
        """Lock the study and read what others have changed. Afterwards, store the metadata unless `is_read_only`."""
        with self._lock:
            if self._is_in_transaction or not self.journal:
                yield
                return
            with self.journal.lock():
                self._read_journal()
                self._is_in_transaction = True
                try:
                    yield
                finally:
                    self._is_in_transaction = False
                if not is_read_only:
                    self._write_metadata()

    @property
    def pending(self) -> list[PendingDesign]:
        return self._state.pending

    def get_seed(self) -> int:
        """Return the seed that the user gave, or else that of the journal, or else a new one."""
        seed = self.metadata.get("seed") if self.task.seed is None else self.task.seed
        self.metadata["seed"] = seed if isinstance(seed, int) and seed >= 0 else secrets.randbits(48)
        return int(self.metadata["seed"])

    def get_elapsed(self) -> float:
        """Return the seconds so far, with those of the journal's previous evaluations and without compilation."""
        return time.monotonic() - self._start_time - (self._sampler.compilation_seconds if self._sampler else 0.0)

    def has_reached_target(self) -> bool:
        return self.table.best_value <= self.task.stop_value and not self.task.definition.noisy

    def is_done(self) -> bool:
        """Return whether the budget is consumed, the target is reached, or no design is left."""
        is_out_of_time = bool(self.table) and self.get_elapsed() >= (self.task.seconds or math.inf)
        is_exhausted = self._is_exhausted or self.table.count_distinct_rows() >= self._point_count
        return len(self.table) >= self.task.limit or self.has_reached_target() or is_out_of_time or is_exhausted

    def list_proposals(self, min_count: int) -> list[Row]:
        """Return the algorithm's proposals that nobody has asked for, with extra designs if they are too few."""
        seed = self.get_seed()
        task = self.task
        if task.definition.noisy:
            if rows := self._list_race_rows(max(min_count, 1)):
                return rows
            task = replace(task, limit=self._update_race().get_search_limit())
        self._sampler = self._sampler or Sampler(task, self.table, seed)
        seconds = self.task.seconds and max(self.task.seconds - self.get_elapsed(), _MIN_SECONDS)
        rows = self._sampler.list_proposals(self._state, seconds)
        if len(rows) < min_count:
            rows += self._sampler.list_extra_rows(self._state)[: min_count - len(rows)]
        return rows

    def ask_row(self, owner: ProcessId | None = None, allows_extra: bool = True) -> Row | None:
        """Return a new row and make it pending, or return None if there is none.

        Args:
            owner: The process that will evaluate it. The design is no longer pending once that has ended.
            allows_extra: Whether to return an extra design if all of the algorithm's proposals are pending.
        """
        row = next(iter(self.list_proposals(min_count=int(allows_extra))), None)
        self._is_exhausted = row is None and allows_extra and not self.pending
        if row is not None:
            self._state.batch_size = max(self._state.batch_size, len(self.pending) + 1) if self.pending else 1
            self.pending.append(PendingDesign(row, time.time(), owner))
        return row

    def tell_row(self, row: Row, result: EvaluationResult) -> None:
        """Record `result`. The pending design that `row` equals or rounds from is no longer pending."""
        self.table.check_constraint_count(result)
        if self.journal:
            self.journal.append(row, result)
        self.table.add_row(row, result)
        self._match_pending_designs()

    def find_pending_design(self, row: Row) -> PendingDesign | None:
        """Return the pending design that `row` equals or rounds from, if there is one."""
        designs = {design.row: design for design in self.pending}
        pending_row = find_unrounded_row(row, designs, self._domain)
        return None if pending_row is None else designs[pending_row]

    def discard_row(self, row: Row) -> None:
        """Record that `row` will not be evaluated. It is not proposed again."""
        self._state.pending = [design for design in self.pending if design.row != row]
        self._state.discarded.append(row)

    def count_discarded(self) -> int:
        return len(self._state.discarded)

    def release_rows(self, rows: set[Row]) -> None:
        """Make `rows` no longer pending, so that they can be asked for again."""
        self._state.pending = [design for design in self.pending if design.row not in rows]

    def build_snapshot(self) -> SearchSnapshot:
        table = self.table
        best_point = (self._domain.lower + self._domain.upper) / 2
        constraint_values = None
        if table.best_index is not None:
            best_point = table.encode_points([table.rows[table.best_index]])[0]
            constraint_values = table.results[table.best_index].constraint_values
        return SearchSnapshot(
            evaluations=len(table),
            seconds=self.get_elapsed(),
            trace=np.array(table.trace, float).reshape(-1, 2),
            best_point=best_point,
            best_constraint_values=constraint_values or [],
            failure_count=table.failure_count,
            outside_count=table.outside_count,
            estimate=self._update_race().compute_estimate() if self.task.definition.noisy else None,
        )

    def close(self) -> None:
        """End the algorithm's thread and close the journal. Nothing is written."""
        if self._sampler:
            self._sampler.close()
        if self.journal:
            self.journal.close()

    def _list_race_rows(self, count: int) -> list[Row]:
        """Return the next `count` rows of the race, or none if it has not started."""
        race = self._update_race()
        pending_rows = [design.row for design in self.pending]
        evaluations = len(self.table) + len(pending_rows)
        limit = race.estimate_limit(len(self.table), self.get_elapsed() / (self.task.seconds or math.inf))
        if evaluations < limit - count_reserved_evaluations(limit) and race.winner is None:
            return []
        rows: list[Row] = []
        for offset in range(count):
            if (
                row := race.choose_row(evaluations + offset, limit, pending_rows + rows, self._state.discarded)
            ) is not None:
                rows.append(row)
        if race.winner is not None and not self._state.winner:
            self._state.winner = Winner(race.winner, len(self.table), (self.task.limit, self.task.seconds))
        return rows

    def _update_race(self) -> Race:
        """Pass the new rows to the race, and return it. Without a stored winner, the rows may still show one."""
        limit = self.task.limit
        budget = limit, self.task.seconds
        state = self._state
        if (winner := state.winner) and (
            winner.budget != budget or winner.row in state.discarded or winner.row_count > len(self.table)
        ):
            state.winner = self._race = None
        if not self._race or self._race.winner != (state.winner and state.winner.row):
            self._race = Race(self.task.definition, limit)
            self._race_row_count = 0
        race = self._race
        for index in range(self._race_row_count, len(self.table)):
            row = self.table.rows[index]
            is_first_fresh_row = not state.winner and index == limit - count_fresh_evaluations(limit)
            if is_first_fresh_row and row == race.select_winner(limit, state.discarded):
                state.winner = Winner(row, index, budget)
            if state.winner and index >= state.winner.row_count:
                race.winner = state.winner.row
                row = find_unrounded_row(row, [race.winner], self._domain) or row
            race.add_result(row, self.table.results[index])
        self._race_row_count = len(self.table)
        race.winner = state.winner.row if state.winner else None
        return race

    def _read_journal(self) -> None:
        assert self.journal
        is_reset, rows, results = self.journal.read_new_rows()
        if is_reset:
            if self._sampler:
                self._sampler.close()
            self._sampler = self._race = None
            self._is_exhausted = False
            self.table = EvaluationTable(self.task.definition)
        self.table.add_rows(rows, results)
        if (metadata := self.journal.read_metadata()) != self._stored_metadata:
            self._stored_metadata = metadata
            self.metadata = dict(metadata)
            self._state = StudyState.parse_json(metadata.get("search"))
            self._state.pending = list(filter(self._is_inside_domain, self.pending))
        self._state.pending = [design for design in self.pending if not design.owner or is_process_alive(design.owner)]
        self._match_pending_designs()

    def _is_inside_domain(self, design: PendingDesign) -> bool:
        return len(design.row) == len(self._domain.names) and bool(self._domain.encode_rows([design.row])[1][0])

    def _match_pending_designs(self) -> None:
        """Remove the pending designs that the new rows answer, including rows that a person has added to the file."""
        for index in range(self._state.matched_count, len(self.table)):
            if not self.pending:
                break
            if design := self.find_pending_design(self.table.rows[index]):
                self.pending.remove(design)
        self._state.matched_count = len(self.table)

    def _write_metadata(self) -> None:
        assert self.journal
        self.metadata["search"] = self._state.model_dump(mode="json")
        if self.metadata != self._stored_metadata:
            self.journal.open()  # the metadata of a journal that does not exist is ignored
            self.journal.write_metadata(self.metadata)
            self._stored_metadata = dict(self.metadata)
