"""Experiments run from threads and from pools, and user code may start pools of its own."""

import importlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import TINY_CONFIG, read_csv, run_cli, run_python, write_config

import optbench
from optbench.processes.worker import choose_start_method

CONFIG = TINY_CONFIG | {"algorithms": ["random-search"]}
POOLED_OBJECTIVE = """
import multiprocessing
def square(value):
    return value * value
def compute_loss(x):
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        return sum(pool.map(square, x.tolist()))
"""


def list_best_values(output_directory):
    return [trial.best for trial in optbench.run(CONFIG, out=output_directory).trials]


@pytest.mark.integration
def test_concurrent_runs_from_threads_equal_a_serial_run(recwarn):
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(list_best_values, map(str, range(8))))
    assert results == [list_best_values("serial")] * 8
    assert not [warning for warning in recwarn if "fork" in str(warning.message)]


@pytest.mark.integration
def test_a_run_works_in_a_daemonic_process():
    Path("script.py").write_text(f"""
import multiprocessing, optbench
def count_trials(directory):
    return len(optbench.run({CONFIG}, out=directory).trials)
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        print(pool.map(count_trials, ["out"]))
""")
    assert run_python("script.py") == "[4]\n"


@pytest.mark.integration
def test_a_script_forks_directly_and_without_a_warning():
    program = f"import optbench\noptbench.run({CONFIG})\n"
    program += "from optbench.processes.worker import choose_start_method\nprint(choose_start_method())"
    assert run_python("-W", "error::DeprecationWarning", "-c", program) == "fork\n"


def test_a_second_thread_selects_the_fork_server():
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(choose_start_method).result() == "server"


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.integration
def test_an_unpicklable_objective_runs_from_a_threaded_process():
    lock = threading.Lock()

    def compute_cost(x):
        with lock:
            return x[0]

    config = {"suite": "custom", "instances": {"use": compute_cost, "bounds": [0, 1]}, "budget": 5, "algorithms": "pso"}
    with ThreadPoolExecutor(1) as executor:
        executor.submit(int).result()
        assert [trial.status for trial in optbench.run(config).trials] == ["ok"]


@pytest.mark.parametrize(("method", "workers"), [("forkserver", 2), ("spawn", 1)])
@pytest.mark.integration
def test_an_objective_may_start_a_pool(method, workers):
    Path("objective.py").write_text(POOLED_OBJECTIVE.format(method=method))
    instance = {"use": "./objective.py:compute_loss", "bounds": [[2, 3]], "workers": workers}
    config = {"suite": "custom", "instances": [instance], "evaluations": 2, "algorithms": "random-search"}
    run_cli("run", write_config(base=config))
    assert 4 <= float(read_csv()[0]["best"]) <= 9


def test_a_threaded_process_uses_a_module_as_it_is_in_memory(monkeypatch):
    Path("edited_model.py").write_text("OFFSET = 0\ndef compute_cost(x):\n    return OFFSET")
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("edited_model")
    module.OFFSET = 7
    instance = {"use": module.compute_cost, "bounds": [0, 1]}
    config = {"suite": "custom", "instances": instance, "budget": 5, "algorithms": "random-search"}
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(optbench.run, config).result().trials[0].best == 7
