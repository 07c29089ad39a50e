"""opt-ia-plus compared with lq-cma-es and cma-es, on instances not used for tuning. Stored trials are reused."""

import numpy as np
import yaml

from benchmarks.harness import (
    ROOT,
    compute_microseconds,
    compute_target_fraction,
    print_header,
    print_row,
    read_results,
    run_command,
)
from optbench.results.results import TrialResult

OUTPUT_DIRECTORY = ROOT / "results" / "plus"
BUDGETS = (10, 30, 100, 300, 500, 1000)


def run_trials(name: str, dimension: int, budget: int) -> list[TrialResult]:
    """Run or resume the algorithm `name` on bbob."""
    directory = OUTPUT_DIRECTORY / f"{name}-{dimension}-{budget}"
    directory.mkdir(parents=True, exist_ok=True)
    config = {"dimensions": dimension, "instances": "301-315" if dimension < 10 else "301-305", "budget": budget}
    (directory / "config.yaml").write_text(yaml.safe_dump(config | {"algorithms": [name]}))
    run_command("run", directory / "config.yaml", "--out", directory)
    return read_results(directory).trials


def main() -> None:
    print_header("D", "fraction of targets at budget", *BUDGETS, "score", "µs/eval")
    for dimension in (2, 3, 5, 10, 20, 40):
        names = ("opt-ia-plus", "lq-cma-es", "cma-es") if dimension <= 10 else ("opt-ia-plus", "cma-es")
        for name in names:
            trials = run_trials(name, dimension, BUDGETS[-1])
            measures = [compute_target_fraction(trials, budget) for budget in BUDGETS]
            measures.append(np.mean([trial.score for trial in trials]))
            fields = [f"{measure:.3f}" for measure in measures]
            print_row(dimension, name, *fields, f"{compute_microseconds(trials):.0f}")
