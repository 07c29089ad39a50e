"""Test runtimes and simulated restarts against cocopp."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    NETWORK_GUARD,
    assert_cocopp_agrees,
    build_results,
    build_trace,
    get_public_data,
    run_cli,
    run_python,
    write_config,
)
from scipy import stats

from optbench.analysis.comparison import compare_sources
from optbench.analysis.ranking import rank_algorithms
from optbench.core.reference import Reference
from optbench.core.targets import LEVEL_TARGETS, create_log_targets
from optbench.reports.cocopp_figures import simulate_restarts
from optbench.reports.report import create_ecdf_task, run_report_tasks

pytestmark = pytest.mark.integration


def test_runtimes_match_cocopp_on_optbench_logs():
    run_cli("run", write_config(functions=[1, 5, 15], instances="1-5", budget=2000))
    assert_cocopp_agrees("results/c", "results/c/coco/opt-ia")
    assert_cocopp_agrees("results/c/coco/opt-ia", "results/c/coco/opt-ia")


@pytest.mark.parametrize("name", ["DIRECT_posik_noiseless.tgz", "MAT-DIRECT_Al-Dujaili_bbob-biobj.tgz"])
def test_runtimes_match_cocopp_on_a_public_archive(name):
    Path("external").mkdir()
    assert_cocopp_agrees(get_public_data(f"coco/{name}"), shutil.copy(get_public_data(f"coco/{name}"), "external"))


@pytest.mark.parametrize(
    ("reference", "targets"),
    [
        (Reference(None, "best found", "order"), LEVEL_TARGETS),
        (Reference(), create_log_targets(0, -3, 20)),
        (Reference(), np.array([1.5, 0.5, 0.07])),
    ],
    ids=["quantiles", "20 per decade", "irregular"],
)
def test_cocopp_ecdf_at_the_budget_equals_the_share_of_the_ranking(reference, targets):
    rng = np.random.default_rng(0)
    traces = {
        label: [build_trace(rng, scale * rng.lognormal()) for _ in range(10)]
        for label, scale in {"near": 0.05, "far": 0.6}.items()
    }
    comparison = compare_sources([build_results(traces, reference, targets)])
    [(svg, curves)] = run_report_tasks([create_ecdf_task(comparison, 1, "p")])
    shares = {label: max(share for budget, share in curve if budget <= 1000) for label, curve in curves.items()}
    subset = replace(comparison, trials=comparison.select_trials(comparison.indexes_by_problem["p"]))
    assert shares == pytest.approx({row.algorithm: row.share for row in rank_algorithms(subset).rows}, abs=1e-3)
    assert f"{len(targets)} targets: {'quantiles' if not reference.is_known else f'{targets[0]:g}..'}" in svg


def test_simulated_restarts_have_the_distribution_of_cocopp():
    successes, failures = [10.0, 35.0, 80.0], [100.0, 100.0, 120.0, 60.0]
    code = f"""
from optbench.reports.cocopp_session import open_cocopp_session
with open_cocopp_session() as cocopp:
    drawn = cocopp.toolsstats.drawSP({successes}, {failures}, [50], 7000)[1]
print(*drawn)
"""
    np.random.seed(1)
    runtimes = simulate_restarts(np.array(successes), np.array(failures), None, 7000)[1]
    assert stats.ks_2samp(runtimes, np.array(run_python("-c", NETWORK_GUARD + code).split(), float)).statistic < 0.025
