"""Test the significance tests against exact values."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from optbench.analysis.statistics import apply_holm_correction, compute_sign_flip_p_value

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(2, 10))
def test_small_sample_p_value_matches_scipy(seed, n):
    differences = np.random.default_rng(seed).normal(0.5, 1, n).round(1)
    exact = stats.permutation_test([differences], np.sum, permutation_type="samples", alternative="greater").pvalue
    assert compute_sign_flip_p_value(differences) == pytest.approx(exact, abs=1e-9) or differences.round(9).sum() == 0


@pytest.mark.parametrize("tails", [0, 1, 3])
@pytest.mark.parametrize("losses", [1, 3, 6, 10])
def test_large_sample_p_value_approximates_the_exact_value(tails, losses):
    magnitudes = np.rint(np.random.default_rng(losses).lognormal(0, tails / 2, 30) * 20).astype(int) + 1
    probabilities = np.ones(1)  # of ranking sum of the negative differences
    for magnitude in magnitudes:
        probabilities = (
            np.append(probabilities, np.zeros(magnitude)) + np.append(np.zeros(magnitude), probabilities)
        ) / 2
    exact = probabilities[: magnitudes[:losses].sum() + 1].sum()
    assert 0.8 < compute_sign_flip_p_value(np.r_[-magnitudes[:losses], magnitudes[losses:]] / 7) / exact < 1.6


def test_p_value_is_independent_of_trial_order():
    """A Monte Carlo test would depend on it."""
    columns = np.random.default_rng(1).normal(np.linspace(0, 1, 24)[:, None], 1, (24, 120))
    p, shuffled = (
        [compute_sign_flip_p_value((b - a)[order]) for a, b in itertools.combinations(columns, 2)]
        for order in (np.arange(120), np.random.default_rng(2).permutation(120))
    )
    assert p == pytest.approx(shuffled)
    assert len(set(p)) == 276


def test_holm_correction_matches_a_worked_example():
    assert apply_holm_correction(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
