"""The models of `optbench.neural`, as algorithms of an experiment. The budget determines the number of epochs."""

import pkgutil
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.core.settings import NonNegative, PopulationSize, Positive
from optbench.core.space import Kind
from optbench.learning.training import TrainingSteps, TrainingTask

UnitCount = Annotated[int, Field(ge=1, le=10_000)]
_LEARNING_RATE_DESCRIPTION = "constant for half of the budget, then decreasing linearly to 0"


class LearningAlgorithm(Algorithm):
    """Base class whose fields are a model's parameters. The model is imported lazily, as scikit-learn loads slowly."""

    source = "Lecture notes."
    libraries = ("scipy", "scikit-learn")
    modules = ("optbench.neural",)
    model: ClassVar[str]
    """The name of the class in `optbench.neural`."""

    def create_model(self, rng: Rng, **parameters: Any) -> Any:
        """Create the model from this algorithm's fields and `parameters`, with a seed from `rng`."""
        model_class = pkgutil.resolve_name(f"optbench.neural:{self.model}")
        return model_class(**dict(self), **parameters, random_state=int(rng.integers(2**31)))

    def run(self, space: TrainingTask, rng: Rng) -> None:
        for epochs in space.plan_epochs():
            space.run_training(self.iterate_steps(space.training_data, epochs, rng))

    def iterate_steps(self, training_data: Any, epochs: int, rng: Rng) -> TrainingSteps:
        """Train a new model for `epochs`, one step at a time."""
        row_count = len(training_data[0])
        models = self.create_model(rng, epochs=epochs).training(*training_data)
        return ((row_count, model) for model in models)

    def depends_on_budget(self) -> bool:
        return "learning_rate" in type(self).model_fields


class Perceptron(LearningAlgorithm):
    """One layer of step or sigmoid neurons, with the perceptron's learning rule."""

    kinds: ClassVar[tuple[Kind, ...]] = ("examples",)
    model = "Perceptron"

    temperature: NonNegative = Field(0.0, description="T of the sigmoid; 0 gives the step function")
    learning_rate: Positive = Field(0.1, description=_LEARNING_RATE_DESCRIPTION)


class ThreeLayer(LearningAlgorithm):
    """A network with one hidden layer, trained by back-propagation."""

    kinds = ("examples",)
    model = "ThreeLayerNetwork"

    hidden: UnitCount = Field(100, description="number of hidden neurons")
    temperature: Positive = Field(1.0, description="T of the sigmoid")
    learning_rate: Positive = Field(0.3, description=_LEARNING_RATE_DESCRIPTION)


class BoltzmannLearning(LearningAlgorithm):
    """A Boltzmann machine that learns a distribution from P+ - P-."""

    kinds = ("samples",)
    model = "BoltzmannMachine"

    hidden: Annotated[int, Field(ge=0, le=10)] = Field(4, description="number of hidden units")
    chains: PopulationSize | None = Field(
        None, description="Gibbs chains that estimate P-; by default P- is exact up to 16 units"
    )
    learning_rate: Positive = Field(1.0, description=_LEARNING_RATE_DESCRIPTION)


class Rbm(LearningAlgorithm):
    """A restricted Boltzmann machine, trained by contrastive divergence."""

    kinds: ClassVar[tuple[Kind, ...]] = ("samples",)
    model = "RBM"

    hidden: UnitCount = Field(100, description="number of hidden units")
    batch: PopulationSize = Field(64, description="rows in a gradient step")
    learning_rate: Positive = Field(0.1, description=_LEARNING_RATE_DESCRIPTION)


class StackedRbm(LearningAlgorithm):
    """RBMs trained layer by layer, then a sigmoid output layer. The budget is divided equally among the layers."""

    kinds = ("examples",)
    model = "StackedRBM"

    hidden: tuple[UnitCount, ...] = Field((100, 100), min_length=1, max_length=16, description="units in each layer")
    batch: PopulationSize = Field(64, description="rows in a gradient step")
    learning_rate: Positive = Field(0.1, description=_LEARNING_RATE_DESCRIPTION)

    def iterate_steps(self, training_data: Any, epochs: int, rng: Rng) -> TrainingSteps:
        from sklearn.pipeline import make_pipeline

        rows, labels = training_data
        epochs_per_layer = max(1, epochs // (len(self.hidden) + 1))
        stack = self.create_model(rng, epochs=epochs_per_layer)
        classifier_epochs = max(1, epochs - epochs_per_layer * len(self.hidden))
        classifier = Perceptron(temperature=1, learning_rate=0.2).create_model(rng, epochs=classifier_epochs)
        yield from ((len(rows), None) for _ in stack.training(rows))
        yield from (
            (len(rows), make_pipeline(stack, classifier)) for _ in classifier.training(stack.transform(rows), labels)
        )


class AssociativeMemory(LearningAlgorithm):
    """A Hopfield network that stores patterns by Hebb's rule."""

    kinds = ("memories",)
    model = "AssociativeMemory"

    def iterate_steps(self, training_data: Any, epochs: int, rng: Rng) -> TrainingSteps:
        patterns, cues = training_data
        recalled: list[Any] = []
        for updates, state in self.create_model(rng).fit(patterns).iterate_recalls(cues):
            yield updates, [*recalled, state]
            recalled.append(state)


class MonteCarlo(LearningAlgorithm):
    """Sample a magnet's equilibrium, one spin at a time."""

    kinds = ("magnet",)
    model = "Magnet"

    rule: Literal["metropolis", "heat-bath"] = Field(
        "metropolis", description="acceptance rule: that of simulated annealing, or of the Boltzmann machine"
    )

    def iterate_steps(self, training_data: Any, epochs: int, rng: Rng) -> TrainingSteps:
        side, temperatures = training_data
        sweeps = self.create_model(rng, side=side, temperatures=temperatures).iterate_sweeps(epochs)
        return ((side**2 * len(temperatures), magnet) for magnet in sweeps)
