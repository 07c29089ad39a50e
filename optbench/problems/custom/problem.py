"""A trial on a user's own problem, with one objective or several."""

import contextlib
import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optbench.compiled.arrays import Array
from optbench.core.controller import PartialResult, TrialController
from optbench.core.counter import find_next_round_budget
from optbench.core.numbers import REAL
from optbench.core.problem import JournalLocation, Outcome, SearchFunction
from optbench.core.reference import decode_violation
from optbench.core.space import Kind, ProblemSpec
from optbench.core.targets import LEVEL_TARGETS, create_log_targets
from optbench.digests import Fingerprint
from optbench.fingerprint import file_tracking
from optbench.fingerprint.dependencies import select_content_files
from optbench.objective.definition import ProblemDefinition
from optbench.objective.evaluator import Evaluator
from optbench.objective.executors import create_executor, evaluate_points
from optbench.objective.loading import UserCode, collect_file_digests
from optbench.objective.race import Estimate
from optbench.objective.shared_results import TrialTerms
from optbench.objective.trial_cache import open_trial_cache
from optbench.problems.instance_suite import InstanceProblem, digest_of
from optbench.spaces.pareto.front import Front, compute_hypervolume
from optbench.spaces.pareto.space import create_pareto_box


def select_targets(best_known: float | None) -> Array:
    """Return absolute errors if there is a `best_known` value, and otherwise quantiles."""
    return LEVEL_TARGETS if best_known is None else create_log_targets(2, -8)


@dataclass(frozen=True, eq=False)
class CustomProblem(InstanceProblem):
    """A user's problem with one objective."""

    codes: list[UserCode]
    """The objective's, and then the constraints'."""
    definition: ProblemDefinition
    settings_digest: str
    """A digest of the settings that determine its values."""
    values_digest: str
    """The same without `evaluation_timeout`, which does not affect a value that was computed in time."""
    journal: JournalLocation | None

    def get_fingerprint(self) -> Fingerprint:
        """Return the fingerprint. The `content` digest ignores comments in the user's code, and `as_typed` does not."""
        definition = self.definition
        reference_point = getattr(self, "reference_point", "")
        search_settings = (
            f"{self.reference.value} {self.reference.origin} {reference_point}"
            f" {definition.x0} {'raced' if definition.noisy else False} {definition.workers}"
        )
        settings = Fingerprint.from_problem(self.name, digest_of(f"{self.settings_digest} {search_settings}"))
        code_digests = " ".join(code.content_digest for code in self.codes)
        return Fingerprint(
            (settings | self._get_code_fingerprint()).components,
            record_digests={
                "content": digest_of(f"{self.settings_digest} {code_digests} {reference_point}"),
                "as_typed": self._hash_verbatim_content(),
            },
            compute_baseline_digests=self._compute_baseline_digests,
        )

    def _get_code_fingerprint(self) -> Fingerprint:
        return functools.reduce(operator.or_, (code.fingerprint for code in self.codes))

    def _hash_verbatim_content(self) -> str:
        """Return a digest of the settings, the exact source and the files that the code has read."""
        file_digests = sorted(select_content_files(collect_file_digests(self.codes)).values())
        return digest_of(f"{self.digest} {file_digests}") if file_digests else self.digest

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | self.definition.domain.describe_variables() | {"picture": "variables"}

    def get_user_code(self) -> list[UserCode]:
        return self.codes

    def with_journal(self, location: JournalLocation) -> Self:
        return replace(self, journal=location)

    def get_spec(self, kind: Kind) -> ProblemSpec:
        return self.definition.get_spec(kind)

    def _compute_baseline_digests(self) -> dict[str, str]:
        """Return digests of the content and of a few values, since its file may change for unrelated reasons."""
        domain = self.definition.domain
        digests = {}
        with contextlib.suppress(Exception, SystemExit), file_tracking.track_reads():  # the trials report any error
            solutions = map(domain.decode_params, domain.get_probe_points())
            results = evaluate_points(self.definition, solutions)
            values = [
                f"{value:.6g}" for result in results for value in (*result.values, *(result.constraint_values or ()))
            ]
            digests["values"] = " ".join(
                [digest_of(f"bounds{domain.format_digest_text()}", domain.lower, domain.upper), *values]
            )
        return {"content": self._hash_verbatim_content()} | digests

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        controller.set_milestones(self.reference.get_milestones(select_targets(self.reference.value)))
        if self.optimum is not None and not self.definition.noisy:
            controller.set_stop_value(self.optimum)
        with self._open_evaluator(controller, seed) as (evaluator, files_read):
            space = evaluator.create_space()
            search(space := space._replace(best=controller.share_solution(space.best)), self.definition.x0)
            evaluator.count_started_evaluations(space)
            evaluator.run_race()
        if evaluator.race:
            outcome = self._build_noisy_outcome(evaluator.race.compute_estimate(), controller.evaluations)
        else:
            outcome = self._build_outcome(space.best, controller.get_trace())
            if len(outcome.trace) and (constraint_values := evaluator.get_best_constraint_values()):
                outcome.details["constraints"] = constraint_values
        return replace(
            outcome, files_read=files_read, warning=evaluator.failures.format_summary(controller.evaluations)
        )

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        if self.definition.noisy:  # it has no fresh values
            return Outcome()
        like = Evaluator(self.definition, TrialController(0)).create_space().best
        return self._build_outcome(partial_result.get_solution(like), partial_result.trace)

    def _build_noisy_outcome(self, estimate: Estimate | None, evaluations: int) -> Outcome:
        """Return an outcome whose trace is the mean of the fresh values alone, or an empty one if there are none."""
        if not estimate or not estimate.sample_count:
            return Outcome()
        x = self.definition.domain.encode_rows([estimate.row])[0][0]
        outcome = self._build_outcome(x, np.array([[evaluations, estimate.value]]))
        if estimate.constraint_values:
            outcome.details["constraints"] = estimate.constraint_values
        if estimate.sample_count > 1:
            outcome.details["stderr"] = estimate.standard_error
            if self.reference.value is not None and self.reference.origin != "target":
                # An error below the standard error cannot be shown.
                outcome.trace[0, 1] = max(estimate.value, self.reference.value + estimate.standard_error)
        return outcome

    def _build_outcome(self, x: Array, trace: Array) -> Outcome:
        """Return the outcome. If no point was feasible, it has no best value and the least violating solution."""
        if not len(trace):
            return Outcome()
        value = float(trace[-1, 1])
        solution = self.definition.domain.decode_solution(x)
        if not self.reference.is_feasible(value):
            return Outcome(None, solution, trace, details={"feasible": False, "violation": decode_violation(value)})
        details = {"feasible": True} if self.reference.constrained else {}
        return Outcome(self.reference.to_user_sign(value), solution, trace, details=details)

    @contextlib.contextmanager
    def _open_evaluator(
        self, controller: TrialController, seed: int
    ) -> Iterator[tuple[Evaluator, file_tracking.FileDigests]]:
        """Yield the evaluator, and the files that its workers read or that its journal depends on."""
        files_read: file_tracking.FileDigests = {}
        executor = create_executor(self.definition, self.codes, files_read)
        cache = None
        if self.journal:
            fingerprint = self._get_code_fingerprint()
            terms = TrialTerms(
                journal_key=fingerprint.compute_journal_key(self.settings_digest, seed, self.journal.edition),
                values_key=fingerprint.compute_journal_key(self.values_digest, 0, self.journal.edition),
                seed=seed,
                config_directory=self.codes[0].config_directory,
            )
            limit = int(controller.counter.get_remaining())
            cache = open_trial_cache(
                self.journal, self.definition, self.codes, terms, files_read, limit=limit, always_writes=bool(executor)
            )
        # Without rounding, a repeat is the optimiser's own waste, which a comparison must show.
        counts_repeats = self.definition.domain.kind == "box" and bool(
            (self.definition.domain.variable_types == REAL).all()
        )
        with Evaluator(self.definition, controller, cache, executor, seed, counts_repeats) as evaluator:
            yield evaluator, files_read


@dataclass(frozen=True, eq=False)
class ParetoProblem(CustomProblem):
    """The value is minus the hypervolume, computed at round budgets and whenever the evaluations grow by 1%."""

    reference_point: tuple[float, ...]

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | {"picture": "front"}

    def _compute_baseline_digests(self) -> dict[str, str]:
        return {key: f"{digest} {self.reference_point}" for key, digest in super()._compute_baseline_digests().items()}

    def recover_outcome(self, partial_result: PartialResult) -> Outcome:
        return Outcome()

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        front = Front(len(self.reference_point), self.dimension)
        trace = [(0, 0.0)]

        def record_hypervolume() -> int:
            evaluations = controller.evaluations
            volume = compute_hypervolume(front.compact_values(), self.reference_point)
            if -volume < trace[-1][1]:
                trace.append((evaluations, -volume))
            if self.optimum is not None and -volume <= self.optimum:
                controller.stop_search()
            return min(evaluations + 1 + evaluations // 100, find_next_round_budget(evaluations + 1, self.dimension, 2))

        controller.set_callback(record_hypervolume)
        with self._open_evaluator(controller, seed) as (evaluator, files_read):
            space = create_pareto_box(controller.counter, evaluator.variables, evaluator.objective, front)
            search(space, self.definition.x0)
            evaluator.count_started_evaluations(space)
        record_hypervolume()
        points, values = front.get_solution()
        solutions = [self.definition.domain.decode_solution(np.array(point)) for point in points]
        details: dict[str, Any] = {"values": values} | (
            {"feasible": bool(points)} if self.reference.constrained else {}
        )
        volume = 0 - trace[-1][1] if details.get("feasible", True) else None
        warning = evaluator.failures.format_summary(controller.evaluations)
        return Outcome(volume, solutions, np.array(trace)[1:], details=details, files_read=files_read, warning=warning)
