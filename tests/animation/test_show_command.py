"""Test the frames that `optbench show` records."""

import json
import re
from pathlib import Path

import pytest
from helpers import SLOW_ALGORITHMS, run_cli

from optbench.adapters.library import LibraryMethod
from optbench.registry import ALGORITHMS

pytestmark = pytest.mark.integration

SCENES = ("box", "pareto", "tours", "spins")


def record_frames(*arguments):
    text = Path(run_cli("show", *arguments).stdout.strip()).read_text("utf-8")
    assert len(text) < 10**7
    return json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])["frames"]


@pytest.mark.parametrize(
    "name", [name for name in ALGORITHMS.builtin_entries if not issubclass(ALGORITHMS.load_entry(name), LibraryMethod)]
)
def test_every_search_algorithm_can_be_animated(name):
    if not set(ALGORITHMS.load_entry(name).kinds) & set(SCENES) or name in (*SLOW_ALGORITHMS, "fast-tsp"):
        assert "cannot be shown" in run_cli("show", name, code=2).stderr
        return
    frames = record_frames(name)
    assert len(frames) > 20
    assert frames[0]["numbers"] != frames[-1]["numbers"]


def test_frames_record_the_state_of_the_algorithm():
    frames = record_frames("simulated-annealing", "temperature=3", "--on", "spins")
    temperatures = [frame["numbers"]["temperature"] for frame in frames]
    assert temperatures == sorted(temperatures, reverse=True)
    assert temperatures[-1] == pytest.approx(3 * 0.065, rel=0.01)
    assert frames[-1]["numbers"]["energy"] < -4000 < frames[0]["numbers"]["energy"]

    Path("mine.py").write_text("def walk(problem, rng):\n    problem([1, 2])\n    problem.log(n=problem.evaluations)\n")
    last = record_frames("./mine.py:walk", "--evaluations", 50)[-1]
    assert last["points"] == [[1, 2]]
    assert last["numbers"]["n"] == 50
