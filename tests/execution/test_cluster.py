"""Shards, and a real Dask cluster on loopback, give the outputs of a local run."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import (
    ROOT,
    are_terminated,
    count_stored_trials,
    read_csv,
    read_outputs,
    run_cli,
    set_start_method,
    start_cli,
    wait_until,
    write_config,
)

import optbench
from optbench.results.storage import read_record

pytestmark = pytest.mark.integration

SEARCH = """
import time

def search(problem, rng):
    from parts.moves import shuffled

    time.sleep(0.03)
    while True:
        problem(shuffled(problem, rng))
"""


@pytest.fixture
def experiment():
    """A user's optimiser in two files, and a TSP file."""
    Path("my.search.py").write_text(SEARCH)
    Path("parts").mkdir()
    Path("parts/moves.py").write_text("def shuffled(problem, rng):\n    return rng.permutation(problem.dimension)")
    cities = "".join(f"{k} {k * k % 37} {k * 7 % 23}\n" for k in range(1, 26))
    Path("a.tsp").write_text(f"TYPE: TSP\nDIMENSION: 25\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n{cities}")
    algorithms = {"mine": "./my.search.py:search", "annealing": "simulated-annealing"}
    write_config(base={"suite": "tsp", "instances": "a.tsp", "repeats": 100, "budget": 20, "algorithms": algorithms})
    run_cli("run", "c.yaml", "--out", "local")
    return read_outputs("local")


@pytest.fixture
def cluster(tmp_path_factory):
    """Yield the scheduler's address, and a function that starts a worker with two threads in another directory."""
    home = tmp_path_factory.mktemp("cluster")
    processes = []

    def start_process(module, *arguments, **environment):
        command = [sys.executable, "-m", f"distributed.cli.{module}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "s.json", *arguments]
        processes.append(subprocess.Popen(command, cwd=home, env=os.environ | environment, stderr=subprocess.DEVNULL))
        return psutil.Process(processes[-1].pid)

    start_process("dask_scheduler", "--port", "0")
    scheduler_json = wait_until(lambda: (home / "s.json").exists() and (home / "s.json").read_text())
    yield (
        json.loads(scheduler_json)["address"],
        lambda **env: start_process("dask_worker", "--nthreads", "2", "--no-nanny", **env),
    )
    for process in processes:
        process.kill()
        process.wait()


def test_a_killed_dask_worker_changes_no_output(experiment, cluster):
    address, add_worker = cluster
    killed_worker = add_worker()
    add_worker()
    with start_cli("run", "c.yaml", "--scheduler", address, "--out", "remote") as run:
        wait_until(lambda: count_stored_trials("remote"))
        for name in ("a.tsp", "my.search.py", "parts/moves.py"):  # so that no worker can be reading them
            Path(name).unlink()
        descendants = wait_until(lambda: killed_worker.children(recursive=True))
        killed_worker.kill()
        assert count_stored_trials("remote") < 200
        assert run.wait(200) == 0, run.stderr.read()
    assert read_outputs("remote") == experiment
    wait_until(lambda: are_terminated(descendants))


def test_a_cluster_handles_threads_crashes_and_ctrl_c_as_a_local_run_does(cluster):
    address, add_worker = cluster
    worker = add_worker()
    Path("o.py").write_text("import os\ndef crash(problem, rng):\n    os._exit(3)")
    algorithms = {"a": "opt-ia", "b": "./o.py:crash"}
    write_config(suite="bbob-noisy", functions="101-106", budget=2000, algorithms=algorithms)
    run_cli("run", "c.yaml", "--out", "local", code=1)
    assert "exit code 3" in run_cli("run", "c.yaml", "--scheduler", address, "--out", "remote", code=1).stderr
    assert read_outputs("remote") == read_outputs("local")

    with start_cli("run", write_config(functions=24, budget=10**12), "--scheduler", address) as run:
        wait_until(lambda: len(worker.children(recursive=True)) > len(worker.children()))
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 130
    wait_until(lambda: are_terminated(worker.children(recursive=True)))


def test_another_version_on_the_cluster_is_rejected(cluster):
    address, add_worker = cluster
    shutil.copytree(ROOT / "optbench", "other/optbench")
    Path("other/optbench/core/more.py").write_text("changed = True")
    add_worker(PYTHONPATH=str(Path("other").absolute()))
    assert "same versions" in run_cli("run", write_config(), "--scheduler", address, code=2).stderr
    assert count_stored_trials("results/c") == 0


def test_users_code_reaches_spawned_workers(experiment, monkeypatch):
    set_start_method(monkeypatch, "spawn")
    run_cli("run", "c.yaml", "--out", "spawned")
    assert read_outputs("spawned") == experiment


def test_three_shards_merge_into_the_complete_experiment(experiment):
    shards = [f"results/c-{k}-of-3" for k in (1, 2, 3)]
    for k in (1, 2, 3):
        run_cli("run", "c.yaml", "--shard", f"{k}/3")
    assert [len(read_csv(f"{shard}/trials.csv")) for shard in shards] == [67, 67, 66]
    message = run_cli("merge", *shards[:2], "--out", "joined", code=1).stderr
    assert "Missing 66 trials" in message
    assert "mine on a, dimension 25, instance 1, repeat 3\n" in message
    run_cli("merge", "joined", shards[2], shards[0], "--out", "joined")
    assert read_outputs("joined") == experiment
    assert "0 to run" in run_cli("run", "c.yaml", "--out", "joined").stderr


def test_a_shard_stores_only_its_plan_rows_and_shards_merge_incrementally(experiment):
    for k in (3, 1):
        run_cli("run", "c.yaml", "--shard", f"{k}/3", "--out", "two")
    run_cli("run", "c.yaml", "--shard", "2/3", "--out", "one")
    for directory, rows in (("one", 67), ("two", 133)):
        with read_record(Path(directory)) as storage:
            assert len(storage.load_plan()) == rows
            assert not storage.get_previous()
        assert optbench.load(directory).missing_count == 200 - rows
    run_cli("merge", "one", "--out", "joined", code=1)
    run_cli("merge", "two", "--out", "joined")
    assert read_outputs("joined") == experiment


def test_shards_of_different_experiments_are_rejected():
    run_cli("run", write_config(), "--shard", "1/2", "--out", "a")
    run_cli("run", write_config(seed=2), "--shard", "2/2", "--out", "b")
    assert "configs differ" in run_cli("merge", "a", "b", "--out", "joined", code=2).stderr
    for shard in ("0/2", "3/2", "2", "a/b"):
        assert "K/N" in run_cli("run", "c.yaml", "--shard", shard, code=2).stderr
    assert not Path("joined").exists()
    assert not Path("results").exists()


def test_the_journal_is_synchronised_with_the_cluster_in_both_directions(cluster):
    address, add_worker = cluster
    killed_worker = add_worker()
    calls = Path("calls").absolute()
    Path("f.py").write_text(
        f"import time\ndef loss(x):\n    open({str(calls)!r}, 'a').write('.')\n    time.sleep(0.1)\n    return x @ x"
    )
    config = {"suite": "custom", "instances": {"use": "./f.py:loss", "bounds": [-1, 2]}, "algorithms": "pso"}
    with start_cli("run", write_config(base=config, budget=30), "--scheduler", address) as run:
        wait_until(lambda: run.poll() is not None or (calls.exists() and calls.stat().st_size > 15))
        assert run.poll() is None, run.stderr.read()
        killed_worker.kill()
        add_worker()
        assert run.wait(200) == 0, run.stderr.read()
    call_count = calls.stat().st_size
    assert 30 <= call_count <= 36  # a restart would need at least 46
    run_cli("run", write_config(base=config, budget=33), "--scheduler", address)
    run_cli("run", write_config(base=config, budget=35))
    assert calls.stat().st_size == call_count + 5
    assert len(read_csv("results/c/evaluations/pso/loss-1.csv")) == 35


def test_data_on_the_workers_decides_whether_a_trial_is_reused(cluster):
    address, add_worker = cluster
    worker_data = Path(add_worker().cwd(), "data.txt")
    Path("data.txt").write_text("1")
    Path("f.py").write_text(
        "import subprocess\ndef loss(x):\n    return float(subprocess.check_output(['cat', 'data.txt']))"
    )
    base = {"suite": "custom", "evaluations": 2, "repeats": 1, "algorithms": ["random-search"]}
    config = write_config(base=base, instances=[{"use": "./f.py:loss", "bounds": [[0, 1]]}])
    for value, expected_count in ((2, 1), (2, 0), (1000, 1)):
        worker_data.write_text(str(value))
        assert f"{expected_count} to run" in run_cli("run", config, "--scheduler", address).stderr
        assert float(read_csv()[0]["best"]) == value
