"""minionpy does not affect the rest of the process, and its absence is explained."""

import importlib.util
import sys
from pathlib import Path

import pytest
from helpers import run_cli, run_python, write_config

import optbench
from optbench.minionpy_loader import import_minionpy

RUN_CEC = """
import optbench
config = {"suite": "cec2022", "functions": 1, "dimensions": 10, "repeats": 2, "budget": 10, "algorithms": ["jso"]}
results = optbench.run(config, out="results", jobs=1)
optbench.minimize(lambda x: x @ x, [(-1, 1)] * 2, "jso", 50, 1)
"""
IMPORT_MATPLOTLIB = "import matplotlib.ft2font\n"
REPORT_AND_PLOT = """
optbench.report([results])
from matplotlib.figure import Figure
figure = Figure()
figure.subplots().plot([1, 2])
figure.savefig("plot.png")
assert not hasattr(matplotlib.ft2font, "missing_attribute")
"""


@pytest.mark.needs_minionpy
@pytest.mark.parametrize(
    "setup", [RUN_CEC + IMPORT_MATPLOTLIB, IMPORT_MATPLOTLIB + RUN_CEC], ids=["minionpy first", "matplotlib first"]
)
@pytest.mark.integration
def test_report_and_user_plot_work_after_a_cec_run(setup):
    run_python("-c", setup + REPORT_AND_PLOT)
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.needs_minionpy
def test_minionpy_exceptions_propagate():
    with pytest.raises(RuntimeError, match="only defined for D="):
        import_minionpy().minionpycpp.CEC2017Functions(1, 7)([[0.0] * 7])


@pytest.mark.needs_minionpy
@pytest.mark.parametrize("exception_type", [KeyError, KeyboardInterrupt, SystemExit])
@pytest.mark.integration
def test_objective_exceptions_propagate(exception_type):
    def objective(x):
        raise exception_type("from the objective")

    with pytest.raises(exception_type, match="from the objective"):
        optbench.minimize(objective, [(-1, 1)] * 2, "jso", 50, 1)


@pytest.fixture
def without_minionpy(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name, *rest: name != "minionpy" and find_spec(name, *rest))


@pytest.mark.parametrize(("extra", "key"), [("suites", "suite"), ("baselines", "algorithms")])
def test_missing_minionpy_is_explained(without_minionpy, extra, key):
    config = {"budget": 1, "algorithms": "pso"} | {key: {"suite": "cec2022", "algorithms": "jso"}[key]}
    message = " ".join(run_cli("run", write_config(base=config), "--dry-run", code=2).stderr.split())
    assert f'pip install ".[{extra}]"' in message
    assert ("It works on Python 3.14" in message) == (sys.version_info >= (3, 15))


@pytest.mark.integration
def test_list_does_not_import_minionpy():
    script = "import sys; sys.modules['minionpy'] = None; from optbench.cli import main; main(['list'])"
    assert "cec2022" in run_python("-c", script)
