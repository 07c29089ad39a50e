"""Test `optbench.check`."""

import pytest
from helpers import TINY_CONFIG

import optbench

pytestmark = pytest.mark.integration


def test_regression_raises_an_assertion_error():
    config = TINY_CONFIG | {"functions": 1, "instances": "1-15", "budget": 300}
    optbench.check(config | {"algorithms": {"a": "pso"}}, "b.json", update=True)
    with pytest.raises(AssertionError, match="a: REGRESSION"):
        optbench.check(config | {"algorithms": {"a": "random-search"}}, "b.json")
