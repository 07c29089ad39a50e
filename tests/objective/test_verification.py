import math

import numpy as np
import pytest

from optbench.objective.functions import EvaluationResult
from optbench.objective.verification import verify_rows

ROWS = [tuple(row) for row in np.random.default_rng(1).uniform(1, 2, (20, 2)).tolist()]


def evaluate_sphere(row, shift=0.0):
    return EvaluationResult([sum(field**2 for field in row) + shift], [], 0.0)


def test_the_best_the_worst_and_the_latest_rows_are_evaluated():
    evaluated = []
    stored = [(row, evaluate_sphere(row)) for row in ROWS]
    verify_rows(stored, lambda row: evaluated.append(row) or evaluate_sphere(row))
    by_value = sorted(ROWS, key=lambda row: math.hypot(*row))
    assert evaluated == [by_value[0], by_value[-1], ROWS[-1]]


@pytest.mark.parametrize("digits", [2, 4, 9, 14, 17])
def test_rounded_rows_match(digits):
    stored = [
        (
            tuple(round(field, digits) for field in row),
            EvaluationResult([round(evaluate_sphere(row).values[0], digits)], [], 0.0),
        )
        for row in ROWS
    ]
    assert verify_rows(stored, evaluate_sphere) is None


def test_a_small_change_is_a_mismatch():
    stored = [(row, evaluate_sphere(row, 1e-8)) for row in ROWS]
    assert "the stored result is" in verify_rows(stored, evaluate_sphere)


def test_a_changed_constraint_is_a_mismatch():
    stored = [((1, "a"), EvaluationResult([3.0], [-1.0], 0.0))]
    assert "3.0, 2.0" in verify_rows(stored, lambda row: EvaluationResult([3.0], [2.0], 0.0))


def test_failed_rows_are_not_evaluated():
    assert verify_rows([((0.5,), EvaluationResult([math.nan], None, 0.0))], pytest.fail) is None
