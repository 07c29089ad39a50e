"""Split problems into a training set and a test set, and generate the cases of a race."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from optbench.compiled.arrays import Rng
from optbench.core.problem import Problem
from optbench.formatting import format_list

_FIRST_TRAINING_REPEAT = 1_000_001  # so that training and testing share no seed

type Case = tuple[Problem, int]
"""A problem and a repeat number."""


class ProblemSplit(NamedTuple):
    """The problems for the races, and those for the final comparison."""

    training: list[Problem]
    test: list[Problem]
    test_description: str


def split_problems(problems: list[Problem]) -> ProblemSplit:
    """Hold out every third instance or, if there is only one, every third problem. A single problem is in both sets."""
    for attribute, noun in (("instance", "instances"), ("name", "problems")):
        values = list(dict.fromkeys(getattr(problem, attribute) for problem in problems))
        test_values = values[1::3]
        if test_values:
            return ProblemSplit(
                training=[problem for problem in problems if getattr(problem, attribute) not in test_values],
                test=[problem for problem in problems if getattr(problem, attribute) in test_values],
                test_description=f"the {noun} that were held back ({format_list(list(map(str, test_values)))})",
            )
    return ProblemSplit(problems, problems, "new seeds of the one problem, which says nothing of other problems")


def generate_cases(problems: list[Problem], rng: Rng) -> Iterator[Case]:
    """Yield cases indefinitely. Each repeat is shuffled, so that any consecutive cases are an unbiased sample."""
    for repeat in itertools.count(_FIRST_TRAINING_REPEAT):
        yield from ((problems[index], repeat) for index in rng.permutation(len(problems)))
