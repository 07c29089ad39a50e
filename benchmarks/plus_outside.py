"""opt-ia-plus compared with the best baseline at each budget, on problems that were not used for tuning."""

import numpy as np

from benchmarks.comparison import SEEDS, compute_mean_fraction, find_best_known, get_best_values, run_tasks
from benchmarks.harness import (
    print_header,
    print_row,
)
from benchmarks.problems import Task, learning, suites

ALGORITHM = "opt-ia-plus"
TINY_BUDGET = 20
TIE_TOLERANCE = 1e-9
ALL_SUITES = "all three"


def format_wins_and_losses(tasks: list[Task], baseline: str) -> str:
    """Count the wins and losses against `baseline` at `TINY_BUDGET`, over pairs of runs with the same seed."""
    values = []
    for method in (ALGORITHM, baseline):
        runs = run_tasks(tasks, method, TINY_BUDGET)
        values.append([get_best_values(task, runs[task.name], TINY_BUDGET) for task in tasks])
    differences = np.subtract(*values)
    return f"{(differences < -TIE_TOLERANCE).sum()} : {(differences > TIE_TOLERANCE).sum()}"


def compute_overhead(tasks: list[Task], method: str) -> float:
    """Return the milliseconds per evaluation that `method` uses outside the objective, at `TINY_BUDGET`."""
    seconds = sum(run.overhead_seconds for runs in run_tasks(tasks, method, TINY_BUDGET).values() for run in runs)
    return 1000 * seconds / sum(TINY_BUDGET * task.dimension * len(SEEDS) for task in tasks)


def print_paired_comparisons(groups: dict[str, list[Task]]) -> None:
    """Compare with BADS on each of `groups`, and with BADS and TPE on hyperparameter tuning."""
    print_header("at 20 x D", "baseline", "pairs won : lost", f"{ALGORITHM}, ms/eval", "baseline, ms/eval")
    comparisons = [(name, tasks, "bads") for name, tasks in groups.items()]
    tuning_tasks = learning.create_test_tasks()
    comparisons += [("tuning", tuning_tasks, "bads"), ("tuning", tuning_tasks, "tpe")]
    for name, tasks, baseline in comparisons:
        outcome = format_wins_and_losses(tasks, baseline)
        print_row(name, baseline, outcome, compute_overhead(tasks, ALGORITHM), compute_overhead(tasks, baseline))


def print_target_fractions(groups: dict[str, list[Task]]) -> None:
    """Print the fraction of targets that each (method, budget) entry reached on each of `groups`."""
    small_budgets = [(ALGORITHM, 100), (ALGORITHM, 200), ("biteopt", 200)]
    large_budgets = [(ALGORITHM, 5000), (ALGORITHM, 10_000), ("jso", 10_000), ("arrde", 10_000)]
    model_based = [("lq-cma-es", 200), ("scipy:cobyqa", 200)]  # in 30-D, one run of these takes minutes
    low_dimensional = {name: [task for task in tasks if 2 <= task.dimension <= 12] for name, tasks in groups.items()}
    tables = [
        ("fraction of targets", groups, small_budgets),
        ("fraction of targets, 2 to 12-D", low_dimensional, small_budgets + model_based),
        ("fraction of targets", groups, large_budgets),
    ]
    # The targets depend on the best value in any run, so all runs finish before any is scored.
    for _, table_groups, entries in tables:
        for method, budget in entries:
            run_tasks(table_groups[ALL_SUITES], method, budget)
    best_known = find_best_known(groups[ALL_SUITES])
    for title, table_groups, entries in tables:
        print_header(title, *(f"{method} at {budget}" for method, budget in entries))
        for name, tasks in table_groups.items():
            fractions = [
                compute_mean_fraction(tasks, run_tasks(tasks, method, budget), budget, best_known)
                for method, budget in entries
            ]
            print_row(name, *(f"{fraction:.3f}" for fraction in fractions))


def main() -> None:
    groups = {
        "CEC 2022": suites.create_cec2022_tasks(),
        "MA-BBOB": suites.create_ma_bbob_tasks(),
        "CEC 2011": suites.create_cec2011_tasks(),
    }
    groups[ALL_SUITES] = [task for tasks in groups.values() for task in tasks]
    print_paired_comparisons(groups)
    print_target_fractions(groups)
