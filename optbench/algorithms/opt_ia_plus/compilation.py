"""The kernels that an unconstrained run needs: the lineage loop, which is the largest, and all the others."""

import numpy as np

from optbench.algorithms.opt_ia_plus.ageing import create_ageing_state
from optbench.algorithms.opt_ia_plus.archive import EvaluationArchive, create_archive
from optbench.algorithms.opt_ia_plus.cma import create_cma_state
from optbench.algorithms.opt_ia_plus.coordinate_search import iterate_coordinate_search
from optbench.algorithms.opt_ia_plus.differential_evolution import iterate_differential_evolution
from optbench.algorithms.opt_ia_plus.local_model import create_local_model
from optbench.algorithms.opt_ia_plus.loop import run_lineage_loop
from optbench.algorithms.opt_ia_plus.matern import compute_matern_matrix
from optbench.algorithms.opt_ia_plus.newton import create_newton_solver
from optbench.compiled.precompile import CompilationPlan
from optbench.compiled.rng import create_rng
from optbench.core.counter import CounterState, EvaluationCounter
from optbench.core.space import evaluate_once
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import create_c_objective


def _compile_lineage_loop() -> None:
    archive = _create_placeholder_archive()
    cma = create_cma_state(mean=np.zeros(1), sigma=1.0, clone_count=4, min_std=np.zeros(1))
    ageing = create_ageing_state(n=1, clone_count=4, gap_fraction=0.0)
    model = create_local_model(n=1, training_size=1, archive_capacity=1)
    run_lineage_loop(archive, cma, ageing, model, create_newton_solver(1), 0, np.zeros((2, 4)), create_rng(0))


def _compile_other_kernels() -> None:
    archive = _create_placeholder_archive()
    evaluate_once(archive.box, archive.x)
    next(iterate_coordinate_search(archive, assume_separable=False, refine_best=lambda: None))
    next(iterate_differential_evolution(archive, create_rng(0)))
    compute_matern_matrix(archive.points, archive.points)


def _create_placeholder_archive() -> EvaluationArchive:
    """Return an archive with the types of a real one and a budget of 0."""
    counter = EvaluationCounter(CounterState.create())
    box = create_box(counter, create_variables(np.zeros(1), np.ones(1)), create_c_objective(0, 0, 1))
    return create_archive(box, capacity=1)


COMPILATION_PLAN = CompilationPlan(foreground=_compile_lineage_loop, background=_compile_other_kernels)
