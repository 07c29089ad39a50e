"""Test the exchange of logs with ioh and iohinspector."""

import ioh
import numpy as np
import pytest
from helpers import run_cli, write_config

import optbench

pytestmark = pytest.mark.integration


def test_exported_logs_load_in_iohinspector_and_optbench():
    import iohinspector

    results = optbench.run(write_config(algorithms=["pso", "ga"]))
    run_cli("export", "results/c", "--ioh", "ioh")
    manager = iohinspector.DataManager()
    manager.add_folder("ioh")
    assert sorted(manager.overview["best_y"]) == pytest.approx(sorted(trial.error for trial in results.trials))
    assert manager.load(monotonic=False)["evaluations"].max() == 100
    expected = {(t.algorithm, t.problem, t.instance): t.runtimes.tolist() for t in results.trials}
    assert {(t.algorithm, t.problem, t.instance): t.runtimes.tolist() for t in optbench.load("ioh").trials} == expected
    assert "separate directory" in run_cli("export", "results/c", "--ioh", "results/c", code=2).stderr


@pytest.mark.parametrize("kind", ["BBOB", "PBO"])
def test_ioh_logs_load_with_their_final_values(kind):
    logger = ioh.logger.Analyzer(root=".", folder_name="logs")
    rng = np.random.default_rng(0)
    ends = []
    for _ in range(3):
        problem = ioh.get_problem(2, 1, 5, getattr(ioh.ProblemClass, kind))
        problem.attach_logger(logger)
        values = [problem(rng.integers(2, size=5).tolist()) for _ in range(20)]
        ends.append(min(values) - problem.optimum.y if kind == "BBOB" else -max(values))
        problem.reset()
    logger.close()
    source = optbench.load("logs")
    assert [trial.end for trial in source.trials] == pytest.approx(ends)
    assert source.trials[0].evaluations == 20
    assert (source.suite == "bbob") == (kind == "BBOB")
    run_cli("report", "logs")
