"""The base classes of the learning problems and their suites."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.problem import Outcome, SearchFunction
from optbench.core.targets import create_log_targets
from optbench.learning.training import TrainingSteps, TrainingTask
from optbench.problems.instance_suite import InstanceProblem, InstanceSuite

TARGETS = create_log_targets(0, -3, 20)


@dataclass(frozen=True, eq=False)
class LearningProblem(InstanceProblem):
    """A problem that provides training data, counts the evaluations of each step, and computes the loss."""

    picture: ClassVar[str]
    """The name of its plot in the report."""

    @abstractmethod
    def get_training_data(self) -> Any:
        """Return the data that the algorithm receives."""

    @abstractmethod
    def compute_loss(self, model: Any) -> float:
        """Return the loss of `model`."""

    @abstractmethod
    def describe_model(self, model: Any) -> dict[str, Any]:
        """Return the details of the final model, for solutions.jsonl and the report's plot."""

    def describe_problem(self) -> dict[str, Any]:
        return super().describe_problem() | {"picture": self.picture}

    def run_on_space(self, search: SearchFunction, controller: TrialController, seed: int) -> Outcome:
        details: dict[str, Any] = {}

        def run_training(steps: TrainingSteps) -> None:
            """Consume `steps` until the budget ends, and record the losses and the details of the best final model."""
            next_loss_at = 0
            last_model = None
            for cost, model in steps:
                if not controller.consume_evaluations(cost):
                    break
                last_model = model
                # Computing the loss can take longer than an epoch, so the interval grows by 10% each time.
                if model is not None and controller.evaluations >= next_loss_at:
                    next_loss_at = controller.evaluations + controller.evaluations // 10
                    controller.counter.update_best(self.compute_loss(model))
                if not controller.counter.is_running():
                    break
            if last_model is not None:
                final_loss = self.compute_loss(last_model)
                controller.counter.update_best(final_loss)
                if final_loss <= details.get("final_loss", final_loss):
                    details.update(final_loss=final_loss, **self.describe_model(last_model))

        def plan_epochs() -> Iterator[int]:
            """Yield epoch counts. With a time limit, a short run measures the speed and later runs use the rest."""
            yield max(1, controller.counter.estimate_remaining() // self.dimension)
            while controller.counter.is_timed() and controller.counter.is_running():
                yield max(1, controller.counter.estimate_remaining() // self.dimension)

        controller.set_milestones(self.reference.get_milestones(TARGETS))
        search(TrainingTask(self.get_training_data(), plan_epochs, run_training))
        trace = controller.get_trace()
        return Outcome(controller.best, None, trace, details=details) if len(trace) else Outcome()


class LearningSuite(InstanceSuite):
    """A suite of learning problems, with logarithmically spaced targets for the loss."""

    libraries = ("scikit-learn",)

    def get_targets(self) -> Array:
        return TARGETS
