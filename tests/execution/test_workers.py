"""Workers exit cleanly, terminate their descendants, and are ready before a trial's clock starts."""

import contextlib
import os
import signal
import time
from pathlib import Path

import psutil
import pytest
from helpers import are_terminated, read_csv, run_cli, run_python, start_cli, wait_until, write_config
from numba.core import event

from optbench.config.document import Document
from optbench.config.experiment import parse_config
from optbench.execution.plan import plan_trials
from optbench.execution.trial import run_trial, warm_up
from optbench.registry import ALGORITHMS

pytestmark = pytest.mark.integration

FORK_AND_SERVER = pytest.mark.parametrize("method", ["fork", "server"])
FORK_AND_SPAWN = pytest.mark.parametrize("method", ["fork", "spawn"])
OBJECTIVES = """
import concurrent.futures, multiprocessing, os, subprocess
log, pool, calls = open("evaluations.log", "a"), None, 0
def record_pids(pids):
    with open("pids", "a") as file:
        print(*pids, file=file)
def simulator(x):
    programs = [subprocess.Popen(["sleep", "99"], start_new_session=bool(os.getenv("NEW_SESSION"))) for _ in range(2)]
    record_pids(program.pid for program in programs)
    return programs[0].wait()
def pooled(x):
    global pool
    pool = pool or concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
    value = sum(pool.map(abs, x))
    record_pids(pool._processes)
    return value
def crashing(x):
    pooled(x)
    os.kill(os.getpid(), 9)
def logging(x):
    print(x, file=log)
    return x[0]
def stuck(x):
    global calls
    calls += 1
    return any(iter(int, 1)) if calls == 20 else -calls
"""


def write_objective_config(function, **changes):
    Path("f.py").write_text(OBJECTIVES)
    instance = {"use": f"./f.py:{function}", "bounds": [0, 1]}
    return write_config(base={"suite": "custom", "instances": instance, "budget": 30, "algorithms": "pso"} | changes)


def list_started_processes():
    processes = []
    for pid in Path("pids").read_text().split() if Path("pids").exists() else ():
        with contextlib.suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(pid)))
    return processes


@FORK_AND_SERVER
@pytest.mark.parametrize(
    ("signal_number", "new_session"), [(signal.SIGINT, "1"), (signal.SIGTERM, ""), (signal.SIGKILL, "")]
)
def test_a_simulator_does_not_outlive_the_run(method, signal_number, new_session):
    with start_cli(
        "run", write_objective_config("simulator"), method=method, env=os.environ | {"NEW_SESSION": new_session}
    ) as run:
        programs = wait_until(list_started_processes)
        run.send_signal(signal_number)
        run.wait(20)
    wait_until(lambda: are_terminated(programs), 10)


@FORK_AND_SPAWN
@pytest.mark.parametrize(("function", "code"), [("pooled", 0), ("crashing", 1)])
def test_a_pool_neither_outlives_nor_hangs_the_run(method, function, code):
    with start_cli("run", write_objective_config(function), method=method) as run:
        assert run.wait(60) == code
    wait_until(lambda: are_terminated(list_started_processes()), 10)


@FORK_AND_SPAWN
def test_a_file_that_the_users_module_holds_open_is_flushed(method):
    with start_cli("run", write_objective_config("logging", repeats=3), method=method) as run:
        assert run.wait() == 0
    assert len(Path("evaluations.log").read_text().splitlines()) == 90


@FORK_AND_SERVER
def test_a_call_that_is_stuck_in_c_loses_no_previous_evaluation(method):
    with start_cli("run", write_objective_config("stuck", timeout=0.1), method=method) as run:
        run.wait()
    assert [(row["status"], row["best"]) for row in read_csv()] == [("timeout", "-19.0")]


@FORK_AND_SERVER
def test_compiling_does_not_count_towards_the_timeout(method):
    Path("o.py").write_text("def f(problem, rng):\n    problem.distances\n    problem(problem.start(rng))")
    config = {"suite": "tsp", "instances": {"random": 30}, "budget": 1, "timeout": 0.3, "algorithms": "./o.py:f"}
    cold = os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())}
    with start_cli("run", write_config(base=config), method=method, env=cold) as run:
        assert run.wait() == 0
    assert [(row["status"], row["evaluations"]) for row in read_csv()] == [("ok", "30")]


SUITES = {
    "box": {"functions": 24, "dimensions": 20, "instances": 1},
    "pareto": {"suite": "bbob-biobj", "functions": 1, "dimensions": 2, "instances": 1},
    "tours": {"suite": "tsp", "instances": {"random": 300}, "start": "greedy"},
    "spins": {"suite": "ising", "instances": {"lattice": [30, 30], "couplings": "glass"}},
    "examples": {"suite": "classification", "instances": "iris"},
    "samples": {"suite": "distribution", "instances": "bars"},
    "magnet": {"suite": "magnet", "instances": 8},
}
PAIRINGS = [(name, kind) for name in ALGORITHMS for kind in ALGORITHMS.load_entry(name).kinds if kind in SUITES]
PAIRINGS.remove(("fast-tsp", "tours"))


@pytest.mark.parametrize(("name", "kind"), [*PAIRINGS, ({"use": "opt-ia", "surrogate": True}, "box")], ids=str)
def test_every_algorithm_is_compiled_in_advance_and_stops_on_time(name, kind, monkeypatch):
    monkeypatch.setattr(signal, "setitimer", lambda *_: (0, 0))  # the evaluation counter alone must stop it
    config = SUITES[kind] | {"budget": 10**11, "timeout": 0.05, "algorithms": {"a": name}}
    (trial,) = plan_trials(parse_config(Document(config)))
    warm_up(trial)
    with event.install_recorder("numba:compiler_lock") as compiled:
        finished = run_trial(trial)
    assert finished.status == "timeout"
    assert not compiled.buffer


def test_a_slow_start_responds_to_ctrl_c_and_the_timeout():
    config = {
        "suite": "tsp",
        "instances": {"random": 100_000},
        "start": "greedy",
        "budget": 1000,
        "algorithms": "opt-ia",
    }
    run_cli("run", write_config(base=config, timeout=0.3))
    assert int(read_csv()[0]["evaluations"]) < 20
    with start_cli("run", write_config(base=config), "--out", "other") as run:
        run.stderr.readline()
        time.sleep(1)
        run.send_signal(signal.SIGINT)
        assert run.wait(8) == 130


def test_a_function_that_has_used_openmp_runs_in_spawned_workers():
    Path("script.py").write_text(
        "import numba, numpy as np, optbench\n@numba.njit(parallel=True)\ndef f(x):\n    return (x * x).sum()\n"
        "f(np.ones(9))\ninstance = {'use': f, 'bounds': [1, 2]}\n"
        "print(optbench.run({'suite': 'custom', 'instances': instance, 'budget': 9, 'algorithms': 'pso'})"
        ".trials[0].status)"
    )
    assert run_python("script.py") == "ok\n"
