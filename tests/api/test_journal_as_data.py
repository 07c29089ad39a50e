"""Every row of a journal counts for `minimize` and `Search`, from wherever it came."""

import csv
import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv, run_python
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import optbench

VARIABLES = {"celsius": [20, 90], "minutes": {"integer": [5, 60]}, "solvent": {"choice": ["water", "dmso"]}}


def compute_loss(celsius, minutes, solvent):
    return ((celsius - 63) / 20) ** 2 + ((minutes - 20) / 20) ** 2 + (solvent == "water")


def open_search(**changes):
    return optbench.Search(**{"bounds": VARIABLES, "max_evaluations": 40, "journal": "lab.csv"} | changes)


def run_steps(search, count):
    designs = []
    for _ in range(count):
        designs.append(search.ask())
        search.tell(designs[-1], compute_loss(**designs[-1]))
    return designs


def rewrite_rows(edit, path="lab.csv", delimiter=","):
    rows = [edit(row) for row in read_csv(path)]
    with Path(path).open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def save_in_german():
    rewrite_rows(lambda row: {name: text.replace(".", ",") for name, text in row.items()}, delimiter=";")


CHANGES = {
    "15 digits": lambda: rewrite_rows(lambda row: row | {"celsius": f"{float(row['celsius']):.15g}"}),
    "two decimals": lambda: rewrite_rows(lambda row: row | {"celsius": f"{float(row['celsius']):.2f}"}),
    "notes": lambda: rewrite_rows(lambda row: {"notes": "cloudy, warm"} | row),
    "decimal commas": save_in_german,
    "no hidden file": lambda: Path(".lab.csv.json").unlink(),
    "damaged hidden file": lambda: Path(".lab.csv.json").write_text('{"search": {"epoch": 3}, "seed": "x"}') and None,
    "no final newline": lambda: Path("lab.csv").write_text(Path("lab.csv").read_text().rstrip()) and None,
    "wider bound": lambda: {"bounds": VARIABLES | {"celsius": [20, 100]}},
    "another choice": lambda: {"bounds": VARIABLES | {"solvent": {"choice": ["oil", "water", "dmso"]}}},
    "workers": lambda: {"workers": 4},
    "budget": lambda: {"max_evaluations": 300},
    "algorithm": lambda: {"algorithm": "pso"},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_every_row_counts_after_a_change(change):
    search = open_search(seed=1)
    designs = run_steps(search, 12)
    best = search.result.fun
    search = open_search(**change() or {})
    assert (search.result.nfev, search.result.fun) == (12, best)
    assert run_steps(search, 1)[0] not in designs
    assert open_search(bounds={"celsius": [0, 100], "minutes": [0, 60]}).result.nfev == 13


def test_a_corrected_value_counts_in_an_open_search():
    search = open_search(seed=1)
    designs = run_steps(search, 5)
    rewrite_rows(lambda row: row | {"value": -1} if float(row["celsius"]) == designs[3]["celsius"] else row)
    assert search.result.fun == -1


def test_rows_outside_the_domain_are_kept_and_reported():
    Path("lab.csv").write_text("celsius,minutes,solvent,value\n95,20,dmso,-5\n50,20,oil,-4\n50,20,dmso,3\n")
    search = open_search()
    assert (search.result.nfev, search.result.fun, search.result.outside_rows) == (1, 3, 2)
    run_steps(search, 1)
    assert len(read_csv("lab.csv")) == 4


@pytest.mark.parametrize("algorithm", ["opt-ia-plus", "pso", "simulated-annealing"])
@pytest.mark.parametrize("batch_size", [1, 5])
def test_a_search_that_is_reopened_for_each_batch_equals_an_undisturbed_one(algorithm, batch_size):
    def run_batches(get_search):
        for search in map(get_search, range(6)):
            for design in [search.ask() for _ in range(batch_size)]:
                search.tell(design, compute_loss(**design))
        return [list(row.values())[:4] for row in read_csv("lab.csv")]

    def reset_journal():
        Path(".lab.csv.json").unlink(missing_ok=True)
        Path("lab.csv").write_text("celsius,minutes,solvent,value\n30,10,dmso,3\n50,20,water,1.4\n")

    reset_journal()
    search = open_search(algorithm=algorithm, seed=2)
    expected = run_batches(lambda _: search)
    reset_journal()
    assert run_batches(lambda _: open_search(algorithm=algorithm, seed=2)) == expected


def test_two_searches_on_one_journal_never_get_the_same_design():
    first = open_search(seed=1)
    second = open_search()
    designs = []
    for _ in range(6):
        batch = [first.ask(), second.ask()]
        designs += map(str, batch)
        for search, design in zip((second, first), batch, strict=True):
            search.tell(design, compute_loss(**design))
    assert len(set(designs)) == first.result.nfev == second.result.nfev == 12


def test_a_result_typed_into_the_file_answers_its_pending_design():
    search = open_search(algorithm="random-search", seed=1)
    design = search.ask()
    with Path("lab.csv").open("a") as file:
        file.write(f"{design['celsius']:.1f},{design['minutes']},{design['solvent']},2.5,\n")
    assert (search.pending, search.result.fun) == ([], 2.5)


def test_a_released_search_writes_nothing():
    search = open_search()
    run_steps(search, 1)
    for path in list(Path().iterdir()):
        path.unlink()
    del search
    time.sleep(0.05)
    assert not list(Path().iterdir())


@pytest.mark.integration
def test_pending_designs_survive_the_process():
    program = f"import optbench; search = optbench.Search({VARIABLES}, 'pso', journal='lab.csv')\n"
    asked = run_python("-c", program + "print([search.ask() for _ in range(3)])")
    search = open_search(algorithm="pso")
    assert str(search.pending) == asked.strip()
    assert str(search.ask()) not in asked


@pytest.mark.integration
def test_two_minimize_processes_share_one_budget():
    Path("script.py").write_text(
        "import optbench, time\ndef compute_cost(x):\n    time.sleep(0.02)\n    print(x.tolist())\n    return x @ x\n"
        "assert optbench.minimize(compute_cost, [(-1, 2)] * 2, 'pso', 80, journal='j.csv').nfev == 80"
    )
    processes = [subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    calls = [line for process in processes for line in process.communicate()[0].splitlines()]
    assert [process.returncode for process in processes] == [0, 0]
    assert len(calls) == len(set(calls)) == len(read_csv("j.csv")) == 80


class CountedFunction:
    def __init__(self):
        self.points = []

    def __call__(self, x, shift=0):
        self.points.append(x)
        return float(((x - shift) ** 2).sum())


@pytest.mark.parametrize("algorithm", ["opt-ia-plus", "simulated-annealing", "pso"])
def test_a_larger_budget_costs_only_the_new_evaluations(algorithm):
    function = CountedFunction()
    for limit in (200, 220):
        result = optbench.minimize(function, [(-5, 4)] * 4, algorithm, limit, 1, journal="j.csv")
    assert len(function.points) == result.nfev == 220


def test_a_journal_for_other_args_is_rejected_unless_it_is_trusted():
    def compute_cost(x, penalty):  # the penalty does not affect the best rows
        return x[0] + penalty * (x[0] > 0.9)

    optbench.minimize(compute_cost, [(0, 1)], "pso", 9, 1, args=(100,), journal="j.csv")
    with pytest.raises(optbench.InputError, match="other `args`"):
        optbench.minimize(compute_cost, [(0, 1)], "pso", 9, 1, args=(0,), journal="j.csv")
    assert optbench.minimize(compute_cost, [(0, 1)], "pso", 9, args=(0,), journal="j.csv", trust_journal=True).nfev == 9


def test_a_changed_noisy_function_is_rejected():
    optbench.minimize(lambda x: x[0], [(0, 1)], "pso", 9, noisy=True, journal="j.csv")
    with pytest.raises(optbench.InputError, match="another function"):
        optbench.minimize(lambda x: 1 + x[0], [(0, 1)], "pso", 9, noisy=True, journal="j.csv")


def test_a_change_that_affects_only_bad_rows_is_detected():
    optbench.minimize(lambda x: x[0], [(0, 1)], "pso", 20, 1, journal="j.csv")
    with pytest.raises(optbench.InputError, match="another function"):
        optbench.minimize(lambda x: x[0] if x[0] < 0.5 else -1, [(0, 1)], "pso", 20, 1, journal="j.csv")


@pytest.mark.integration
def test_a_change_to_a_programs_hidden_input_is_detected():
    def run_program(x):
        return x[0] + float(subprocess.check_output("cat off*", shell=True))

    Path("offset").write_text("1")
    optbench.minimize(run_program, [(0, 1)], "pso", 5, 1, journal="j.csv")
    Path("offset").write_text("2")
    with pytest.raises(optbench.InputError, match="another function"):
        optbench.minimize(run_program, [(0, 1)], "pso", 5, 1, journal="j.csv")


def test_a_copied_table_of_another_function_is_rejected():
    optbench.minimize(lambda x: x[0], [(0, 1)], "pso", 9, 1, journal="j.csv")
    shutil.copy("j.csv", "copy.csv")
    with pytest.raises(optbench.InputError, match="trust_journal"):
        optbench.minimize(lambda x: 1 + x[0], [(0, 1)], "pso", 9, journal="copy.csv")


def test_the_function_is_never_called_outside_new_bounds():
    optbench.minimize(lambda x: float(x @ x), [(-5, 5)], "pso", 30, 1, journal="j.csv")
    function = CountedFunction()
    optbench.minimize(function, [(1, 5)], "pso", 30, 1, journal="j.csv")
    assert np.min(function.points) >= 1


def test_seconds_include_those_of_the_journal():
    rows = "".join(f"{x / 10},{x / 10},0.19\n" for x in range(10))
    Path("j.csv").write_text(f"x1,value,seconds\n{rows}")
    result = optbench.minimize(lambda x: time.sleep(0.02) or x[0], [(0, 1)], "pso", 400, seconds=2, journal="j.csv")
    assert 10 <= result.nfev <= 16


class SearchMachine(RuleBasedStateMachine):
    """`Search` against a plain list of what it was told."""

    @initialize(algorithm=st.sampled_from(["opt-ia-plus", "pso", "hill-climbing"]), seed=st.integers(0, 9))
    def create_search(self, algorithm, seed):
        self.directory = tempfile.TemporaryDirectory()
        self.path = Path(self.directory.name, "lab.csv")
        self.keywords = {"algorithm": algorithm, "seed": seed, "journal": self.path}
        self.told = []
        self.pending = []
        self.reopen_search(90, 100, closes=False)

    @rule(upper=st.sampled_from([60, 90, 100]), limit=st.sampled_from([4, 100, 1000]), closes=st.booleans())
    def reopen_search(self, upper, limit, closes):
        """Without `closes`, the previous object gets no chance to write, as after a kill."""
        if closes:
            self.search.close()
        self.upper = upper
        self.limit = limit
        self.pending = [design for design in self.pending if design["celsius"] <= upper]
        self.search = open_search(bounds=VARIABLES | {"celsius": [20, upper]}, max_evaluations=limit, **self.keywords)

    @rule()
    def ask_design(self):
        design = self.search.ask()
        assert (design is None) == (len(self.list_valid_rows()) >= self.limit)
        if design:
            assert design not in self.pending
            assert design not in [row for row, _ in self.told]
            self.pending.append(design)

    @precondition(lambda self: self.pending)
    @rule(index=st.integers(0, 9), digits=st.sampled_from([3, 20]), fails=st.booleans())
    def tell_pending_design(self, index, digits, fails):
        design = self.pending.pop(index % len(self.pending))
        self.tell_design(design | {"celsius": round(design["celsius"], digits)}, fails)

    @rule(celsius=st.floats(21, 59), minutes=st.integers(5, 60), fails=st.booleans())
    def tell_foreign_design(self, celsius, minutes, fails):
        self.tell_design({"celsius": celsius + math.pi / 10, "minutes": minutes, "solvent": "dmso"}, fails)

    @precondition(lambda self: self.pending)
    @rule()
    def discard_design(self):
        self.search.discard(self.pending.pop(0))

    @precondition(lambda self: self.told)
    @rule()
    def save_from_spreadsheet(self):
        def edit(row):
            return {"notes": "a, b"} | row | {name: f"{float(row[name]):.15g}" for name in ("celsius", "value")}

        rewrite_rows(edit, self.path)

    @invariant()
    def check_no_row_is_lost(self):
        assert len(read_csv(self.path) if self.path.exists() else []) == len(self.told)

    @invariant()
    def check_result_is_the_best_valid_row(self):
        values = [value for _, value in self.list_valid_rows()]
        result = self.search.result
        assert result.nfev == len(values)
        assert result.fun == pytest.approx(np.nanmin([*values, math.inf]), rel=1e-14)

    @invariant()
    def check_pending_designs(self):
        assert self.search.pending == self.pending

    def tell_design(self, design, fails):
        self.told.append((design, math.nan if fails else compute_loss(**design)))
        self.search.tell(*self.told[-1])

    def list_valid_rows(self):
        return [(design, value) for design, value in self.told if design["celsius"] <= self.upper]

    def teardown(self):
        if hasattr(self, "search"):
            self.search.close()
            self.directory.cleanup()


SearchMachine.TestCase.settings = settings(max_examples=40, stateful_step_count=40)
TestSearchMachine = pytest.mark.integration(SearchMachine.TestCase)
