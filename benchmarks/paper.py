"""The tables and figures of docs/opt-ia.md, from configs/paper.yaml. Trials in results/paper are reused."""

import numpy as np
from scipy import stats

from benchmarks.harness import (
    ROOT,
    compute_target_fraction,
    print_header,
    print_row,
    read_results,
    run_command,
)
from optbench.analysis.comparison import compare_sources
from optbench.reports.report import create_ecdf_task, run_report_tasks
from optbench.results.results import Results, TrialResult

CONFIG_PATH = ROOT / "configs" / "paper.yaml"
OUTPUT_DIRECTORY = ROOT / "results" / "paper"
BUDGETS = (10, 30, 100, 300, 1000, 10_000, 50_000)
ALL_FUNCTIONS = 0
FIGURES = [(number, dimension) for number in (ALL_FUNCTIONS, 1, 5, 7, 19) for dimension in (2, 3)] + [(2, 3), (24, 2)]


def select_trials(results: Results, label: str, dimension: int, function: int = ALL_FUNCTIONS) -> list[TrialResult]:
    """Return the trials of `label` in `dimension` on the function with the number `function`."""
    trials = results.group_by_algorithm()[label]
    return [trial for trial in trials if trial.dimension == dimension and function in (ALL_FUNCTIONS, trial.number)]


def print_target_fractions(results: Results) -> None:
    """Print the fraction of targets that each variant reached at each of `BUDGETS`."""
    print_header("D", "fraction of targets at budget", *BUDGETS)
    for dimension in (2, 3):
        for label in results.group_by_algorithm():
            trials = select_trials(results, label, dimension)
            print_row(dimension, label, *(f"{compute_target_fraction(trials, budget):.3f}" for budget in BUDGETS))


def print_surrogate_speedups(results: Results) -> None:
    """Print the median runtimes with and without the surrogate on f1 and f5."""
    print_header("function", "D", "target", "normal, median evaluations", "surrogate", "speed-up")
    for function, dimension in [(1, 2), (1, 3), (5, 2), (5, 3)]:
        samples = [select_trials(results, label, dimension, function) for label in ("normal", "surrogate")]
        for index in (10, 15, 20):
            normal, surrogate = (float(np.median([trial.runtimes[index] for trial in trials])) for trials in samples)
            target = results.targets[index]
            print_row(f"f{function}", dimension, target, f"{normal:.0f}", f"{surrogate:.0f}", normal / surrogate)


def print_claim_tests(results: Results) -> None:
    """Test each variant against `normal` on the functions where the paper claims a difference."""
    print_header("variant", "function", "D", "final fraction of targets", "normal's", "p (Mann-Whitney)")
    claims = [("surrogate", function, dimension) for function in (7, 19) for dimension in (2, 3)]
    claims += [("reset-age", 2, 3), ("search", 24, 2)]
    for label, function, dimension in claims:
        samples = [select_trials(results, name, dimension, function) for name in (label, "normal")]
        variant, normal = ([compute_target_fraction([trial], BUDGETS[-1]) for trial in trials] for trials in samples)
        p_value = stats.mannwhitneyu(variant, normal).pvalue
        print_row(label, f"f{function}", dimension, np.mean(variant), np.mean(normal), p_value)


def write_figures(results: Results) -> None:
    """Write the ECDF of each of `FIGURES` to docs/figures."""
    comparison = compare_sources([results])
    plots = run_report_tasks(
        [
            create_ecdf_task(comparison, dimension, f"f{function}" if function else None)
            for function, dimension in FIGURES
        ]
    )
    for (function, dimension), (svg, _) in zip(FIGURES, plots, strict=True):
        name = f"f{function}" if function else "all"
        (ROOT / "docs" / "figures" / f"{name}-{dimension}d.svg").write_text(svg, encoding="utf-8")


def main() -> None:
    usage = run_command("run", CONFIG_PATH, "--out", OUTPUT_DIRECTORY)
    print(f"optbench run took {usage.seconds:.0f} s")
    results = read_results(OUTPUT_DIRECTORY)
    print_target_fractions(results)
    print_surrogate_speedups(results)
    print_claim_tests(results)
    write_figures(results)
