"""The generation loop of one lineage, with Opt-IA's step numbers."""

from optbench.algorithms.opt_ia_plus.ageing import AgeingState, should_terminate
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive
from optbench.algorithms.opt_ia_plus.cma import CmaState, sample_clones, update_distribution
from optbench.algorithms.opt_ia_plus.local_model import LocalModel
from optbench.algorithms.opt_ia_plus.newton import NewtonSolver
from optbench.algorithms.opt_ia_plus.preselection import evaluate_clones, evaluate_with_surrogate
from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel

_BOUND_SLACK = 3.0  # standard deviations by which the mean may leave the cube. The surrogate handles bounds without it.


@kernel
def run_lineage_loop(
    archive: EvaluationArchive,
    cma: CmaState,
    ageing: AgeingState,
    model: LocalModel,
    newton: NewtonSolver,
    surrogate_budget: int,
    scratch: Array,
    rng: Rng,
) -> None:
    """Run generations until the lineage terminates or the budget is exhausted.

    The surrogate is used while the archive has counted fewer than `surrogate_budget` evaluations. `scratch` has two
    rows, and a column for each clone.
    """
    true_values = scratch[0]
    previous_values = scratch[1]
    while archive.box.counter.is_running() and archive.state.evaluations < archive.state.lineage_budget:
        uses_surrogate = len(cma.mean) + 1 < archive.state.evaluations < surrogate_budget
        cma.state.bound_slack = 0.0 if uses_surrogate else _BOUND_SLACK

        # 1. Cloning, and 2. hypermutation
        sample_clones(cma, rng)
        if uses_surrogate:
            evaluate_with_surrogate(archive, cma, model, newton, true_values, previous_values, cma.order)
        else:
            evaluate_clones(archive, cma, true_values)

        # 4. Selection, which here precedes 3. ageing
        update_distribution(cma)
        if should_terminate(ageing, cma, true_values, archive.state.best_value):
            return
