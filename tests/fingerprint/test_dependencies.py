"""Reuse follows the environment variables, programs, libraries and files that a trial depended on, and nothing else."""

import functools
import os
import re
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from helpers import read_csv, run_cli, write_config

from optbench.fingerprint import dependencies, file_tracking
from optbench.fingerprint.object_hash import ObjectHasher
from optbench.objective.loading import ReadCollector, load_user_code

CONFIG = {"suite": "custom", "evaluations": 2, "repeats": 2, "algorithms": ["random-search"]}
HEADER = "import os, subprocess\nfrom pathlib import Path\n"


def run_instance(*options, **instance):
    """Return the number of trials that ran, the rounded worst `best`, and stderr."""
    config = write_config(base=CONFIG, instances=[{"bounds": [[0, 1e-9]]} | instance])
    stderr = run_cli("run", config, "-j", 1, *options).stderr
    return int(re.search(r"(\d+) to run", stderr)[1]), round(max(float(row["best"]) for row in read_csv())), stderr


def load_objective(body):
    Path("f.py").write_text(f"{HEADER}def loss(x):\n    {body}\n")
    return load_user_code("./f.py:loss", Path.cwd())


def record_inputs(body):
    code = load_objective(body)
    with file_tracking.track_reads():
        code.function(0)
    return code.hash_files_read()


def list_changes(digests):
    return list(map(dependencies.format_dependency, file_tracking.find_changed_files(digests, Path.cwd())))


def write_script(path, body):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{body}\n")
    Path(path).chmod(0o755)


@pytest.mark.parametrize("body", ["os.getenv('OFFSET')", "os.environ.get('OFFSET')", "'OFFSET' in os.environ"])
def test_variable_that_becomes_set_is_a_change(body, monkeypatch):
    digests = record_inputs(body)
    assert list_changes(digests) == []
    monkeypatch.setenv("OFFSET", "1")
    assert list_changes(digests) == ["the environment variable OFFSET"]


@pytest.mark.parametrize("body", ["dict(os.environ)", "os.environ.copy()", "{**os.environ}", "os.getenv('TMPDIR')"])
def test_unrelated_variables_are_no_change(body, monkeypatch):
    monkeypatch.setenv("UNRELATED", "1")
    digests = record_inputs(body)
    monkeypatch.setenv("UNRELATED", "2")
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    assert list_changes(digests) == []


def test_variable_default_that_the_code_assigns_is_no_change(monkeypatch):
    monkeypatch.setenv("ASSIGNED", "")
    monkeypatch.delenv("ASSIGNED")
    digests = record_inputs("os.environ.setdefault('ASSIGNED', '1')")
    assert list_changes(digests) == []
    monkeypatch.setenv("ASSIGNED", "2")
    assert list_changes(digests) == ["the environment variable ASSIGNED"]


@pytest.mark.parametrize("body", ["Path('extra').exists()", "Path('extra').is_file()", "os.path.isdir('extra')"])
def test_absent_file_that_appears_is_a_change(body):
    digests = record_inputs(body)
    assert list_changes(digests) == []
    Path("extra").touch()
    assert list_changes(digests) == ["extra"]


def test_directory_that_the_code_creates_is_no_input():
    assert record_inputs("os.path.exists('output') or os.mkdir('output')") == {}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
def test_file_in_shared_memory_is_an_input():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        path = Path(directory, "data.txt")
        path.write_text("1")
        digests = record_inputs(f"Path('{path}').read_text()")
        path.write_text("2")
        assert list_changes(digests) == [os.path.relpath(path)]


def test_only_files_that_python_read_identify_a_problem():
    Path("data.txt").touch()
    body = "os.getenv('OFFSET'), os.path.exists('extra'), Path('data.txt').read_text(), subprocess.run(['true'])"
    assert list(dependencies.select_content_files(record_inputs(body))) == ["data.txt"]


def test_indirect_library_is_an_input(monkeypatch):
    for name, requirement in (("outer_library", "Requires-Dist: inner_library>=1\n"), ("inner_library", "")):
        directory = Path(f"site-packages/{name}-1.0.dist-info")
        directory.mkdir(parents=True)
        (directory / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n{requirement}")
        Path(f"site-packages/{name}.py").touch()
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    digests = record_inputs("import outer_library")
    assert list_changes(digests) == []
    (directory / "METADATA").write_text("Name: inner_library\nVersion: 2.0\n")
    assert list_changes(digests) == ["the library inner_library"]


def compute_loss(x, shift):
    return x + shift


class ShiftedLoss:
    def __init__(self, function, shift):
        self.shift = shift

    def __call__(self, x):
        return compute_loss(x, self.shift)


@pytest.mark.parametrize("wrapper", [functools.partial, ShiftedLoss])
def test_digest_of_an_updated_wrapper_follows_its_state(wrapper):
    wrappers = [functools.update_wrapper(wrapper(compute_loss, shift=shift), compute_loss) for shift in (0, 0, 100)]
    first, same, shifted = (ObjectHasher(function).digest for function in wrappers)
    assert first == same != shifted


def test_collector_returns_each_read_once():
    code = load_objective("Path(x).read_text()")
    collector = ReadCollector([code])
    for name in "abc":
        Path(name).touch()
        with file_tracking.track_reads():
            code.function(name)
        assert list(collector.collect_new_digests()) == [name]


def test_interim_digests_stop_growing_and_the_final_ones_are_complete():
    digests = {}
    interim = dependencies.InterimDigests(digests.copy)
    for index in range(1000):
        digests[str(index)] = "digest"
        stored_digests = interim.get_digests()
    assert len(stored_digests) < 200
    assert file_tracking.UNTRACKED in stored_digests
    assert interim.get_digests(is_final=True) == digests


def test_read_without_user_code_is_no_input_of_a_program():
    Path("data.txt").touch()
    with file_tracking.track_reads():
        thread = threading.Thread(target=Path("data.txt").read_text)
        thread.start()
        thread.join()
    digests = file_tracking.hash_files_read([f"{file_tracking.PROGRAM_SOURCE_PREFIX}simulate"], Path.cwd())
    assert list(digests) == [file_tracking.UNTRACKED]


@pytest.mark.integration
def test_changed_variable_reruns_trials_without_storing_its_value(monkeypatch):
    load_objective("return float(os.environ['OFFSET'].partition(' ')[0])")
    monkeypatch.setenv("OFFSET", "1 secret-text")
    assert run_instance(use="./f.py:loss")[:2] == (2, 1)
    assert run_instance(use="./f.py:loss")[:2] == (0, 1)
    monkeypatch.setenv("OFFSET", "1000 secret-text")
    trial_count, best, stderr = run_instance(use="./f.py:loss")
    assert (trial_count, best) == (2, 1000)
    assert "the environment variable OFFSET changed" in stderr
    assert not [path for path in Path().rglob("*") if path.is_file() and b"secret-text" in path.read_bytes()]


@pytest.mark.integration
@pytest.mark.parametrize(
    ("command", "path", "template", "reason"),
    [
        (["simulate"], "bin/simulate", "#!/bin/sh\necho {}\n", "the program simulate changed"),
        ([sys.executable, "./script.py"], "model.py", "OFFSET = {}", "model.py changed"),
        (["./wrap.sh"], "netlist.txt", "{}", "netlist.txt changed"),
        (["sh", "-c", "cat $0", "{data}"], "netlist.txt", "{}", "netlist.txt changed"),
    ],
    ids=["on the PATH", "imported", "named in a script", "named in args"],
)
def test_changed_input_of_a_program_reruns_trials(command, path, template, reason, monkeypatch):
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    write_script("bin/simulate", "")
    write_script("wrap.sh", 'echo call >> "$(dirname "$0")/log.txt"; cat "$(dirname "$0")/netlist.txt"')
    Path("log.txt").touch()
    Path("script.py").write_text("from model import OFFSET\nprint(OFFSET)")
    instance = {"command": [*command, "{x1}"], "args": {"data": str(Path("netlist.txt").absolute())}}
    Path(path).write_text(template.format(1))
    assert run_instance(**instance)[:2] == (2, 1)
    assert run_instance(**instance)[:2] == (0, 1)
    Path(path).write_text(template.format(1000))
    trial_count, best, stderr = run_instance(**instance)
    assert (trial_count, best) == (2, 1000)
    assert reason in stderr


def run_shard(number):
    config = write_config(base=CONFIG, instances=[{"use": "./f.py:loss", "bounds": [[0, 1]]}])
    run_cli("run", config, "-j", 1, "--shard", f"{number}/2", "--out", f"shard-{number}")


@pytest.mark.integration
def test_merge_rejects_shards_of_different_data_and_replaces_old_values():
    from optbench.errors import InputError
    from optbench.results.merge import merge_shards

    load_objective("return float(Path('offset.txt').read_text())")
    shards = [Path("shard-1"), Path("shard-2")]
    Path("offset.txt").write_text("1")
    run_shard(1)
    run_shard(2)
    merge_shards(shards, Path("merged"))
    Path("offset.txt").write_text("1000")
    run_shard(2)
    with pytest.raises(InputError, match=r"different data: offset\.txt differs"):
        merge_shards(shards, Path("merged"))
    partial_results, missing_trials = merge_shards(shards[1:], Path("merged"))
    assert ([trial.best for trial in partial_results.trials], len(missing_trials)) == ([1000], 1)
    run_shard(1)
    assert [trial.best for trial in merge_shards(shards, Path("merged"))[0].trials] == [1000, 1000]


@pytest.mark.integration
@pytest.mark.parametrize(
    "instance",
    [
        {"command": ["./hidden.sh", "{x1}"]},
        {
            "command": ["./hidden.sh", "{a}", "{b}"],
            "bounds": None,
            "variables": {"a": {"log": [1, 9]}, "b": {"choice": [True, "x"]}},
        },
        {"use": "./f.py:loss", "maximize": True},
    ],
    ids=["command", "named variables", "subprocess"],
)
def test_unobserved_change_is_found_by_evaluating_stored_solutions(instance, monkeypatch):
    write_script("hidden.sh", 'echo "$OFFSET" -1')
    load_objective("return float(subprocess.check_output(['./hidden.sh']).split()[0])")
    monkeypatch.setenv("OFFSET", "1")
    assert run_instance(**instance)[:2] == (2, 1)
    assert run_instance(**instance)[:2] == (0, 1)
    monkeypatch.setenv("OFFSET", "1000")
    trial_count, best, stderr = run_instance(**instance)
    assert (trial_count, best) == (2, 1000)
    assert "the objective now gives 1000" in " ".join(stderr.split())


@pytest.mark.integration
@pytest.mark.parametrize(
    ("output", "settings"),
    [("$OPTBENCH_SEED", {}), ("$1 $1", {"reference_point": [2, 2]}), ("$1 -1 -$1", {"bounds": [[0, 1]]})],
    ids=["undeclared noise", "front", "constraints"],
)
def test_unchanged_program_is_reused(output, settings):
    write_script("simulate.sh", f"echo {output}")
    instance = {"command": ["./simulate.sh", "{x1}"]} | settings
    assert [run_instance(**instance)[0] for _ in range(2)] == [2, 0]
