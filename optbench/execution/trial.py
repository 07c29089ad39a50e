"""A trial: one algorithm, one problem and one seed. Its result is a pure function of that description."""

import contextlib
import functools
import json
import math
import time
import zlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from optbench.compiled.arrays import Array
from optbench.compiled.rng import preserve_global_generators
from optbench.config.entries import AlgorithmEntry
from optbench.core.controller import PartialResult, TrialController
from optbench.core.metrics import MetricsLogger
from optbench.core.problem import JournalLocation, Outcome, Problem
from optbench.core.search import run_search
from optbench.core.space import Space
from optbench.errors import InputError
from optbench.execution.callback_guard import guard_callbacks
from optbench.execution.pool import WorkerFailure
from optbench.execution.shared_state import SharedTrialState
from optbench.fingerprint import file_tracking
from optbench.objective.evaluation_cache import read_journal_inputs
from optbench.objective.loading import UserCode, collect_file_digests, format_user_traceback
from optbench.results.storage import TrialRow

Status = Literal["ok", "failed", "timeout"]

_KILL_GRACE_SECONDS = 3.0  # past its timeout, before a trial's process is killed
_UNRECOVERABLE_MESSAGE = (
    "the optimiser's callback discarded TrialOver, so its process was ended, which loses the results on this suite."
    " Make the optimiser return after problem.budget evaluations"
)


@dataclass(frozen=True, slots=True)
class Trial:
    """The description of a trial."""

    key: str
    """A digest of everything that determines the result."""
    entry: AlgorithmEntry
    problem: Problem
    repeat: int
    seed: int
    limit: int
    """The maximum number of evaluations."""
    seconds: float | None
    timeout: float | None
    journal: JournalLocation | None = None

    def get_user_code(self) -> list[UserCode]:
        return self.entry.algorithm.get_user_code() + self.problem.get_user_code()


@dataclass(frozen=True)
class TrialOutput:
    """The result of a trial."""

    status: Status
    evaluations: int = 0
    seconds: float = 0.0
    outcome: Outcome = field(default_factory=Outcome)
    message: str = ""
    read_budget: bool = False
    clock: Array = field(default_factory=lambda: np.empty((0, 2)))
    """Rows of (evaluation, seconds)."""


def serialize_output(finished: TrialOutput) -> TrialRow:
    """Serialize a result for the record. Workers do this, which takes the load off the one writer."""
    outcome = finished.outcome
    return TrialRow(
        status=finished.status,
        evaluations=finished.evaluations,
        best=outcome.best,
        seconds=finished.seconds,
        message=finished.message,
        trace=outcome.trace.astype("<f8").tobytes(),
        found=json.dumps({"solution": outcome.solution} | outcome.details),
        logs=zlib.compress(json.dumps(outcome.logs).encode(), level=1),
        read_budget=finished.read_budget,
        reads=json.dumps(outcome.files_read, sort_keys=True) if outcome.files_read else "",
        clock=finished.clock.astype("<f8").tobytes(),
    )


class _TrialSearch:
    """The `SearchFunction` of a trial. It records an algorithm's exception, so that the outcome so far is kept."""

    def __init__(self, trial: Trial, controller: TrialController, shared_state: SharedTrialState | None) -> None:
        self._trial = trial
        self._controller = controller
        self._shared_state = shared_state
        self.metrics_logger = MetricsLogger()
        self.seconds = 0.0
        self.clock = np.empty((0, 2))
        self.error_message = ""

    def __call__(self, space: Space, x0: Array | None = None) -> None:
        trial = self._trial
        algorithm = trial.entry.algorithm
        runs_user_code = bool(trial.get_user_code())
        start_time = time.monotonic()
        if self._shared_state:
            self._shared_state.start_clock(start_time, (trial.timeout or math.inf) + _KILL_GRACE_SECONDS)
        try:
            with (
                self.metrics_logger.activate(),
                file_tracking.track_reads() if runs_user_code else contextlib.nullcontext(),
                guard_callbacks(self._controller, functools.partial(self._exit_worker, space)),
            ):
                run_search(
                    algorithm,
                    space,
                    self._controller,
                    trial.seed,
                    x0=x0,
                    seconds=trial.seconds,
                    timeout=trial.timeout,
                    # An evaluation of a user's objective may be expensive, so it is allowed to finish.
                    interrupts_at_seconds=not (trial.problem.get_user_code() or algorithm.needs_seconds),
                    seeds_global_generators=runs_user_code or bool(algorithm.libraries),
                )
        except (Exception, SystemExit) as error:
            self.error_message = str(error) if isinstance(error, InputError) else format_user_traceback(error)
        finally:
            self.clock = self._controller.get_clock()
            self.seconds = self._controller.get_elapsed()
            if self._shared_state:
                self._shared_state.start_clock(start_time, math.inf)

    def _exit_worker(self, space: Space, seconds: float) -> None:
        """End the worker, if this is one, and pass `recover_trial` the part of the result that is not shared memory."""
        if not self._shared_state:
            return
        controller = self._controller
        clock = controller.get_clock()
        clock[:, 1] = clock[:, 1].clip(max=seconds)
        with file_tracking.pause_tracking():
            output = self.build_output(Outcome(), seconds, clock)
            if space.get_spec().objectives > 1:  # the front is not in shared memory
                output = replace(output, status="failed", message=_UNRECOVERABLE_MESSAGE)
            self._shared_state.exit_with_result(output)

    def build_output(self, outcome: Outcome, seconds: float, clock: Array) -> TrialOutput:
        """Return the result of the trial, whose problem gave `outcome`."""
        trial, controller = self._trial, self._controller
        if counts := controller.get_counts():
            outcome = replace(outcome, details=outcome.details | counts)
        if self.metrics_logger.curves:
            outcome = replace(outcome, details=outcome.details | {"log": self.metrics_logger.curves})
        if codes := trial.get_user_code():
            outcome = replace(outcome, files_read=outcome.files_read | collect_file_digests(codes))
        if self.error_message:
            outcome = replace(outcome, logs={})  # COCO's logs would show a short trial that ended normally
            return TrialOutput("failed", controller.evaluations, seconds, outcome, self.error_message, clock=clock)
        return TrialOutput(
            status="timeout" if controller.timed_out else "ok",
            evaluations=controller.evaluations,
            seconds=max(seconds, trial.timeout or 0) if controller.timed_out else seconds,
            outcome=outcome,
            message=outcome.warning,
            read_budget=controller.budget_was_read,
            clock=clock,
        )


def run_trial(trial: Trial, shared_state: SharedTrialState | None = None) -> TrialOutput:
    """Run `trial`. With `shared_state`, the parent process can enforce its timeout and recover a partial result."""
    controller = TrialController(trial.limit, trial.problem.dimension, shared_state.memory if shared_state else None)
    problem = trial.problem.with_journal(trial.journal) if trial.journal else trial.problem
    search = _TrialSearch(trial, controller, shared_state)
    try:
        outcome = problem.run_on_space(search, controller, trial.seed)
    except Exception as error:
        message = str(error) if isinstance(error, InputError | OSError) else format_user_traceback(error)
        return TrialOutput("failed", controller.evaluations, search.seconds, message=search.error_message or message)

    if len(search.clock) and controller.evaluations > search.clock[-1, 0]:  # some were running when `seconds` ended
        search.clock, search.seconds = controller.get_clock(), controller.get_elapsed()
    return search.build_output(outcome, search.seconds, search.clock)


def recover_trial(trial: Trial, failure: WorkerFailure) -> TrialOutput:
    """Return what `trial` had reached when its worker died, ended itself, or was killed for hanging."""
    partial_result = PartialResult.from_memory(failure.memory)
    outcome = trial.problem.recover_outcome(partial_result) if len(partial_result.trace) else Outcome()
    outcome = replace(outcome, details=outcome.details | partial_result.counts)
    # Only the trial's journal, if any, lists the files that were read by its objective's processes, or before a hang.
    is_reusable = failure.hung or failure.exit_result
    journal_inputs = read_journal_inputs(trial.journal.path) if trial.journal and is_reusable else {}
    if output := failure.exit_result:
        details, files_read = outcome.details | output.outcome.details, output.outcome.files_read | journal_inputs
        if len(outcome.trace) < len(partial_result.trace):  # only COCO's logs had the errors
            output = replace(output, status="failed", message=_UNRECOVERABLE_MESSAGE)
        return replace(output, outcome=replace(outcome, details=details, files_read=files_read))
    if failure.hung:
        outcome = replace(outcome, files_read=collect_file_digests(trial.get_user_code()) | journal_inputs)
    status: Status = "timeout" if failure.hung else "failed"
    return TrialOutput(status, partial_result.evaluations, failure.seconds, outcome, failure.reason)


def warm_up(trial: Trial) -> None:
    """Compile and import what `trial` needs by running it with no budget, so that its clock counts neither."""
    with preserve_global_generators():  # this may be the user's own process
        run_trial(replace(trial, limit=0, journal=None))
