"""Choosing the next design from a study's rows.

One run of the algorithm, an epoch, is the main source. It is a deterministic function of the rows, so any process can
rebuild it by replaying them: a row that it proposed is its answer, and any other row reaches it through its history's
listeners. Where the rows no longer follow it, a new epoch resumes from all of them. While it waits for pending designs,
extra designs come from the first batch of a short-lived instance of the algorithm.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from optbench.algorithms.random_search import RandomSearch
from optbench.core.algorithm import Algorithm
from optbench.core.history import History
from optbench.digests import hash_json
from optbench.objective.functions import EvaluationResult
from optbench.objective.journal import Row
from optbench.study.proposer import Proposer
from optbench.study.rounding import find_unrounded_row
from optbench.study.state import Epoch, StudyState
from optbench.study.table import EvaluationTable
from optbench.study.task import SearchTask

_UNDEFINED_RESULT = EvaluationResult([math.nan], None, 0.0)
_MAX_SKIPPED_BATCHES = 4  # of rows from elsewhere, before an epoch that is still waiting is replaced
_MAX_EXTRA_BATCH_SIZE = 64
_MAX_EXTRA_ATTEMPTS = 10_000  # evaluations in which a short-lived instance must find an unknown point


class Sampler:
    """Proposes rows for `task` from `table`, which may grow between calls."""

    def __init__(self, task: SearchTask, table: EvaluationTable, seed: int) -> None:
        self._task = task
        self._table = table
        self._seed = seed
        self._state = StudyState()
        self._proposer: Proposer | None = None
        self._epoch: Epoch | None = None
        self._replayed_count = 0
        self._answered_rows: set[Row] = set()
        self._answered_count = 0
        self._skipped_count = 0  # consecutive rows that the epoch did not propose
        self._is_best_external = False
        self._extra_rows: list[Row] = []
        self._extra_row_count = 0  # the table's length when `_extra_rows` were chosen
        self.compilation_seconds = 0.0

    def list_proposals(self, state: StudyState, seconds: float | None) -> list[Row]:
        """Return the epoch's proposals that are not pending, and update `state`. `seconds` is the remaining time."""
        self._state = state
        previous_seconds = self._proposer.get_compilation_seconds() if self._proposer else 0.0
        previous_proposer = self._proposer
        try:
            self._update_epoch(seconds)
        except BaseException:
            self.close()
            raise
        assert self._proposer
        self.compilation_seconds += self._proposer.get_compilation_seconds()
        self.compilation_seconds -= previous_seconds if self._proposer is previous_proposer else 0.0
        pending_rows = self._get_pending_rows()
        return [row for row in self._proposer.requests if row not in pending_rows]

    def list_extra_rows(self, state: StudyState) -> list[Row]:
        """Return rows that are neither evaluated, pending nor proposed, or an empty list if none can be found."""
        self._state = state
        if self._extra_row_count != len(self._table):
            self._extra_rows = []
        excluded_rows = {*self._get_pending_rows(), *state.discarded}
        self._extra_rows = [row for row in self._extra_rows if row not in excluded_rows]
        self._extra_row_count = len(self._table)
        for algorithm in (self._task.algorithm, RandomSearch()):
            self._extra_rows = self._extra_rows or self._propose_batch(algorithm)
        return self._extra_rows

    def close(self) -> None:
        """End the epoch's thread. The next proposal rebuilds it."""
        if self._proposer:
            self._proposer.close_thread()
        self._proposer = self._epoch = None

    def _get_pending_rows(self) -> set[Row]:
        return {design.row for design in self._state.pending}

    def _update_epoch(self, seconds: float | None) -> None:
        """Replay the new rows, and start a new epoch if they do not continue the current one."""
        state = self._state
        if state.epoch is None:  # there is no stored state, but the rows may still be those of a first epoch
            state.epoch = Epoch(number=0, history_count=0, workers=self._task.definition.workers)
            state.answered_count = len(self._table)
        if state.epoch.history_count <= len(self._table):
            if self._epoch != state.epoch:
                self._start_epoch(state.epoch, seconds)
            self._replay_rows()
        if self._epoch != state.epoch or self._needs_restart():
            state.epoch = Epoch(state.epoch.number + 1, len(self._table), self._get_batch_size())
            self._start_epoch(state.epoch, seconds)
        state.answered_count = self._answered_count

    def _get_batch_size(self) -> int:
        return max(self._task.definition.workers, self._state.batch_size)

    def _needs_restart(self) -> bool:
        assert self._proposer
        assert self._epoch
        workers = self._epoch.workers
        new_row_count = len(self._table) - self._epoch.history_count
        has_diverged = self._answered_count < self._state.answered_count
        if has_diverged or self._skipped_count > _MAX_SKIPPED_BATCHES * workers:
            return True
        if self._proposer.is_finished:
            return new_row_count > 0
        if not self._get_pending_rows().isdisjoint(self._proposer.requests):
            return False
        if self._task.definition.workers > workers or not workers / 2 < self._get_batch_size() < 2 * workers:
            return True
        # Without a listener, only a restart tells the algorithm of a better point. A population would lose too much.
        is_sequential = workers == 1 or self._answered_count < new_row_count / 2
        return self._is_best_external and is_sequential and not self._proposer.history.listeners

    def _start_epoch(self, epoch: Epoch, seconds: float | None) -> None:
        self.close()
        self._replayed_count = epoch.history_count
        self._answered_rows = set()
        self._answered_count = 0
        self._skipped_count = 0
        self._is_best_external = False
        task = replace(self._task, limit=max(self._task.limit - epoch.history_count, 1), seconds=seconds)
        seed = self._derive_seed(*epoch) if epoch.number else self._seed
        # The pending designs are left out, since a replay would not know them.
        history = History(self._table.build_evaluations(range(epoch.history_count)), self._table.encode_points([]))
        self._proposer = self._create_proposer(task, seed, history, epoch.workers, self._find_epoch_result)
        self._epoch = epoch

    def _find_epoch_result(self, row: Row) -> EvaluationResult | None:
        """Return a replayed result that the epoch has not received yet. A repeated request is deliberate."""
        if row in self._state.discarded:
            return _UNDEFINED_RESULT
        if self._task.definition.noisy or row in self._answered_rows:
            return None
        if result := self._table.find_result(row, self._replayed_count):
            self._answered_rows.add(row)
        return result

    def _replay_rows(self) -> None:
        """Pass the rows that are new to the epoch to it, in their order."""
        assert self._proposer
        proposer = self._proposer
        table = self._table
        external_indexes: list[int] = []
        self._answer_discarded_requests()
        for index in range(self._replayed_count, len(table)):
            if self._answered_count + len(table) - index < self._state.answered_count:
                return  # it has diverged
            self._replayed_count = index + 1
            row = find_unrounded_row(table.rows[index], proposer.requests, self._task.definition.domain)
            if index == table.best_index:
                self._is_best_external = row is None
            if row is None:
                self._skipped_count += 1
                external_indexes.append(index)
                continue
            self._notify_listeners(external_indexes)
            self._skipped_count = 0
            self._answered_count += 1
            self._answered_rows.add(row)
            proposer.answer_request(row, table.results[index])
        self._notify_listeners(external_indexes)

    def _answer_discarded_requests(self) -> None:
        assert self._proposer
        for row in self._state.discarded:
            if row in self._proposer.requests:
                self._proposer.answer_request(row, _UNDEFINED_RESULT)

    def _notify_listeners(self, indexes: list[int]) -> None:
        """Pass the rows at `indexes` to the epoch's listeners, and clear the list."""
        assert self._proposer
        if indexes and not self._proposer.is_finished:
            for listener in self._proposer.history.listeners:
                listener(self._table.build_evaluations(indexes))
        indexes.clear()

    def _propose_batch(self, algorithm: Algorithm) -> list[Row]:
        """Return the first unknown rows of a new instance of `algorithm`."""
        table = self._table
        pending_rows = [design.row for design in self._state.pending]
        excluded_rows = {*pending_rows, *self._state.discarded, *(self._proposer.requests if self._proposer else ())}
        batch_size = min(max(2, len(pending_rows), self._get_batch_size()), _MAX_EXTRA_BATCH_SIZE)
        remaining_count = max(self._task.limit - len(table), batch_size + len(excluded_rows))
        is_fallback = algorithm is not self._task.algorithm
        limit = _MAX_EXTRA_ATTEMPTS if is_fallback else min(remaining_count, _MAX_EXTRA_ATTEMPTS)
        history = History(table.build_evaluations(range(len(table))), table.encode_points(pending_rows), True)

        def find_result(row: Row) -> EvaluationResult | None:
            may_repeat = is_fallback and self._task.definition.noisy
            result = None if may_repeat else table.find_result(row, len(table))
            return result or (_UNDEFINED_RESULT if row in excluded_rows else None)

        task = replace(self._task, algorithm=algorithm, limit=limit, seconds=None, seed=None)
        seed = self._derive_seed(len(table), len(pending_rows), len(self._state.discarded), "extra")
        proposer = self._create_proposer(task, seed, history, batch_size, find_result)
        rows = list(proposer.requests)[:batch_size]
        self.compilation_seconds += proposer.get_compilation_seconds()
        proposer.close_thread()
        return rows

    def _create_proposer(
        self,
        task: SearchTask,
        seed: int,
        history: History,
        workers: int,
        find_result: Callable[[Row], EvaluationResult | None],
    ) -> Proposer:
        """Start the algorithm from the best row of `history`, whose evaluation is answered from the table."""
        definition = replace(task.definition, workers=workers)
        best_index = self._table.find_best_index(len(history.evaluations.values))
        if best_index is None:
            return Proposer(replace(task, definition=definition), seed, history, find_result)
        definition = replace(definition, x0=history.evaluations.points[best_index].copy())
        x0_results = [self._table.results[best_index]]
        task = replace(task, definition=definition, limit=task.limit + 1)
        return Proposer(task, seed, history, lambda row: x0_results.pop() if x0_results else find_result(row))

    def _derive_seed(self, *parts: object) -> int:
        return int(hash_json(self._seed, *parts)[:12], 16)
