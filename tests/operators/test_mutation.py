import numpy as np
import pytest
from helpers import create_unit_box
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from optbench.compiled.rng import create_rng
from optbench.operators.mutation import InverselyProportional, MultiScale, Polynomial


def sample_mutants(mutation, x, count, fitness=1.0, seed=1):
    box = create_unit_box(len(x))
    rng = create_rng(seed)
    rows = np.tile(np.array(x, float), (count, 1))
    for row in rows:
        type(mutation).mutate_point(mutation, box, row, fitness, rng)
    return rows


@pytest.mark.parametrize("eta", [0.0, 1.0, 20.0])
def test_polynomial_mutation_has_debs_distribution(eta):
    """Each side has half the mass, with density (1 - |step|)^eta up to its bound."""

    def compute_cdf(y, x=0.2):
        distance_to_bound = np.where(y < x, x, 1 - x)
        return (
            0.5 + np.sign(y - x) * (1 - (1 - abs(y - x)) ** (eta + 1)) / (1 - (1 - distance_to_bound) ** (eta + 1)) / 2
        )

    genes = sample_mutants(Polynomial(0.5, eta), [0.2], 4000)[:, 0]
    assert np.mean(genes != 0.2) == pytest.approx(0.5, abs=0.03)
    assert stats.kstest(genes[genes != 0.2], compute_cdf).pvalue > 0.01


@given(
    st.sampled_from([Polynomial(1.0, 0.0), Polynomial(0.3, 5.0), MultiScale(0.5, 2.0), InverselyProportional(4, 1.0)]),
    st.lists(st.floats(0, 1), min_size=1, max_size=6),
    st.integers(0, 1000),
)
def test_mutants_are_within_bounds(mutation, x, seed):
    rows = sample_mutants(mutation, x, 20, seed=seed)
    assert ((rows >= 0) & (rows <= 1)).all()


def test_multi_scale_step_sizes_cover_all_decades():
    steps = np.log10(abs(sample_mutants(MultiScale(0.5, 8.0), [0.5], 2000) - 0.5))
    assert np.histogram(steps, bins=range(-8, 0))[0].min() > 150


def test_mutation_count_decreases_with_fitness():
    def count_changed_genes(fitness):
        return (sample_mutants(InverselyProportional(50, 5.0), [0.5] * 50, 20, fitness) != 0.5).sum(axis=1).mean()

    assert count_changed_genes(1.0) == 1 < count_changed_genes(0.5) < count_changed_genes(0.0)
