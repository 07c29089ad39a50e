"""Test the table of errors against scipy, the formulas and published values."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY_CONFIG, read_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optbench
from optbench.analysis.comparison import compare_sources
from optbench.analysis.ranking import rank_algorithms
from optbench.summaries.error_table import (
    compute_critical_difference,
    compute_friedman_p_value,
    create_error_table_task,
    run_rank_sum_tests,
)

SPECIAL_LABEL = r"50% a_b$ \input{x} ~^#&"


@pytest.mark.integration
def test_error_table_matches_scipy():
    algorithms = {SPECIAL_LABEL: "pso", "ga": "ga", "random": "random-search", "climb": "hill-climbing"}
    results = optbench.run(
        TINY_CONFIG | {"functions": "1-10", "instances": "1-9", "budget": 300, "algorithms": algorithms}
    )
    optbench.report(results, "r", budget=200, versus="ga")
    errors = {label: np.array(list(values.values())) for label, values in results.errors(200).items()}
    errors = {label: np.where(values < 1e-8, 0, values) for label, values in errors.items()}
    means = np.array([values.mean(axis=1) for values in errors.values()])
    for row in read_csv("r/errors.csv"):
        function, label = int(row["problem"][1:]) - 1, row["algorithm"]
        values, control = errors[label][function], errors["ga"][function]
        assert [float(row["mean"]), float(row["deviation"])] == pytest.approx([values.mean(), values.std(ddof=1)])
        assert float(row["rank"]) == stats.rankdata(means[:, function])[list(errors).index(label)]
        if label != "ga":
            p = stats.mannwhitneyu(values, control, method="asymptotic").pvalue
            assert float(row["p"]) == pytest.approx(p, rel=0.05)  # values that differ by rounding alone tie
            assert row["outcome"] == (
                "equal" if p > 0.05 else "better" if np.median(values) < np.median(control) else "worse"
            )
    table = create_error_table_task(rank_algorithms(compare_sources([results], 200)))()
    assert table.friedman_p == pytest.approx(stats.friedmanchisquare(*means).pvalue)
    assert table.critical_difference == pytest.approx(2.569 * (4 * 5 / 60) ** 0.5, rel=1e-3)  # Demsar's table 5
    assert r"50\% a\_b\$ \textbackslash{}input\{x\}" in Path("r/errors.tex").read_text("utf-8")
    if shutil.which("pdflatex"):
        Path("p.tex").write_text(r"\documentclass{article}\begin{document}\input{r/errors}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)


TIED_SAMPLES = st.lists(st.lists(st.integers(0, 4), min_size=4, max_size=4), min_size=2, max_size=12)


@given(TIED_SAMPLES)
def test_rank_sum_tests_match_the_formula_with_ties(rows):
    samples = np.array(rows, float).T
    count = len(rows)
    for sample, p_value, advantage in zip(samples, *run_rank_sum_tests(samples, samples[0]), strict=True):
        expected_advantage = np.sign(samples[0] - sample[:, None]).sum() / 2
        std = np.sqrt(count * stats.rankdata([*sample, *samples[0]]).var(ddof=1) / 2)
        assert advantage == expected_advantage
        assert p_value == pytest.approx(min(1, 2 * stats.norm.sf((abs(advantage) - 0.5) / std)) if std else 1)


@pytest.mark.parametrize("value", [0, np.inf])
def test_constant_samples_do_not_differ_significantly(value):
    p_values, _ = run_rank_sum_tests(np.full((2, 5), value), np.full(5, value))
    assert p_values.tolist() == [1, 1]


@given(TIED_SAMPLES)
def test_friedman_p_value_matches_the_formula_with_ties(rows):
    ranks = stats.rankdata(rows, axis=1)
    offsets = ranks - 2.5
    statistic = 3 * np.square(offsets.sum(axis=0)).sum() / np.square(offsets).sum() if offsets.any() else np.nan
    assert compute_friedman_p_value(ranks) == pytest.approx(stats.chi2.sf(statistic, 3), nan_ok=True)


@pytest.mark.parametrize(("count", "quantile"), [(2, 1.960), (3, 2.343), (5, 2.728), (10, 3.164)])
def test_critical_difference_matches_demsar_table_5(count, quantile):
    expected = quantile * (count * (count + 1) / 60) ** 0.5
    assert compute_critical_difference(count, 10) == pytest.approx(expected, rel=1e-3)
