"""After any interruption or failure, the record contains the finished trials and no partial one."""

import contextlib
import random
import resource
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import cocoex
import psutil
import pytest
from helpers import (
    TINY_CONFIG,
    are_terminated,
    count_stored_trials,
    read_csv,
    read_outputs,
    run_cli,
    start_cli,
    wait_until,
    write_config,
)

import optbench
from optbench.config.document import Document
from optbench.config.experiment import parse_config
from optbench.execution.plan import plan_trials
from optbench.execution.trial import run_trial
from optbench.problems.coco import problem as coco
from optbench.results.migrations import RECORD_FORMAT
from optbench.results.storage import read_record
from optbench.results.writer import write_record

pytestmark = pytest.mark.integration

ENDLESS = {"functions": 24, "budget": 10**12, "algorithms": ["random-search"]}


def test_twenty_kills_change_nothing():
    write_config(functions="1-24", instances="1-15", budget=3000, algorithms=["opt-ia", "random-search"])
    run_cli("run", "c.yaml", "--out", "undisturbed")
    rng = random.Random(1)
    stored_count = 0
    for kill in range(20):
        with start_cli("run", "c.yaml", "-j", 2, "--out", "killed") as run:
            parent = psutil.Process(run.pid)
            if kill < 2:  # while it starts
                time.sleep(rng.uniform(0, 1))
            elif kill < 19:
                target_count = min(stored_count + rng.randint(1, 20), 720)
                wait_until(lambda target_count=target_count: count_stored_trials("killed") >= target_count)
            else:  # while it exports
                wait_until(lambda: Path("killed/.optbench-staging").exists() or run.poll() is not None)
            workers = []
            before = count_stored_trials("killed")
            with contextlib.suppress(psutil.NoSuchProcess):
                workers = parent.children()
                if workers and kill % 3 == 0:
                    workers[0].kill()
                    time.sleep(0.02)
            run.kill()
        wait_until(lambda workers=workers: are_terminated(workers))
        stored_count = count_stored_trials("killed")
        assert stored_count >= before
    run_cli("run", "c.yaml", "--out", "killed")
    assert read_outputs("killed") == read_outputs("undisturbed")


def test_ctrl_c_stops_a_compiled_loop_and_says_how_to_resume():
    run_cli("run", write_config(algorithms=["random-search"]), "--out", "compiled")
    with start_cli("run", write_config(**ENDLESS)) as run:
        workers = wait_until(psutil.Process(run.pid).children)
        wait_until(lambda: workers[0].cpu_times().user > 0.2)
        run.send_signal(signal.SIGINT)
        assert run.wait(30) == 130
        assert "resume" in run.stderr.read()
        assert are_terminated(workers)


def test_a_killed_worker_fails_one_trial_which_the_next_run_retries():
    Path("o.py").write_text(
        "import os\ndef f(problem, rng):\n    try:\n        os.mkdir('once')\n        os.kill(os.getpid(), 9)\n"
        "    except FileExistsError:\n        problem([0, 0])"
    )
    assert "1 trial failed" in run_cli("run", write_config(algorithms={"a": "./o.py:f"}), code=1).stderr
    assert "1 to run, 3 reused" in run_cli("run", "c.yaml").stderr


@pytest.mark.parametrize("hang", ["time.sleep(999)", "any(iter(int, 1))"])
def test_a_hang_times_out_only_one_trial(hang):
    """The second statement never returns from C code, so its process must be killed."""
    Path("o.py").write_text(f"import time\ndef f(problem, rng):\n    problem([0, 0])\n    {hang}")
    run_cli("run", write_config(functions=1, instances=1, timeout=0.5, algorithms={"a": "./o.py:f", "b": "opt-ia"}))
    hung, other = read_csv()
    assert (hung["status"], other["status"]) == ("timeout", "ok")
    sphere = cocoex.BareProblem("bbob", 1, 2, 1)
    assert float(hung["best"]) == sphere([0, 0]) == pytest.approx(float(hung["error"]) + sphere.best_value())


@pytest.mark.parametrize(("size", "dimension"), [(40_000, 2), (100_000, 2), (40_000, 40)])
def test_a_full_disk_is_an_error_and_truncates_no_log(size, dimension):
    run_cli("run", write_config(dimensions=dimension, instances="1-15", budget=500), "--out", "complete")
    with start_cli("run", "c.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))) as run:
        message = run.stderr.read()
        assert run.wait() in (1, 2)
        assert "Error: " in message
        assert "Traceback" not in message
    assert not Path("results/c/coco").exists()
    run_cli("run", "c.yaml")
    assert read_outputs("results/c") == read_outputs("complete")


def test_a_second_run_in_the_directory_is_rejected():
    with write_record(Path("results/c")), start_cli("run", write_config()) as run:
        assert run.wait() == 2
        assert "another run" in run.stderr.read()


def test_outputs_that_were_changed_or_removed_are_written_again():
    run_cli("run", write_config())
    before = read_outputs("results/c")
    for damage in (lambda file: file.unlink(), lambda file: time.sleep(0.02) or file.write_text("")):
        damage(Path("results/c/trials.csv"))
        run_cli("run", "c.yaml")
        assert read_outputs("results/c") == before


@pytest.mark.parametrize("version", range(1, RECORD_FORMAT + 1))
@pytest.mark.parametrize("suite", ["bbob", "tsp", "custom"])
def test_a_record_of_each_format_loads_completely(version, suite):
    shutil.copytree(Path(__file__).parent / "records" / f"{suite}-format-{version}", "old")
    expected_rows = read_csv("old/trials.csv")
    content = Path("old/results.sqlite").read_bytes()
    Path("old/trials.csv").unlink()
    with contextlib.closing(sqlite3.connect("old/results.sqlite")) as db:
        traces = [
            trace for (trace,) in db.execute("SELECT trace FROM plan JOIN trials USING (key) ORDER BY plan.rowid")
        ]
    trials = optbench.load("old").trials
    assert [trial.values.tobytes() for trial in trials] == traces
    if (suite, version) != ("custom", 1):  # whose targets came from the first values
        assert [trial.score for trial in trials] == pytest.approx([float(row["score"]) for row in expected_rows])
    run_cli("merge", "old", "--out", "new")
    run_cli("report", "old")
    assert Path("old/results.sqlite").read_bytes() == content
    run_cli("merge", "new", "--out", "old")  # which upgrades it in place
    for directory in ("new", "old"):
        assert [row["best"] for row in read_csv(f"{directory}/trials.csv")] == [row["best"] for row in expected_rows]


@pytest.mark.parametrize(
    "config",
    [
        "instances: 1-1000000000",
        "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12)),
        "suite: tsp\ninstances: huge.tsp",
        "suite: ising\ninstances: 100000x100000",
    ],
    ids=["instances", "aliases", "cities", "spins"],
)
def test_input_past_a_limit_is_rejected_within_a_gigabyte(config, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    Path("huge.tsp").write_text("TYPE: TSP\nDIMENSION: 1000000000\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0")
    Path("c.yaml").write_text(f"budget: 1\nalgorithms: ga\n{config}")
    with start_cli("run", "c.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))) as run:
        assert len(run.stderr.readlines()) == 1
        assert run.wait() == 2


def test_after_sigterm_the_record_alone_contains_the_finished_trials():
    Path("o.py").write_text("import time\ndef f(problem, rng):\n    time.sleep(0.05)\n    problem([[0, 0]] * 100)")
    with start_cli("run", write_config(functions="1-24", algorithms={"a": "./o.py:f"}), "-j", 1) as run:
        stored_count = wait_until(lambda: count_stored_trials("results/c"))
        run.terminate()
        assert run.wait() == 130
    assert {path.name for path in Path("results/c").iterdir()} - {".optbench.lock"} == {"results.sqlite"}
    assert stored_count <= count_stored_trials("results/c") < 48


def test_a_reader_does_not_block_a_run_and_keeps_its_snapshot():
    run_cli("run", write_config())
    with read_record(Path("results/c")) as storage:
        before = [trial.key for trial in storage.iterate_finished()]
        run_cli("run", write_config(seed=2))
        assert [trial.key for trial in storage.iterate_finished()] == before


@pytest.mark.parametrize("intact_fraction", [0.1, 0.5, 0.9])
def test_a_damaged_record_raises_an_input_error(intact_fraction):
    run_cli("run", write_config(instances="1-15"))
    path = Path("results/c/results.sqlite")
    content = path.read_bytes()
    path.write_bytes(content[: int(intact_fraction * len(content))].ljust(len(content), b"\xff"))
    Path("results/c/trials.csv").unlink()
    assert "results.sqlite is damaged" in run_cli("run", "c.yaml", code=2).stderr


@pytest.mark.parametrize("suffix", ["dat", "tdat", "rdat", "mdat", "info"])
def test_a_log_that_a_full_disk_truncated_fails_its_trial(suffix, monkeypatch):
    def truncate_logs(directory, prefix="", original=coco._read_and_remove_files):
        return [
            (name, text[:-3] if name.endswith(f".{suffix}") else text) for name, text in original(directory, prefix)
        ]

    monkeypatch.setattr(coco, "_read_and_remove_files", truncate_logs)
    output = run_trial(plan_trials(parse_config(Document(TINY_CONFIG)))[0])
    assert output.status == "failed"
    assert "Is the disk" in output.message
