"""opt-ia-plus without each of its components, on bbob's validation instances, CEC 2017 and the engineering models."""

from benchmarks.comparison import compute_mean_fraction, find_best_known, run_tasks
from benchmarks.harness import (
    compute_target_fraction,
    print_header,
    print_row,
    run_config,
)
from benchmarks.problems import models, suites

ALGORITHM = "opt-ia-plus"
SEEDS = range(1, 3)
RESTART_KINDS = ("wide", "local", "near")
ABLATIONS = {
    "nothing": {},
    "the Bayesian phase": {"opening": False},
    "populations": {"populations": False},
    "the surrogate": {"surrogate_budget": 0},
    "the model's minimum": {"model_minimum": False},
    "coordinate search": {"gene_search": False},
    "early termination of lineages": {"hopeless": 0},
    **{f"{kind} restarts": {"births": [other for other in RESTART_KINDS if other != kind]} for kind in RESTART_KINDS},
}


def main() -> None:
    algorithms = {label: {"use": ALGORITHM, **parameters} for label, parameters in ABLATIONS.items()}
    config = {"dimensions": [2, 3, 5], "instances": "101-105", "budget": 2000, "algorithms": algorithms}
    _, bbob_results = run_config(config, cores=2, warm_up=False)
    bbob_trials = bbob_results.group_by_algorithm()
    tasks = models.create_tasks() + suites.create_cec2017_tasks()
    runs = {
        (label, budget): run_tasks(tasks, ALGORITHM, budget, SEEDS, **parameters)
        for label, parameters in ABLATIONS.items()
        for budget in (20, 2000)
    }
    best_known = find_best_known(tasks)

    print_header("without", "bbob: fraction of targets at 30", 100, 2000, "other tasks: at 20", 100, 2000)
    for label in ABLATIONS:
        fractions = [compute_target_fraction(bbob_trials[label], budget) for budget in (30, 100, 2000)]
        for run_budget, cutoff in ((20, 20), (2000, 100), (2000, 2000)):
            fractions.append(compute_mean_fraction(tasks, runs[label, run_budget], cutoff, best_known))
        print_row(label, *(f"{fraction:.3f}" for fraction in fractions))

    print_header("without", "other tasks: fraction of targets at 10,000")
    long_runs = {
        label: run_tasks(tasks, ALGORITHM, 10_000, SEEDS, **ABLATIONS[label]) for label in ("nothing", "populations")
    }
    best_known = find_best_known(tasks)
    for label, label_runs in long_runs.items():
        print_row(label, f"{compute_mean_fraction(tasks, label_runs, 10_000, best_known):.3f}")
