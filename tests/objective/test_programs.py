"""Objectives that are external programs."""

import json
import sys
from pathlib import Path

import psutil
import pytest
from helpers import read_csv, run_cli, write_config

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(sys.platform == "win32", reason="the programs are shell scripts"),
]


def run_script(script, code=0, arguments=("{a}",), overrides=None, **instance):
    Path("sim").write_text(f"#!/bin/sh\nHOME={Path.cwd()}\n{script}\n")
    Path("sim").chmod(0o755)
    entry = {"command": ["./sim", *arguments], "variables": {"a": {"integer": [1, 4]}}} | instance
    base = {"suite": "custom", "instances": [entry], "evaluations": 40, "algorithms": ["random-search"]}
    return run_cli("run", write_config(base=base | (overrides or {})), code=code)


def read_solution():
    return json.loads(Path("results/c/solutions.jsonl").read_text())


def test_program_receives_choices_verbatim_in_an_empty_directory():
    choices = ["a b; rm x", "$(touch y)", "{a}", "=1+1", '"q", z']
    Path("x").touch()
    script = 'test -z "$(ls)" && touch mark && printf "%s\\n" "$1" >> $HOME/heard; echo ${#1}'
    run_script(script, arguments=["{b}"], variables={"b": {"choice": choices}})
    assert sorted(Path("heard").read_text().splitlines()) == sorted(choices)
    assert Path("x").exists()
    assert read_solution()["solution"] == {"b": "{a}"}
    assert "'=1+1" in [row["b"] for row in read_csv("results/c/evaluations/random-search/sim-1.csv")]


@pytest.mark.parametrize("line", ["$1 -1", "$1.0,-1.0", "[$1, -1]", " $1.0D+00\\t-1.0D+00\\r", "$1; -1\\n\\n"])
def test_common_output_formats_are_parsed(line):
    run_script(f'echo meshing 99; printf "{line}\\n"')
    assert (read_csv()[0]["best"], read_solution()["constraints"]) == ("1.0", [-1])


def test_crash_timeout_and_invalid_output_are_logged_as_failures():
    script = """case $1 in
        1) echo 0; echo diverged >&2; exit 3;;
        2) sleep 600 & echo $! > $HOME/pid; wait;;
        3) echo 0,5;;
        *) echo 7;;
    esac"""
    assert "3 of 4 evaluations failed" in run_script(script, evaluation_timeout=0.5).stderr
    assert (read_csv()[0]["status"], read_csv()[0]["best"]) == ("ok", "7.0")
    failure_log = Path("results/c/evaluations/random-search/sim-1.failures.txt").read_text()
    assert all(text in failure_log for text in ("At a=1", "exit code 3", "diverged", "no answer in 0.5 s", "'0,5'"))
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_trial_whose_first_evaluations_all_fail_aborts_without_caching_them():
    script = 'echo . >> $HOME/calls; test -e $HOME/licence || { echo "no licence" >&2; exit 1; }; echo $1'
    output = run_script(script, code=1, variables={"a": [0, 1]}).stderr
    assert "no evaluation succeeded in 15 attempts" in output
    assert "no licence" in output
    assert "Traceback" not in output
    Path("licence").touch()
    run_script(script, variables={"a": [0, 1]})
    assert len(Path("calls").read_text().split()) == 15 + 40


def test_journal_is_reused_until_the_program_changes():
    script = "echo . >> $HOME/calls; echo $1 -$1"
    instance = {"variables": {"a": [0, 1]}, "workers": 3}
    # Three rows are evaluated again before a program resumes, and the best one before a trial is reused.
    for evaluations, edit, call_count in ((10, "", 10), (25, "", 25 + 3), (25, "", 28 + 1), (25, " 0", 54)):
        run_script(script + edit, overrides={"evaluations": evaluations}, **instance)
        assert len(Path("calls").read_text().split()) == call_count


def test_arguments_are_resolved_relative_to_the_config():
    Path("offset.txt").write_text("5")
    run_script('echo $(($1 + $(cat "$2") + $(cat "${3#*=}")))', arguments=["{a}", "offset.txt", "--more=./offset.txt"])
    assert read_csv()[0]["best"] == "11.0"


def test_workers_evaluate_in_parallel():
    script = "touch $HOME/up$1; until [ $(ls $HOME | grep -c up) = 4 ]; do sleep 0.01; done; echo $1"
    run_script(script, workers=4, evaluation_timeout=20)
    assert (read_csv()[0]["best"], read_csv()[0]["evaluations"]) == ("1.0", "4")
    assert not Path("results/c/evaluations/random-search/sim-1.failures.txt").exists()


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ({"command": ["./simulate", "{a}"]}, "there is no program ./simulate"),
        ({"command": ["./c.yaml", "{a}"]}, "chmod +x"),
        ({"command": ["./sim {a}"]}, "Put commas between"),
        ({"command": ["./sim", "{b}"]}, "unknown variable in the command: 'b'"),
        ({"command": ["./sim"]}, "has no placeholder for a"),
    ],
)
def test_invalid_input_error_reports_cause(instance, message):
    assert message in run_script("echo 1", code=2, **instance).stderr


def test_constraints_of_changing_length_fail_the_trial():
    assert "number of constraints changed" in run_script("seq -s ' ' $1", code=1).stderr
