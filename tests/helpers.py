import contextlib
import csv
import json
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import yaml
from click.testing import CliRunner

from optbench.analysis.sources import read_source
from optbench.cli import main
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.errors import InputError
from optbench.execution import local, pool
from optbench.registry import ALGORITHMS
from optbench.reports.series import compute_expected_runtimes
from optbench.results.measures import compute_measures, get_final_value
from optbench.results.results import Source, TrialResult
from optbench.results.storage import read_record
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import PythonObjective, create_c_objective
from optbench.spaces.spins.space import create_couplings
from optbench.spaces.tours.cities import create_cities

ROOT = Path(__file__).parents[1]
TINY_CONFIG = {"functions": [1, 8], "dimensions": 2, "instances": "1-2", "budget": 50, "algorithms": ["opt-ia"]}
SLOW_ALGORITHMS = ("bads", "tpe")  # milliseconds an evaluation
BOX_ALGORITHMS = [
    name for name in ALGORITHMS if "box" in ALGORITHMS.load_entry(name).kinds and name not in SLOW_ALGORITHMS
]
NETWORK_GUARD = """
import os, sys, sysconfig
purelib = sysconfig.get_path("purelib")
def guard(event, arguments):
    installed = event in ("open", "os.mkdir") and str(arguments[0]).startswith(purelib)
    writes = installed and (event == "os.mkdir" or arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes or event in ("socket.getaddrinfo", "socket.connect", "urllib.Request", "webbrowser.open"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(9)
sys.dont_write_bytecode = True
sys.addaudithook(guard)
"""


def get_public_data(name):
    """A file of the public test data, which is not part of the project."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not available")
    return path


def run_cli(*arguments, code=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def write_config(name="c.yaml", base=TINY_CONFIG, **changes):
    Path(name).write_text(yaml.safe_dump(base | changes, sort_keys=False), encoding="utf-8")
    return name


def read_csv(path="results/c/trials.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_files(directory):
    return {str(f.relative_to(directory)): f.read_bytes() for f in Path(directory).rglob("*") if f.is_file()}


def read_outputs(directory):
    """All that a run exports, but for the times."""
    directory = Path(directory)
    rows = [row | {"seconds": None} for row in read_csv(directory / "trials.csv")]
    return rows, (directory / "solutions.jsonl").read_bytes(), read_files(directory / "coco")


def search_box(algorithm, function, limit, lower=(-5, -5), upper=(5, 5), seed=1):
    """Run on a Python function. Returns every point evaluated, the controller and the best point."""
    points = []

    def record_point(x):
        points.append(x)
        return function(x)

    controller = TrialController(limit)
    objective = PythonObjective(record_point, len(lower))
    box = create_box(
        controller.counter, create_variables(np.array(lower, float), np.array(upper, float)), objective.compiled
    )
    algorithm.run(box, create_rng(seed))
    return np.array(points), controller, box.best


def create_unit_box(dimension):
    """For operators, which evaluate nothing."""
    return create_box(
        TrialController(1).counter,
        create_variables(np.zeros(dimension), np.ones(dimension)),
        create_c_objective(0, 0, dimension),
    )


def compute_sphere(x):
    return float(np.sum((x - 1) ** 2))


def search_space(algorithm, make_space, limit, seed=1):
    controller = TrialController(limit)
    space = make_space(controller.counter)
    algorithm.run(space, create_rng(seed))
    return controller, space.best


def create_random_cities(n, symmetric=True, seed=0):
    table = np.random.default_rng(seed).integers(1, 500, (n, n)) * (1 - np.eye(n, dtype=int))
    return create_cities("EXPLICIT", table + table.T * symmetric)


def compute_tour_length(table, tour):
    return table[tour, np.roll(tour, -1)].sum()


def create_random_couplings(n, seed=0):
    """The couplings, and J as an upper triangle."""
    rng = np.random.default_rng(seed)
    j = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < 6 / n), 1)
    return create_couplings(np.argwhere(j), j[j != 0], rng.normal(size=n)), j


def compute_energy(j, h, x):
    return -x @ j @ x - h @ x


def assert_cocopp_agrees(path, logs, unlogged=0):
    """The runtimes and ERTs that a report takes from `path` are those that cocopp itself reads from `logs`."""
    results = read_source(Path(path))
    code = f"""
import json, numpy as np
from optbench.reports.cocopp_session import open_cocopp_session
with open_cocopp_session() as cocopp:
    cocopp.genericsettings.balance_instances = False
    targets = {results.targets.tolist()}
    sets = [(d.funcId, d.dim, np.array(d.detEvals(targets)).T, d.detERT(targets)) for d in cocopp.load({str(logs)!r})]
print(json.dumps(sets, default=lambda array: array.tolist()))
"""
    expected = json.loads(run_python("-c", NETWORK_GUARD + code))
    assert sum(len(hits) for _, _, hits, _ in expected) == len(results.trials)
    for function, dimension, hits, ert in expected:
        trials = [trial for trial in results.trials if (trial.number, trial.dimension) == (function, dimension)]
        evaluations = [trial.limit if trial.status == "failed" else trial.evaluations for trial in trials]
        runtimes = np.array([trial.runtimes for trial in trials])
        np.testing.assert_array_equal(runtimes, np.nan_to_num(hits, nan=np.inf))
        np.testing.assert_allclose(compute_expected_runtimes(runtimes, np.array(evaluations)), ert, atol=unlogged)


def set_start_method(monkeypatch, method):
    for module in (local, pool):
        monkeypatch.setattr(module, "choose_start_method", lambda: method)


@contextlib.contextmanager
def start_cli(*arguments, method="fork", **options):
    """The command, as a process of its label_traces, whose workers are started by that method."""
    program = "from optbench import cli\nfrom optbench.execution import local, pool\n"
    program += f"local.choose_start_method = pool.choose_start_method = lambda: {method!r}"
    command = [sys.executable, "-c", f"{program}\ncli.main()", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def count_stored_trials(directory):
    """How many trials the record holds."""
    try:
        with read_record(Path(directory)) as record:
            return len(record.load_reusable_keys(None))
    except InputError, sqlite3.Error:
        return 0


def are_terminated(processes):
    def is_terminated(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_terminated, processes))


def build_results(traces, reference, targets, limit=1000, suite="custom"):
    """Results from {label: [rows of (evaluation, value) for each trial]}. Trials take turns on two problems."""
    names = ["p", "q"]
    ends = {
        name: [get_final_value(t) for label_traces in traces.values() for t in label_traces[k::2]]
        for k, name in enumerate(names)
    }
    references = {name: reference.resolve_best_found(ends[name], targets) for name in names}
    trials = []
    for label, label_traces in traces.items():
        for k, trace in enumerate(label_traces):
            identity, measures = (
                (label, names[k % 2], 1, 1, k // 2 + 1, 0),
                compute_measures(trace, references[names[k % 2]], targets, limit),
            )
            trials.append(TrialResult(*identity, "ok", limit, None, 0.0, "", 1, "", trace, **measures))
    return Source(
        directory=Path("made-up"), metadata=SuiteMetadata(suite), targets=targets, references=references, trials=trials
    )


def build_trace(rng, end, at=None, start=1e3, limit=1000):
    """A made-up trace that falls from `start` above `end`, and reaches it at that evaluation."""
    at = at or int(rng.integers(20, limit))
    evaluations = np.unique([1, *rng.integers(1, at, 8), at])
    return np.column_stack(
        [evaluations, end + np.append(start * np.sort(rng.random(len(evaluations) - 1) ** 4 + 1e-6)[::-1], 0)]
    )
