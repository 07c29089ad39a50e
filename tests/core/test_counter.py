import numpy as np

from optbench.compiled.decorators import kernel
from optbench.core.controller import TrialController


@kernel
def improve_at_each_evaluation(counter):
    while counter.count_evaluation():
        counter.update_best(-float(counter.state.evaluations))


def test_trace_is_small_and_exact_at_milestones():
    controller = TrialController(10**7)
    controller.set_milestones(np.array([-123_456.0, -7_654_321.0]))
    improve_at_each_evaluation(controller.counter)
    evaluations, values = controller.get_trace().T
    assert np.array_equal(evaluations, -values)
    assert len(values) < 12_000
    assert {*range(1, 1000), 123_456, 7_654_321, 10**7} <= set(evaluations)
    assert (np.diff(evaluations) <= 1 + evaluations[1:] / 1000).all()
