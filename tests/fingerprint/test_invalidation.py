"""A stored trial is reused exactly as long as none of its inputs changes."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from helpers import ROOT, read_csv, run_cli, run_python, start_cli, wait_until, write_config

import optbench
from optbench.execution import plan

pytestmark = pytest.mark.integration

CUSTOM = {"suite": "custom", "budget": 2, "repeats": 2, "algorithms": ["random-search"]}
MODULE_HEADER = (
    "import functools, os, subprocess, sys, numpy as np\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
)


def run_experiment(source=None, **instance):
    """Return the number of trials that ran, the rounded worst `best`, and stderr."""
    if source is not None:
        Path("f.py").write_text(MODULE_HEADER + source)
    config = write_config(base=CUSTOM, instances={"use": "./f.py:loss", "bounds": [0, 1e-9]} | instance)
    stderr = run_cli("run", config, "-j", 1).stderr
    return int(re.search(r"(\d+) to run", stderr)[1]), round(max(float(row["best"]) for row in read_csv())), stderr


@pytest.mark.parametrize(
    "source",
    [
        "N = float((HERE / 'data/n.txt').read_text())\ndef loss(x): return N",
        "def loss(x): return np.loadtxt('data/n.txt')",
        "n = functools.cache(lambda: float(open('data/n.txt').read()))\ndef loss(x): return n()",
        "def loss(x): return float(subprocess.check_output(['cat', 'data/n.txt']))",
        "from reader import N\ndef loss(x): return N",
        "def loss(x):\n    import reader\n    return reader.N",
    ],
    ids=["on loading", "in each call", "in the first trial only", "by a program", "by a module", "by a late import"],
)
def test_edited_data_file_invalidates_the_trials_that_used_it(source):
    Path("data").mkdir()
    Path("data/n.txt").write_text("1")
    Path("reader.py").write_text("N = float(open('data/n.txt').read())")
    assert run_experiment(source)[:2] == (2, 1)
    assert run_experiment()[:2] == (0, 1)
    Path("data/n.txt").write_text("2")
    trial_count, best, stderr = run_experiment()
    assert (trial_count, best) == (2, 2)
    assert "because data/n.txt changed" in stderr
    assert run_experiment()[0] == 0


def test_new_file_invalidates_the_trials_that_listed_its_directory():
    Path("data").mkdir()
    assert run_experiment("def loss(x): return len(os.listdir('data'))")[:2] == (2, 0)
    Path("data/more").touch()
    assert run_experiment()[:2] == (2, 1)


@pytest.mark.parametrize("import_statement", ["import named as model", "model = __import__('un' + 'named')"])
def test_edited_module_on_an_extended_sys_path_invalidates_trials(import_statement):
    Path("src").mkdir()
    source = f"sys.path.insert(0, str(HERE / 'src'))\n{import_statement}\ndef loss(x): return model.N"
    for value in (1, 1000):
        Path("src/unnamed.py" if "+" in import_statement else "src/named.py").write_text(f"N = {value}")
        assert run_experiment(source)[:2] == (2, value)


def test_output_files_and_formatting_invalidate_no_trial():
    source = (
        "def loss(x):\n    Path('in.txt').write_text(str(x[0]))\n    print(x, file=open('log.txt', 'a'))\n"
        "    subprocess.run('cat in.txt > out.txt', shell=True)\n    return float(open('out.txt').read())\n"
    )
    assert run_experiment(source)[0] == 2
    for name in ("in.txt", "out.txt", "log.txt"):
        Path(name).write_text("7")
    assert (
        run_experiment(f"# a comment\n\n{source}".replace("(x):", '( x ):\n    "A docstring."').replace("'a'", '"a"'))[
            0
        ]
        == 0
    )


def test_depends_declares_untracked_input_files():
    Path("meshes").mkdir()
    Path("meshes/a.msh").write_text("1")
    source = "def loss(x): return float(subprocess.check_output('cat meshes/*', shell=True))"
    assert run_experiment(source, depends="meshes/*.msh")[:2] == (2, 1)
    assert run_experiment(depends=["meshes"])[0] == 0
    Path("meshes/a.msh").write_text("5")
    assert run_experiment(depends="meshes/*.msh")[:2] == (2, 5)
    instance = {"use": "./f.py:loss", "bounds": [0, 1], "depends": "nope/*"}
    assert "matches no file" in run_cli("run", write_config(base=CUSTOM, instances=instance), code=2).stderr


def test_data_file_of_an_optimiser_invalidates_only_its_trials():
    Path("o.py").write_text("def f(problem, rng):\n    problem([float(open('x.txt').read())])")
    Path("f.py").write_text("def loss(x):\n    return x[0]")
    config = CUSTOM | {"instances": {"use": "./f.py:loss", "bounds": [0, 9]}, "algorithms": ["./o.py:f", "pso"]}
    for x, expected in (("1", "4 to run"), ("2", "2 to run")):
        Path("x.txt").write_text(x)
        assert expected in run_cli("run", write_config(base=config), "-j", 1).stderr


def test_copied_project_tracks_the_copied_data():
    Path("a").mkdir()
    os.chdir("a")
    Path("n.txt").write_text("1")
    run_experiment("def loss(x): return float((HERE / 'n.txt').read_text())")
    os.chdir(shutil.copytree(".", "../b"))
    assert run_experiment()[0] == 0
    Path("n.txt").write_text("2")
    assert run_experiment()[:2] == (2, 2)


SCRIPT = """
import optbench, model, numpy as np
from dataclasses import dataclass
@dataclass
class Weights:
    table: np.ndarray
    def cost(self, x):
        return model.N + self.table[0] + ("a" in {"a", "b", "c", "d"})
weights, log = Weights(np.zeros(2)), open("calls", "w")
def loss(x):
    print(file=log)
    return weights.cost(x)
def step(rng): return rng.random(1)
def search(problem, rng, mutate): problem(mutate(rng))
instance = {"use": loss, "bounds": [0, 1]}
config = {"suite": "custom", "instances": instance, "budget": 3, "algorithms": {"a": {"use": search, "mutate": step}}}
print(optbench.run(config, jobs=1).trials[0].best, len(open("calls").read()))
"""


def test_interactive_functions_are_fingerprinted_by_content():
    Path("model.py").write_text("N = 1")
    assert run_python("-B", "-", input=SCRIPT) == "2.0 3\n"
    assert run_python("-B", "-", input=f"# a comment\n{SCRIPT}") == "2.0 0\n"
    assert run_python("-B", "-", input=SCRIPT.replace("np.zeros", "np.ones")) == "3.0 3\n"
    Path("model.py").write_text("N = 100")
    assert run_python("-B", "-", input=SCRIPT) == "101.0 3\n"


def test_source_digest_covers_only_imported_code():
    shutil.copytree(ROOT / "optbench", "optbench")
    program = (
        "from optbench.fingerprint.source_digest import hash_builtin_modules as d; print(d('optbench.algorithms.pso'))"
    )

    def hash_after_appending(file, addition):
        Path("optbench", file).write_text(Path("optbench", file).read_text() + addition)
        return run_python("-B", "-c", program, env=os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())})

    first = hash_after_appending("algorithms/pso.py", "")
    assert (
        hash_after_appending("algorithms/pso.py", "# a comment\n")
        == hash_after_appending("algorithms/nsga2.py", "A = 1\n")
        == first
    )
    assert hash_after_appending("core/counter.py", "A = 1\n") != first


def test_library_upgrade_retains_previous_results_until_the_rerun_completes(monkeypatch):
    run_cli("run", write_config())
    previous_table = optbench.load("results/c").table()
    monkeypatch.setattr(
        plan, "_get_version", lambda name, real=plan._get_version: "9.9" if name == "numpy" else real(name)
    )
    assert re.search(
        r"numpy went from \S+ to 9.9", run_cli("run", "c.yaml", "--shard", "1/2", "--out", "results/c").stderr
    )
    assert optbench.load("results/c").table() == previous_table
    assert "unfinished (2 of 4 trials)" in run_cli("report").stdout
    assert len(optbench.load("results/c", unfinished=True).trials) == 2
    run_cli("run", "c.yaml")
    assert optbench.load("results/c").versions["numpy"] == "9.9"


def test_a_resume_finishes_an_interrupted_refresh():
    Path("f.py").write_text("import os, time\ndef loss(x):\n    time.sleep(0.02)\n    return float(os.environ['N'])")
    write_config(base=CUSTOM, repeats=30, instances={"use": "./f.py:loss", "bounds": [0, 1]})
    with start_cli("run", "c.yaml", env=os.environ | {"N": "0"}) as first:
        assert first.wait() == 0
    with start_cli("run", "c.yaml", "--fresh", "-j", 1, env=os.environ | {"N": "100"}) as refresh:
        wait_until(lambda: list(Path().glob("results/c/evaluations/*/*.earlier-1.csv"))[2:])
        refresh.send_signal(signal.SIGINT)
        assert refresh.wait() == 130
    assert {trial.best for trial in optbench.load("results/c").trials} == {0}
    with start_cli("run", "c.yaml", env=os.environ | {"N": "100"}) as resumed:
        assert resumed.wait() == 0
    assert {row["best"] for row in read_csv()} == {"100.0"}
