"""Tasks from the benchmark suites of minionpy and ioh."""

from pathlib import Path

import ioh

from benchmarks.problems import Task
from optbench.minionpy_loader import import_minionpy
from optbench.problems.libraries.cec import Cec2011

MAX_CEC2011_DIMENSION = 30


def _create_cec_task(year: int, number: int, dimension: int = 10) -> Task:
    function = getattr(import_minionpy(), f"CEC{year}Functions")(number, dimension)
    return Task(f"cec{year}-f{number}", lambda x: function.cpp_func([x.tolist()])[0], function.bounds, function.f_opt)


def create_ma_bbob_task(instance: int, dimension: int) -> Task:
    """Return one MA-BBOB instance."""
    function = ioh.problem.ManyAffine(instance, dimension)
    return Task(f"ma-bbob-{instance}", lambda x: function(x), [(-5, 5)] * dimension, function.optimum.y)


def create_cec2017_tasks() -> list[Task]:
    """Return CEC 2017's functions in 10-D, without f2."""
    return [_create_cec_task(2017, number) for number in (1, *range(3, 31))]


def create_cec2022_tasks() -> list[Task]:
    """Return CEC 2022's functions in 10-D."""
    return [_create_cec_task(2022, number) for number in range(1, 13)]


def create_cec2011_tasks() -> list[Task]:
    """Return CEC 2011's problems with at most `MAX_CEC2011_DIMENSION` variables."""
    tasks = []
    for problem in Cec2011().load_problems(Path()):
        if problem.dimension <= MAX_CEC2011_DIMENSION:
            objective = problem.load_function()
            bounds = list(zip(objective.lower.tolist(), objective.upper.tolist(), strict=True))
            tasks.append(Task(f"cec2011-{problem.name}", objective.function, bounds))
    return tasks


def create_ma_bbob_tasks() -> list[Task]:
    """Return six MA-BBOB instances in 5-D and six in 10-D."""
    return [create_ma_bbob_task(instance, 5 if instance <= 6 else 10) for instance in range(1, 13)]
