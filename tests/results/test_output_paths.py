"""No command changes a file outside its output directory, another command's files, or a user's edits."""

import contextlib
import json
import os
import shutil
import sqlite3
import zlib
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import read_files, read_outputs, run_cli, write_config
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from optbench.cli import main
from optbench.errors import InputError
from optbench.execution import journal_sync
from optbench.objective.journal import Journal
from optbench.output_paths import resolve_output_path, write_atomically
from optbench.reports import report
from optbench.results import output_directory
from optbench.results.manifest import MANIFEST
from optbench.summaries.error_table import ErrorTableTask
from optbench.tuning.race import MIN_RUNS

OBJECTIVE = """
import random, time
def f(x):
    time.sleep(0.002)
    return float(x @ x) + random.random()
"""
CONFIG = {
    "suite": "custom",
    "instances": [{"name": "p", "use": "./objective.py:f", "bounds": [[-1, 1], [-1, 1]]}],
    "evaluations": 4,
    "algorithms": ["random-search"],
}
BBOB = {"functions": 1, "instances": 1, "budget": 5, "algorithms": ["random-search"]}
TUNING = BBOB | {"algorithms": {"a": {"use": "./optimiser.py:f", "tune": {"rate": [0, 1]}}}}
OPTIMISER = "def f(problem, rng, rate=0.5):\n    problem([[rate, rate]] * 10)"
SHOW = ("show", "random-search", "--evaluations", 5)
JOURNAL = "evaluations/random-search/p-1.csv"


@pytest.fixture(autouse=True)
def _skip_cocopp_figures(monkeypatch):
    """Importing cocopp takes seconds for each report. Its input logs are still written."""

    def draw_stub(tasks):
        for task in tasks:
            for trials in getattr(task, "trials", {}).values():
                report.write_logs(Path("out/scratch"), task.metadata, trials, None)
        return [task() if isinstance(task, ErrorTableTask) else ("<svg></svg>", {}) for task in tasks]

    monkeypatch.setattr(report, "run_report_tasks", draw_stub)


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    with contextlib.chdir(directory):
        Path("objective.py").write_text(OBJECTIVE)
        Path("optimiser.py").write_text(OPTIMISER)
        write_config("longer.yaml", CONFIG, evaluations=6)
        write_config("tuning.yaml", **TUNING)
        run_cli("run", write_config(base=CONFIG), "--out", "out", "-j", 1)
        assert Path("out", JOURNAL).is_file()
        Path("outside").mkdir()
        Path("outside/notes.dat").write_text("notes")
        Path("outside/empty").touch()
    return directory


@pytest.fixture
def results(template_directory):
    shutil.copytree(template_directory, ".", dirs_exist_ok=True)
    return Path("out")


def snapshot_outside():
    """Return the content of each path in the working directory that is not in the output directory `out`."""
    paths = [path for path in Path().rglob("*") if path.parts[0] != "out" and "__pycache__" not in path.parts]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def assert_commands_stay_inside():
    expected = snapshot_outside()
    for command in [
        ("export", "out", "--ioh", "out/ioh"),
        ("report", "out"),
        ("merge", "out", "--out", "out/merged"),
        ("merge", "out", "--out", "out"),
        (*SHOW, "--out", "out"),
        ("run", "longer.yaml", "--out", "out", "-j", 1),
    ]:
        CliRunner().invoke(main, list(map(str, command)))
        assert snapshot_outside() == expected, command


def replace_with_link(path, target):
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(Path(target).absolute())


def update_record(table, column, value):
    with contextlib.closing(sqlite3.connect("out/results.sqlite")) as db, db:
        db.execute(f"UPDATE {table} SET {column} = ?", (value,))


def convert_manifest_to_format_1(directory):
    path = Path(directory, MANIFEST)
    names = [line.partition("\t")[0] for line in path.read_text().splitlines()[1:]]
    path.write_text("\n".join(["# optbench wrote these files, and replaces no others. 0123456789abcdef", *names, ""]))


@pytest.mark.parametrize(
    "links",
    [
        {"report": "", "coco": ""},
        {".optbench-staging": "", ".optbench-staging-show": "", "report/.optbench-staging-report": ""},
        {"evaluations": ""},
        {"coco/random-search/data_f1": ""},
        {MANIFEST: "notes.dat", f"report/{MANIFEST}": "notes.dat"},
        {"trials.csv": "notes.dat", "index.html": "missing", "report/index.html": "notes.dat"},
        {"results.sqlite": "empty"},
        {".optbench.lock": "missing"},
        {"results.sqlite-journal": "notes.dat", "results.sqlite-wal": "empty", "results.sqlite-shm": "missing"},
        {f".results.sqlite.{name}": "notes.dat" for name in ("twin", "displaced", "twin-journal", "twin-wal")},
        {JOURNAL: "empty"},
        {"evaluations/random-search/.p-1.csv.rng": "notes.dat"},
    ],
    ids=lambda links: next(iter(links)),
)
@pytest.mark.integration
def test_symbolic_links_change_nothing_outside(results, links):
    for name, target in links.items():
        replace_with_link(results / name, Path("outside", target))
    assert_commands_stay_inside()


@pytest.mark.integration
def test_a_hard_linked_snapshot_is_unchanged(results):
    shutil.copytree(results, "snapshot", copy_function=os.link)
    assert_commands_stay_inside()


@pytest.mark.integration
def test_manifest_entries_change_nothing_outside(results):
    for directory in (results, results / "report", results / "ioh"):
        replace_with_link(directory / "coco/link", "outside")
        names = [
            "coco/link/notes.dat",
            os.path.relpath("outside/notes.dat", directory),
            Path("outside/notes.dat").absolute(),
        ]
        (directory / MANIFEST).write_text(
            "".join(f"{name}\n" for name in ["#", "trials.csv", "solutions.jsonl", *names])
        )
    shutil.rmtree(results / "coco/random-search")
    assert_commands_stay_inside()


@pytest.mark.parametrize("field", ["label", "name", "number", "dimension", "suite", "log"])
@pytest.mark.integration
def test_record_fields_change_nothing_outside(results, field):
    traversal = f"x/{'../' * 40}{Path('outside/x').absolute()}"
    with contextlib.closing(sqlite3.connect("out/results.sqlite")) as db:
        description = json.loads(db.execute("SELECT description FROM experiment").fetchone()[0])
    if field == "label":
        description["config"]["algorithms"] = {traversal: {"use": "random-search"}}
        update_record("plan", "label", traversal)
    elif field == "suite":
        description["about"] |= {"name": traversal.removeprefix("x/"), "logs": "hypervolumes"}
    elif field == "log":
        logs = {"a.info": "", str(Path("outside/notes.dat").absolute()): "overwritten"}
        update_record("trials", "logs", zlib.compress(json.dumps(logs).encode()))
    else:
        description["problems"][0][field] = traversal
    update_record("experiment", "description", json.dumps(description))
    assert_commands_stay_inside()


@pytest.mark.parametrize("name", ["../notes.dat", "data.pickle", "a\nb.dat"])
@pytest.mark.parametrize("command", [("merge", "out", "--out", "merged"), ("report", "out", "--full")])
@pytest.mark.integration
def test_an_invalid_log_path_is_named(name, command):
    run_cli("run", write_config(**BBOB), "--out", "out", "-j", 1)
    update_record("trials", "logs", zlib.compress(json.dumps({"a.info": "", name: ""}).encode()))
    assert repr(name) in run_cli(*command, code=2).stderr


@pytest.mark.integration
def test_a_rollback_journal_that_names_another_file_is_rejected(results):
    name, magic = bytes(Path("outside/notes.dat").absolute()), bytes.fromhex("d9d505f920a163d7")
    trailer = name + len(name).to_bytes(4) + sum(name).to_bytes(4) + magic
    Path("out/results.sqlite-journal").write_bytes(magic.ljust(512, b"\0") + trailer)
    assert "refers to another file" in run_cli("run", "c.yaml", "--out", results, code=2).stderr


@pytest.mark.integration
def test_the_output_directory_may_be_a_symbolic_link(results):
    Path("link").symlink_to(results)
    assert "1 reused" in run_cli("run", "c.yaml", "--out", "link").stderr


@pytest.mark.parametrize("name", [".j.csv.rng", "j.failures.txt"])
def test_a_link_at_a_journal_companion_is_rejected(name):
    Path(name).symlink_to("target")
    journal = Journal(Path("j.csv"))
    with pytest.raises(InputError, match="symbolic link"):
        journal.save_generators(b"state") if name.endswith("rng") else journal.append_failure("text")


@pytest.mark.integration
def test_journal_sync_changes_nothing_outside(results):
    replace_with_link(results / "a/p.earlier-1.csv", "outside/missing")
    replace_with_link(results / "b", "outside")
    expected = snapshot_outside()
    changes = [("a/p.earlier-2.csv", 0, b"x"), ("b/notes.dat", 1, b"x"), ("../outside/notes.dat", 0, None)]
    journal_sync.apply_changes(results, changes)
    assert snapshot_outside() == expected


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "link", "C:"]), max_size=6).map("".join))
def test_a_resolved_path_is_inside_the_directory(tmp_path, name):
    replace_with_link(tmp_path / "link", tmp_path.parent)
    with contextlib.suppress(InputError):
        assert tmp_path.resolve() in resolve_output_path(tmp_path, name).resolve().parents


def test_an_atomic_write_replaces_a_link():
    Path("link").symlink_to("target")
    write_atomically(Path("link"), b"new")
    assert read_files(".") == {"link": b"new"}


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("command", [("report", "out"), SHOW])
@pytest.mark.integration
def test_a_page_and_a_run_share_a_directory(results, command, is_format_1):
    if is_format_1:
        convert_manifest_to_format_1(results)
    expected = read_outputs(results)
    run_cli(*command, "--out", results)
    assert read_outputs(results) == expected
    page = Path("out/index.html").read_bytes()
    run_cli("run", "longer.yaml", "--out", results, "-j", 1)
    assert Path("out/index.html").read_bytes() == page
    assert not list(results.rglob("*.edited-*"))


@pytest.mark.integration
def test_show_does_not_replace_a_report(results):
    run_cli("report", results)
    assert "`optbench report`" in run_cli(*SHOW, "--out", "out/report", code=2).stderr


@pytest.mark.integration
def test_merge_does_not_replace_a_run_of_another_experiment(results):
    run_cli("run", "longer.yaml", "--out", "other", "-j", 1)
    expected = read_files(results)
    run_cli("merge", "other", "--out", results, code=2)
    assert read_files(results) == expected


@pytest.mark.integration
def test_merge_replaces_a_previous_merge(results):
    run_cli("run", "longer.yaml", "--out", "other", "-j", 1)
    run_cli("merge", results, "--out", "merged")
    run_cli("merge", "other", "--out", "merged")
    assert read_outputs("merged") == read_outputs("other")


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.integration
def test_an_edit_is_renamed_and_the_file_is_written_again(results, is_format_1, caplog):
    if is_format_1:
        convert_manifest_to_format_1(results)
    expected = read_outputs(results)
    Path("out/trials.csv").write_text("edited")
    os.utime("out/trials.csv", ns=(0, Path("out", MANIFEST).stat().st_mtime_ns + 1000))
    run_cli("run", "c.yaml", "--out", results)
    assert read_outputs(results) == expected
    assert Path("out/trials.csv.edited-1").read_text() == "edited"
    assert "trials.csv.edited-1" in caplog.text


@pytest.mark.integration
def test_an_edited_log_survives_the_removal_and_return_of_its_label(results):
    Path("out/coco/random-search/bbobexp_f1.info").write_text("edited")
    run_cli("run", write_config("other.yaml", CONFIG, algorithms={"b": "random-search"}), "--out", results, "-j", 1)
    run_cli("run", "c.yaml", "--out", results, "-j", 1)
    assert Path("out/coco/random-search/bbobexp_f1.info.edited-1").read_text() == "edited"


@pytest.mark.integration
def test_a_rerun_with_nothing_to_do_reads_no_output(results, monkeypatch):
    monkeypatch.setattr(output_directory, "compute_digest", lambda path: pytest.fail(f"{path} was read"))
    assert "1 reused" in run_cli("run", "c.yaml", "--out", results).stderr


@pytest.mark.usefixtures("results")
@pytest.mark.integration
def test_tune_keeps_an_edited_config_and_changes_nothing_outside():
    command = ("tune", "tuning.yaml", "--runs", MIN_RUNS, "--out", "out", "-j", 1)
    replace_with_link(Path("out/.results.sqlite.twin"), "outside/notes.dat")
    expected = snapshot_outside()
    run_cli(*command)
    original = Path("out/tuned.yaml").read_text()
    Path("out/tuned.yaml").write_text("edited")
    assert "tuned-2.yaml" in run_cli(*command).output
    assert Path("out/tuned.yaml").read_text() == "edited"
    assert Path("out/tuned-2.yaml").read_text() == original
    assert snapshot_outside() == expected
