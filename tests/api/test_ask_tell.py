"""`Search` without a journal."""

import gc
import math
import threading
import time

import numpy as np
import pytest
from helpers import BOX_ALGORITHMS, compute_sphere, wait_until

import optbench

BOUNDS = [(-5, 5), (0, 3), (-1, 1)]
VARIABLES = {"ph": [4, 9], "rate": {"log": [1e-3, 1]}, "minutes": {"integer": [5, 60]}, "salt": {"choice": ["a", "b"]}}


@pytest.mark.parametrize("algorithm", BOX_ALGORITHMS)
def test_it_asks_for_the_points_that_minimize_evaluates(algorithm):
    evaluated = []
    expected = optbench.minimize(
        lambda x: evaluated.append(x.tolist()) or compute_sphere(x), BOUNDS, algorithm, 150, seed=3
    )
    asked = []
    search = optbench.Search(BOUNDS, algorithm, 150, seed=3)
    for x in search:
        asked.append(x.tolist())
        search.tell(x, compute_sphere(x))
    assert asked == evaluated
    assert search.ask() is None
    assert (search.result.fun, search.result.nfev) == (expected.fun, 150)


@pytest.mark.parametrize("algorithm", BOX_ALGORITHMS)
def test_batches_are_distinct_with_any_algorithm(algorithm):
    search = optbench.Search(BOUNDS, algorithm, 36, seed=1)
    designs = set()
    while not search.done:
        batch = [search.ask() for _ in range(12)]
        assert len(search.pending) == 12
        for x in reversed(batch):
            designs.add(tuple(x))
            search.tell(x, compute_sphere(x))
    assert len(designs) == 36


def test_an_unreferenced_search_ends_its_thread():
    thread_count = threading.active_count()
    optbench.Search(BOUNDS, "scipy:cobyqa").ask()
    gc.collect()
    wait_until(lambda: threading.active_count() <= thread_count)


def test_constrained_batches_may_be_rounded_and_told_in_any_order():
    search = optbench.Search(BOUNDS, "pso", 600, seed=1, constraints=1, workers=4)
    while not search.done:
        for x in reversed([search.ask() for _ in range(4)]):
            search.tell(x.round(8), x[0], [1 - x[0]])
    assert 1 <= search.result.fun < 1.01


def test_equalities_hold_within_the_tolerance():
    search = optbench.Search([(0, 1)] * 3, max_evaluations=150, seed=1, equalities=1, tolerance=1e-3)
    for x in search:
        search.tell(x, x @ x, equalities=[x.sum() - 1])
    assert search.result.x == pytest.approx([1 / 3] * 3, abs=0.01)


@pytest.mark.parametrize("keywords", [{"constraints": [1, 2]}, {"constraints": [1], "equalities": [0]}, {}])
def test_a_wrong_number_of_constraint_values_is_rejected(keywords):
    search = optbench.Search(BOUNDS, "pso", constraints=1)
    with pytest.raises(optbench.InputError, match=r"must be \d number"):
        search.tell(search.ask(), 1.0, **keywords)
    assert len(search.pending) == 1


def test_a_design_outside_the_bounds_is_rejected():
    with pytest.raises(optbench.InputError, match="outside its bounds"):
        optbench.Search(BOUNDS, "pso").tell([9, 0, 0], 1.0)


def test_a_failed_evaluation_counts_and_is_never_the_best():
    search = optbench.Search(BOUNDS, "simulated-annealing")
    search.tell(search.ask(), np.nan)
    assert (search.result.nfev, search.result.success) == (1, False)


def test_a_rounded_design_replaces_the_pending_one():
    search = optbench.Search(VARIABLES, "random-search", seed=1)
    first, second = search.ask(), search.ask()
    rounded = second | {"ph": round(second["ph"], 1), "rate": float(f"{second['rate']:.2g}")}
    search.tell(rounded, 1.0)
    assert search.pending == [first]
    assert search.result.x == rounded


def test_an_unrelated_design_leaves_the_pending_one():
    search = optbench.Search([(0, 100)], "random-search", seed=1, x0=[41.2345])
    search.ask()
    search.tell([43.0], 1.0)
    search.tell([0.0], 2.0)
    assert np.array(search.pending).tolist() == [[41.2345]]


@pytest.mark.parametrize("algorithm", ["opt-ia-plus", "hill-climbing", "scipy:nelder-mead"])
def test_the_search_continues_from_a_told_design(algorithm):
    def compute_needle(x):  # flat except near one corner
        return min(float(np.abs(x - 4).sum()), 2.0)

    search = optbench.Search([(-5, 5)] * 4, algorithm, 120, seed=1)
    for _ in range(5):
        search.tell(x := search.ask(), compute_needle(x))
    search.tell([4.3] * 4, compute_needle(np.full(4, 4.3)))
    for x in search:
        search.tell(x, compute_needle(x))
    assert search.result.fun < 1


def test_a_discarded_design_is_neither_counted_nor_proposed_again():
    search = optbench.Search({"n": {"integer": [1, 6]}}, "random-search", seed=1)
    search.discard(discarded := search.ask())
    told = []
    for design in search:
        told.append(design["n"])
        search.tell(design, design["n"])
    assert sorted([*told, discarded["n"]]) == [1, 2, 3, 4, 5, 6]
    assert search.result.nfev == 5
    assert search.done


def test_only_a_pending_design_can_be_discarded():
    with pytest.raises(optbench.InputError, match="pending"):
        optbench.Search(BOUNDS, "pso").discard([1, 1, 1])


def test_a_pending_design_expires_after_the_evaluation_timeout():
    search = optbench.Search(BOUNDS, "pso", evaluation_timeout=0.01)
    search.ask()
    time.sleep(0.02)
    assert search.pending == []


def test_a_design_that_is_never_told_does_not_stall_the_algorithm():
    search = optbench.Search(BOUNDS, "scipy:nelder-mead", 300, seed=1)
    search.ask()
    while not search.done:
        search.tell(x := search.ask(), compute_sphere(x))
    assert search.result.fun < 1e-6


def test_bits_target_maximize_and_callback_work_as_in_minimize():
    results = []
    search = optbench.Search(bits=12, maximize=True, target=12, max_evaluations=400, seed=1, callback=results.append)
    for x in search:
        search.tell(x, x.sum())
    assert search.result.fun == 12
    assert len(results) == math.floor(search.result.nfev / 20)
