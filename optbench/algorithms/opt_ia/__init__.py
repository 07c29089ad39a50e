"""Opt-IA and its variants Sobol, ResetAge, Search and Surrogate.

Source: Y. Sakanaka, "Improving the artificial immune algorithm Opt-IA with a surrogate assistant model",
after Cutello et al. (2005) and Corus, Oliveto and Yazdani (2017). Constants that the paper leaves open are those of
its author's program. Departures from the paper:

- Search works in any dimension (`grid.py`).
- Surrogate follows the author's program: its acceptance rule is the reverse of the printed one, gamma decays, and the
  process is refitted in the first generations and then at long intervals, not in every generation.
- Surrogate predicts that a clone which mutation did not change has its parent's value.
"""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from optbench.algorithms.opt_ia.evaluators import (
    Cells,
    DirectEvaluator,
    FitnessEvaluator,
    ParetoRankEvaluator,
    SurrogateEvaluator,
)
from optbench.algorithms.opt_ia.grid import create_grid
from optbench.algorithms.opt_ia.loop import OptIaParameters, run_generations
from optbench.algorithms.opt_ia.surrogate import SurrogateParameters, SurrogateTrainer
from optbench.compiled.arrays import Rng
from optbench.core.algorithm import Algorithm
from optbench.core.metrics import register_metrics
from optbench.core.settings import Count, NonNegative, PopulationSize, Positive, PositiveCount, Probability
from optbench.core.space import ProblemSpec, allocate_solutions
from optbench.operators.mutation import InverselyProportional, MultiScale, Mutation, Polynomial
from optbench.operators.pareto import create_ranks
from optbench.operators.sampling import sample_sobol, sample_starts


class _KindDefaults(NamedTuple):
    """The defaults that depend on the kind of space."""

    mutation: str
    potential: int | None = None
    """None means the dimension."""
    decades: float = 9.0


_COMBINATORIAL_DEFAULTS = _KindDefaults("inversely-proportional", potential=3)
_DEFAULTS_BY_KIND = {
    "box": _KindDefaults("polynomial"),
    "pareto": _KindDefaults("multi-scale", decades=4.0),
    "tours": _COMBINATORIAL_DEFAULTS,
    "spins": _COMBINATORIAL_DEFAULTS,
    "bits": _COMBINATORIAL_DEFAULTS,
    "orders": _COMBINATORIAL_DEFAULTS,
}


class OptIA(Algorithm):
    """The immune algorithm Opt-IA: cloning, hypermutation, ageing and selection."""

    source = "Sakanaka, Improving the artificial immune algorithm Opt-IA with a surrogate assistant model."
    kinds = ("box", "pareto", "tours", "spins", "bits", "orders")
    libraries = ("scipy", "scikit-learn")

    population: PopulationSize = Field(20, description="B cells that survive a generation (mu)")
    clones: Annotated[int, Field(ge=1, le=1000)] = Field(2, description="clones of each cell")
    max_age: Count = Field(10, description="a cell older than this may die")
    death_rate: Probability | None = Field(
        None, description="probability that an old cell dies; by default 1 - 1/population"
    )
    init: Literal["random", "sobol"] = Field("random", description="how the initial population is sampled")
    reset_age: bool = Field(False, description="ResetAge: reset the best cell's age in every generation")

    mutation: Literal["polynomial", "multi-scale", "inversely-proportional"] | None = Field(
        None,
        description="by default polynomial on a box, multi-scale for several objectives, else inversely-proportional",
    )
    gene_rate: Probability = Field(0.5, description="polynomial, multi-scale: probability that a gene mutates")
    distribution_index: NonNegative = Field(0.0, description="polynomial: larger means shorter steps")
    decades: Positive | None = Field(
        None, description="multi-scale: powers of ten that steps span; by default 9, or 4 for several objectives"
    )
    rho: NonNegative = Field(5.0, description="inversely-proportional: how fast mutation falls with fitness")
    potential: PositiveCount | None = Field(
        None, description="inversely-proportional: changes to the worst cell; by default the dimension on a box, else 3"
    )

    search: bool = Field(False, description="Search: when stalled, sample the clones in the least visited region")
    grid: Annotated[int, Field(ge=2, le=50)] = Field(5, description="search: grid bins per axis")
    patience: Count = Field(10, description="search: generations without improvement that count as a stall")
    emptiness: Probability = Field(
        2 / 3, description="search: a bin below this fraction of the mean visit count is unexplored"
    )

    surrogate: bool = Field(False, description="Surrogate: replace evaluations by a Gaussian process's predictions")
    rule: Literal["author", "printed"] = Field(
        "author", description="surrogate: accept predictions no better than the best (author), or better (printed)"
    )
    archive: Annotated[int, Field(ge=1, le=4000)] = Field(
        500, description="surrogate: maximum size of the training set"
    )
    gamma: Positive = Field(3.0, description="surrogate: initial threshold on a prediction's standard deviation")
    gamma_halving: Positive = Field(5000.0, description="surrogate: the generation by which gamma has halved")
    last_generation: Count = Field(50_000, description="surrogate: the last generation in which it is used")
    length_scale: Positive = Field(1.0, description="surrogate: length scale of the RBF kernel")
    amplitude: Positive = Field(1.0, description="surrogate: the prior variance")
    alpha: Positive = Field(1e-10, description="surrogate: added to the kernel matrix's diagonal")
    refit_first: Count = Field(20, description="surrogate: refit in every generation up to this one")
    refit_every: PositiveCount = Field(1000, description="surrogate: generations between later refits")

    def check_problem(self, problem: ProblemSpec) -> None:
        self.require_kind("box", problem.kind, "search", "surrogate")
        if problem.kind != "pareto":
            self.require_kind("box", problem.kind, "init")
            if self.mutation != "inversely-proportional":
                self.require_kind("box", problem.kind, "mutation")

    def run(self, space: Any, rng: Rng) -> None:
        spec = space.get_spec()
        dimension = len(space.best)
        cell_count = self.population * (1 + self.clones)
        cells = Cells(
            x=allocate_solutions(space, cell_count),
            values=np.zeros(cell_count),
            ages=np.zeros(cell_count, np.int64),
            order=np.arange(cell_count),
        )
        sample_population = sample_sobol if self.init == "sobol" else sample_starts
        sample_population(space, cells.x[: self.population], rng)
        parameters = OptIaParameters(
            mu=self.population,
            dup=self.clones,
            max_age=self.max_age,
            death_rate=1 - 1 / self.population if self.death_rate is None else self.death_rate,
            reset_age=self.reset_age,
        )
        mutation = self._create_mutation(_DEFAULTS_BY_KIND[spec.kind], dimension)
        grid = create_grid(dimension, self.grid, self.patience, self.emptiness) if self.search else None

        evaluator: FitnessEvaluator
        if self.surrogate:
            trainer = self.create_trainer(dimension)  # must outlive the loop, which calls back into it
            evaluator = SurrogateEvaluator(trainer.surrogate)
        elif spec.kind == "pareto":
            evaluator = ParetoRankEvaluator(create_ranks(cell_count, spec.objectives))
        else:
            evaluator = DirectEvaluator()
        register_metrics(mean_age=lambda: cells.ages[cells.order[: self.population]].mean())
        run_generations(space, cells, parameters, mutation, grid, evaluator, rng)

    def create_trainer(self, dimension: int) -> SurrogateTrainer:
        """Return the `SurrogateTrainer` for one run."""
        parameters = SurrogateParameters(
            accepts_improvements=self.rule == "printed",
            gamma=self.gamma,
            gamma_halving=self.gamma_halving,
            last_generation=self.last_generation,
            refit_first=self.refit_first,
            refit_every=self.refit_every,
        )
        return SurrogateTrainer(dimension, self.archive, self.length_scale, self.amplitude, self.alpha, parameters)

    def _create_mutation(self, defaults: _KindDefaults, dimension: int) -> Mutation:
        match self.mutation or defaults.mutation:
            case "multi-scale":
                return MultiScale(self.gene_rate, self.decades or defaults.decades)
            case "inversely-proportional":
                return InverselyProportional(self.potential or defaults.potential or dimension, self.rho)
            case _:
                return Polynomial(self.gene_rate, self.distribution_index)
