import base64
import contextlib
import json
import re
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest
from helpers import ROOT, read_files, run_cli, write_config
from hypothesis import given
from hypothesis import strategies as st

import optbench
from optbench.redaction import redact_config, redact_labels, redact_paths, summarize_failure

MARKER = "S3CR3T"
OBJECTIVES = """
import os
import credentials

def compute_loss(x, api_key):
    return x @ x

def raise_error(x, api_key):
    raise ValueError(f"{api_key} {os.environ['TOKEN']} {credentials.PASSWORD} {os.getcwd()}")
"""
OPTIMIZER = """
import credentials

def optimize(problem, rng, data=None):
    problem(problem.start(rng))
"""
ARGS = {"api_key": f"{MARKER}_args"}
FUNCTION = {"use": "./objectives.py:compute_loss", "bounds": [[0, 1]], "args": ARGS}
FAILING_FUNCTION = FUNCTION | {"use": "./objectives.py:raise_error"}
COMMAND = {"command": ["sh", "-c", "echo $1", f"--token={MARKER}_command", "{x1}"], "bounds": [[0, 1]]}
FAILING_COMMAND = COMMAND | {"name": "crash", "command": ["sh", "-c", "echo $0 $TOKEN >&2; exit 3", MARKER, "{x1}"]}
CONFIG = {"suite": "custom", "evaluations": 2, "algorithms": ["random-search"], "instances": [FUNCTION]}
CHECK = ("check", "c.yaml", "--junit", "shared/junit.xml", "--markdown", "shared/comment.md", "--jobs", 1)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands need sh")


@pytest.fixture
def project(tmp_path, monkeypatch):
    directory = tmp_path / f"{MARKER} directory"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("TOKEN", f"{MARKER}_environment")
    Path("credentials.py").write_text(f"PASSWORD = '{MARKER}_module'\n")
    Path("objectives.py").write_text(OBJECTIVES)
    Path("optimizer.py").write_text(OPTIMIZER)
    return directory


def find_leaks(directory):
    """Return the files that contain the marker or an absolute path, as text or in a base64 payload."""
    contents = read_files(directory)
    assert contents
    leaks = []
    for name, content in contents.items():
        payloads = re.findall(rb"base64,((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/=]{4})?)", content)
        text = b"\n".join([name.encode(), content, *map(base64.b64decode, payloads)]).decode(errors="replace")
        if any(secret in text for secret in (MARKER, Path.cwd().parent.name, str(ROOT), sys.prefix)):
            leaks.append(name)
    return leaks


def run_check(*arguments, code=0):
    return run_cli(*CHECK, "--baseline", Path("shared/baseline.json").absolute(), *arguments, code=code)


@pytest.mark.integration
def test_a_report_contains_no_secrets(project):
    sweep = {"use": f"../{project.name}/optimizer.py:optimize", "sweep": {"data": [f"{project}/a.csv", str(project)]}}
    instances = [FUNCTION, FAILING_FUNCTION, COMMAND, FAILING_COMMAND]
    algorithms = [f"{project}/optimizer.py:optimize", {"swept": sweep}]
    run_cli("run", write_config(base=CONFIG, instances=instances, algorithms=algorithms, folder=str(project)), code=1)
    run_cli("report", project / "results/c", "--versus", algorithms[0])
    assert find_leaks("results/c/report") == []
    page = Path("results/c/report/index.html").read_text("utf-8")
    assert "ValueError in objectives.py, line 9" in page
    assert "it ended with exit code 3" in page


@pytest.mark.integration
def test_a_comparison_does_not_name_the_working_directory(project):
    run_cli("run", write_config(base=CONFIG), "--out", ".")
    run_cli("run", "c.yaml", "--out", "results/c")
    shutil.copytree("results", "../other/results")
    run_cli("report", ".", "results/c", "../other/results/c", "--out", "shared")
    assert find_leaks("shared") == []


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.integration
def test_a_report_of_a_released_record_contains_no_secrets(project, version):
    shutil.copytree(ROOT / f"tests/results/records/custom-format-{version}", "old")
    with contextlib.closing(sqlite3.connect("old/results.sqlite")) as database, database:
        description = json.loads(database.execute("SELECT description FROM experiment").fetchone()[0])
        description["config"]["instances"][0] |= COMMAND | {"args": ARGS, "use": f"{project}/objectives.py:f"}
        description["provenance"] = {"code": {f"../{project.name}/credentials.py": {"sha256": "0", "text": MARKER}}}
        database.execute("UPDATE experiment SET description = ?", [json.dumps(description)])
        database.execute("UPDATE trials SET status = 'failed', message = ? WHERE rowid = 1", [f"no {MARKER}"])
    run_cli("report", "old")
    assert find_leaks("old/report") == []


@pytest.mark.integration
def test_a_baseline_contains_no_secrets(project):
    write_config(base=CONFIG, instances=[FUNCTION, COMMAND], repeats=4, algorithms=[f"{project}/optimizer.py:optimize"])
    run_check("--update")
    assert find_leaks("shared") == []


@pytest.mark.integration
def test_a_released_baseline_with_an_absolute_label_still_matches(project):
    label = f"{project}/optimizer.py:optimize"
    write_config(base=CONFIG, repeats=8, algorithms=[label])
    run_check("--update")
    baseline = Path("shared/baseline.json")
    baseline.write_text(baseline.read_text().replace("optimizer.py:optimize", label))
    assert "every run is identical" in run_check().stdout


@pytest.mark.parametrize(
    ("instance", "exit_code"),
    [(FAILING_FUNCTION, 1), (FAILING_COMMAND, 1), (COMMAND | {"command": [f"./{MARKER}", "{x1}"]}, 2)],
)
@pytest.mark.integration
def test_check_prints_errors_in_the_terminal_only(project, instance, exit_code):
    write_config(base=CONFIG, instances=[instance], repeats=8)
    assert MARKER in run_check("--update", code=exit_code).stderr
    assert find_leaks("shared") == []


@pytest.mark.parametrize("use", ["./optimizer.py:optimize", "optimizer:optimize"])
@pytest.mark.integration
def test_the_record_stores_the_source_of_named_optimizers_only(project, use):
    code = optbench.run(write_config(base=CONFIG, algorithms=[use])).code
    assert {name: file.get("text") for name, file in code.items()} == {
        "credentials.py": None,
        "objectives.py": None,
        "optimizer.py": OPTIMIZER,
    }


@pytest.mark.integration
def test_an_animation_contains_no_path(project):
    run_cli("show", f"{project}/optimizer.py:optimize", "--evaluations", 5, "--out", "shared")
    assert find_leaks("shared") == []


@pytest.mark.parametrize("text", ["DE/rand/1", "a [/s] b [/t]", "a / b / c", "./a/b.py:f", "https://example.org/a/b"])
def test_text_without_an_absolute_path_is_unchanged(text):
    assert redact_paths(text) == text


@given(
    root=st.sampled_from(["/", "../", "~/", "C:\\", "\\\\", "file:///"]),
    directories=st.lists(st.from_regex(r"\w[\w .'()-]{0,8}", fullmatch=True), min_size=1, max_size=4),
    template=st.sampled_from(["{}", "mine data={} size=3", "files=['{}', 'b']", "Wrote {}. Commit it."]),
)
def test_a_path_is_reduced_to_its_file_name(root, directories, template):
    path = root + ("\\" if "\\" in root else "/").join([*directories, "data.csv"])
    assert redact_paths(template.format(path)) == template.format("data.csv")


def test_labels_that_differ_only_in_their_directory_stay_distinct():
    assert len(set(redact_labels(["/a/f.py:f", "/b/f.py:f", "f.py:f"]).values())) == 3


def test_nested_args_are_redacted():
    assert redact_config({"constraints": [{"args": [MARKER]}]}) == {"constraints": [{"args": "(redacted)"}]}


@given(st.text())
def test_an_exception_message_does_not_affect_the_summary(text):
    traceback = 'Traceback (most recent call last):\n  File "/a/f.py", line 2, in f\n    g("key")\nKeyError: '
    assert summarize_failure(traceback + text).startswith("KeyError in f.py, line 2. The full message")
