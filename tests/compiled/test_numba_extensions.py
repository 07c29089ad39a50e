"""Each extension of numba's internals has its intended effect, so that a numba upgrade cannot silently disable it."""

from typing import NamedTuple

import numba
import numpy as np
import pytest
from helpers import ROOT
from numba.core.registry import cpu_target

from optbench.compiled.binding import bind_argument, unpack_argument
from optbench.compiled.decorators import inlined, interface, kernel, outlined, vectorised
from optbench.compiled.kernels import get_numba_type
from optbench.compiled.pointers import by_reference


class Line(NamedTuple):
    slopes: np.ndarray
    intercept: float


@by_reference
class ReferencedLine(NamedTuple):
    slopes: np.ndarray
    intercept: float


def get_specialisations(helper):
    return list(cpu_target.typing_context.resolve_value_type(helper).dispatcher.overloads.values())


def compile_doubling_helper(decorator):
    """Return a helper that a numba function has called with two constants and a variable."""

    @decorator
    def double_value(value):
        return 2 * value

    assert numba.njit(lambda n: double_value(1) + double_value(2) + double_value(n))(3) == 12
    return double_value


def test_helper_has_one_specialisation_for_constant_and_variable_arguments():
    assert len(get_specialisations(compile_doubling_helper(inlined))) == 1


@pytest.mark.parametrize("decorator", [inlined, outlined, vectorised])
def test_helper_has_no_machine_code(decorator):
    (result,) = get_specialisations(compile_doubling_helper(decorator))
    assert not result.library._compiled


def test_kernel_memoises_argument_types(monkeypatch):
    get_intercept = kernel(lambda line: line.intercept)
    expected = numba.typeof(Line(np.zeros(2), 1.0))
    get_numba_type(Line(np.zeros(2), 1.0))
    monkeypatch.delattr(numba, "typeof")
    monkeypatch.delattr("numba.core.dispatcher.typeof")
    assert get_intercept.typeof_pyval(Line(np.ones(3), 2.0)) == expected


def test_memoised_types_distinguish_dtype_dimension_and_layout():
    matrix = np.zeros((3, 3))
    for array in (matrix, matrix.T, matrix[0], matrix[:, 0], matrix.astype(int)):
        assert get_numba_type(Line(array, 1.0)) == numba.typeof(Line(array, 1.0))


def test_referenced_tuple_is_passed_as_one_pointer():
    model = cpu_target.target_context.data_model_manager[numba.typeof(ReferencedLine(np.zeros(1), 0.0))]
    assert model.get_argument_type().is_pointer


def test_fields_of_referenced_tuple_are_readable():
    evaluate_line = numba.njit(lambda line, x: line.slopes[1] * x + line.intercept, _nrt=False)
    assert evaluate_line(ReferencedLine(np.array([1.0, 2.0]), 0.5), 3.0) == 6.5


@kernel
def evaluate_bound_line(address, layout, x):
    line = unpack_argument(address, layout)
    return line.slopes[0] * x + line.intercept


def test_bound_tuple_shares_its_arrays_with_kernel():
    line = Line(np.zeros(1), 0.5)
    evaluate_line = bind_argument(evaluate_bound_line, line, 0.0)
    line.slopes[0] = 2.0
    assert evaluate_line(3.0) == 6.5


def test_interface_rejects_duplicate_method_name():
    import optbench.spaces  # noqa: F401

    with pytest.raises(TypeError, match="repeats 'evaluate'"):
        interface(type("Duplicate", (), {"evaluate": lambda self: None}))


def test_named_tuple_class_names_are_unique():
    """numba confuses two NamedTuples that have the same name and fields."""
    lines = [line for path in (ROOT / "optbench").rglob("*.py") for line in path.read_text().splitlines()]
    declarations = [line for line in lines if line.endswith("(NamedTuple):")]
    assert len(set(declarations)) == len(declarations) > 5
