"""Evaluating a study's designs with the user's function until the study is done."""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from optbench.errors import InputError
from optbench.fingerprint import file_tracking
from optbench.objective.executors import Executor
from optbench.objective.failures import FailureLog
from optbench.objective.functions import EvaluationResult, ObjectiveFunctions
from optbench.objective.journal import Row
from optbench.objective.rng_state import restore_generators, serialize_generators, summarize_generators
from optbench.study.state import get_process_id
from optbench.study.study import Study

# An idle worker waits this long for the algorithm's next proposals before it takes an extra design.
_MIN_IDLE_SECONDS = 0.005
_IDLE_FRACTION = 0.02  # of the mean duration of an evaluation
_POLL_SECONDS = 0.05  # while another process evaluates the last designs of the budget


class StudyDriver:
    """Evaluates the designs of `study`, and gives each worker a new one as soon as it is free.

    Args:
        study: The study.
        executor: Evaluates the designs. Without one, the function is called in this thread.
        on_result: Called inside a transaction after each new row. It returns whether to stop.
    """

    def __init__(self, study: Study, executor: Executor | None, on_result: Callable[[], bool]) -> None:
        self._study = study
        self._definition = study.task.definition
        self._executor = executor
        self._on_result = on_result
        self._owner = get_process_id()
        self._failures = FailureLog(None, self._definition.domain.names)
        self._running: dict[Future[EvaluationResult], Row] = {}
        self._had_rows = bool(study.table or study.table.outside_count)
        self._is_stopped = False
        self._evaluation_count = 0
        self._total_seconds = 0.0
        self._generator_summary: object = None
        self._uses_global_generators = False

    def run(self) -> None:
        """Evaluate until the study is done. After an exception, the evaluations that had finished are recorded."""
        try:
            self._restore_generators()
            self._run_evaluations()
        finally:
            self._record_remaining_results()
        self._handle_failures(self._failures.raise_if_all_failed)

    def _run_evaluations(self) -> None:
        study = self._study
        allows_extra = False
        while True:
            with file_tracking.pause_tracking(), study.open_transaction():
                self._record_finished_results()
                if self._is_stopped or study.has_reached_target() or (study.is_done() and not self._running):
                    return
                rows = self._ask_rows(allows_extra)
            for row in rows:
                self._start_evaluation(row)
            if not self._running:
                time.sleep(_POLL_SECONDS)
            elif self._executor:
                is_idle = len(self._running) < self._definition.workers and not allows_extra
                timeout = max(_MIN_IDLE_SECONDS, _IDLE_FRACTION * self._total_seconds / (self._evaluation_count or 1))
                allows_extra = not wait(self._running, timeout if is_idle else None, FIRST_COMPLETED).done

    def _ask_rows(self, allows_extra: bool) -> list[Row]:
        """Return a row for each idle worker, within the budget that this and other processes have not claimed."""
        study = self._study
        rows: list[Row] = []
        while len(self._running) + len(rows) < self._definition.workers and not study.is_done():
            claimed_count = len(study.table) + sum(design.owner is not None for design in study.pending)
            if claimed_count >= study.task.limit:
                break
            row = study.ask_row(self._owner, allows_extra or not (self._running or rows))
            if row is None:
                self._is_stopped = not any(design.owner for design in study.pending)  # no design is left
                break
            rows.append(row)
        return rows

    def _start_evaluation(self, row: Row) -> None:
        params = self._definition.domain.parse_fields(row)
        if self._executor:
            evaluation_number = len(self._study.table) + len(self._running)
            seed = hash((self._study.metadata["seed"], evaluation_number + 1)) % 2**31
            self._running[self._executor.submit_point(params, seed, lambda result: None)] = row
            return
        assert isinstance(self._definition.source, ObjectiveFunctions)
        future: Future[EvaluationResult] = Future()
        self._running[future] = row
        future.set_result(self._definition.source(params))
        self._save_generators()

    def _record_finished_results(self) -> None:
        """Record the finished evaluations, and then raise the exception of any that has one."""
        finished = [future for future in self._running if future.done()]
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            result = future.result()
            row = self._running.pop(future)
            self._record_result(row, result)
            self._handle_failures(self._failures.record_result, row, result)
            self._is_stopped = self._is_stopped or self._on_result()

    def _record_result(self, row: Row, result: EvaluationResult) -> None:
        self._evaluation_count += 1
        self._total_seconds += result.seconds
        if not result.is_final:  # its process was terminated from outside, which says nothing about the design
            self._study.discard_row(row)
            return
        self._study.tell_row(row, result)
        if result.failure and self._study.journal:
            assignments = dict(zip(self._definition.domain.names, row, strict=True))
            self._study.journal.append_failure(f"At {assignments}:\n{result.failure.rstrip()}")

    def _handle_failures(self, check_failures: Callable[..., None], *args: object) -> None:
        """Call `check_failures`. If all evaluations have failed the cause is external, so a new journal is removed."""
        try:
            check_failures(*args)
        except InputError:
            if self._study.journal and not self._had_rows and self._study.table.best_index is None:
                self._study.journal.remove_files()
            raise

    def _record_remaining_results(self) -> None:
        """Abort the running evaluations, record those that have finished, and release the designs of the others."""
        finished = [future for future in self._running if future.done() and not future.exception()]
        if self._executor:
            self._executor.close()
        if self._running:
            with file_tracking.pause_tracking(), self._study.open_transaction():
                for future in finished:
                    self._record_result(self._running.pop(future), future.result())
                self._study.release_rows(set(self._running.values()))

    def _restore_generators(self) -> None:
        """Continue the global generators from the journal's last row, if the function draws from them."""
        journal = self._study.journal
        if journal and not self._executor:
            if state := journal.load_generators():
                restore_generators(state)
                self._uses_global_generators = True
            self._generator_summary = summarize_generators()

    def _save_generators(self) -> None:
        if self._study.journal:
            self._uses_global_generators = (
                self._uses_global_generators or summarize_generators() != self._generator_summary
            )
            if self._uses_global_generators:
                with file_tracking.pause_tracking():
                    self._study.journal.save_generators(serialize_generators())
