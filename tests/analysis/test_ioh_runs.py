"""Test the parser of IOHprofiler's logs against the state of the ioh problems that wrote them."""

import json
import zipfile
from pathlib import Path

import ioh
import numpy as np
import pytest

import optbench
from optbench.errors import InputError
from optbench.results.results import Results

ALWAYS = [ioh.logger.trigger.ALWAYS]
CONSTRAINT_PROPERTIES = [ioh.logger.property.VIOLATION, ioh.logger.property.PENALTY]
POINTS = [[4, 4], [7, 0], [1, 1], [2, 1], [0, -1], [3, 3]]  # feasible if x[0] >= 2


def write_logs(problems, points, **options):
    """Evaluate `points` on each of `problems`, and return ioh's best error or value and solution for each."""
    logger = ioh.logger.Analyzer(**{"root": "logs", "folder_name": "run", "algorithm_name": "ga"} | options)
    states = []
    for problem in problems:
        problem.attach_logger(logger)
        for point in points:
            problem(point)
        states.append((problem.state.current_best.y, list(problem.state.current_best.x)))
        problem.reset()
        problem.detach_logger()
    logger.close()
    return states


def make_constrained_problem(weight=1.5, enforcement="SOFT"):
    problem = ioh.wrap_problem(lambda x: float(np.dot(x, x)), "Constrained", dimension=2, lb=-9, ub=9)
    enforced = getattr(ioh.ConstraintEnforcement, enforcement)
    problem.add_constraint(ioh.RealConstraint(lambda x: max(0, 2 - x[0]), weight=weight, enforced=enforced))
    return problem


def make_onemax():
    return ioh.get_problem(1, 1, 4, ioh.ProblemClass.PBO)


@pytest.mark.parametrize("enforcement", ["HIDDEN", "SOFT", "HARD", "OVERRIDE"])
def test_only_feasible_points_count(enforcement):
    problem = make_constrained_problem(enforcement=enforcement)
    write_logs([problem], POINTS, triggers=ALWAYS, additional_properties=CONSTRAINT_PROPERTIES)
    assert optbench.load("logs").trials[0].values.tolist() == [[1, 32], [4, 5]]


def test_an_infeasible_best_point_that_hides_feasible_ones_is_rejected():
    write_logs([make_constrained_problem()], POINTS, additional_properties=CONSTRAINT_PROPERTIES)
    with pytest.raises(InputError, match="ALWAYS"):
        optbench.load("logs")


def test_an_infeasible_intermediate_best_point_causes_a_warning():
    [(expected, _)] = write_logs([make_constrained_problem(10)], POINTS, additional_properties=CONSTRAINT_PROPERTIES)
    source = optbench.load("logs")
    assert source.trials[0].best == expected
    assert "runtimes may be too long" in source.warnings[0]


def test_constraints_without_a_logged_violation_are_rejected():
    write_logs([make_constrained_problem(10)], POINTS)
    with pytest.raises(InputError, match="VIOLATION"):
        optbench.load("logs")


def test_a_second_objective_is_rejected():
    class State:
        F2 = 1.0

    logger, problem, state = ioh.logger.Analyzer(root="logs"), make_onemax(), State()
    logger.watch(state, "F2")
    problem.attach_logger(logger)
    problem([0, 1, 0, 1])
    problem.reset()
    logger.close()
    with pytest.raises(InputError, match="second objective in the column F2"):
        optbench.load("logs")


@pytest.mark.integration
@pytest.mark.parametrize(("problem_class", "suite"), [("BBOB", "bbob"), ("SBOX", "bbob-boxed")])
def test_bbob_and_sbox_are_distinguished(problem_class, suite):
    problems = [ioh.get_problem(number, 2, 3, getattr(ioh.ProblemClass, problem_class)) for number in range(1, 25)]
    states = write_logs(problems, np.random.default_rng(0).uniform(-5, 5, (10, 3)))
    source = optbench.load("logs")
    assert source.suite == suite
    expected = [value - problem.optimum.y for problem, (value, _) in zip(problems, states, strict=True)]
    assert [trial.error for trial in source.trials] == pytest.approx(expected)
    assert [source.solution(trial) for trial in source.trials] == [solution for _, solution in states]


def test_a_point_outside_the_box_of_sbox_is_not_the_best():
    problem = ioh.get_problem(1, 1, 2, ioh.ProblemClass.SBOX)
    [(value, _)] = write_logs([problem], [[5, 5], [0, -5.1]])
    assert optbench.load("logs").trials[0].error == pytest.approx(value - problem.optimum.y)


def test_numbered_directories_are_repeats():
    for point in ([1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]):
        write_logs([make_onemax()], [point])
    rows = optbench.load("logs").table()
    assert [(row["algorithm"], row["repeat"], row["best"]) for row in rows] == [("logs", n, n) for n in (1, 2, 3)]


@pytest.mark.parametrize("options", [{"algorithm_info": "other"}, {"folder_name": "other-1"}])
def test_other_directories_stay_separate(options):
    write_logs([make_onemax()], [[1, 0, 0, 0]])
    write_logs([make_onemax()], [[1, 1, 0, 0]], **options)
    assert len(optbench.load("logs").group_by_algorithm()) == 2


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_info_index_is_read(newline):
    Path("logs/data").mkdir(parents=True)
    section = 'suite = "PBO", funcId = 2, funcName = "LeadingOnes", DIM = 8, maximization = "T", algId = "a, b"\n%\n'
    index = f"{section}data\\f2.dat, 1:4|6;0.5\n{section}data/f2.dat, 3:1|2;0.5"
    header = '"function evaluation" "current f(x)" "best-so-far f(x)" "current af(x)+b" "best af(x)+b"\n'
    Path("logs/IOHprofiler_f2.info").write_text(index, newline=newline)
    data = f"{header}1 1 1 9 9\n4 6 6 14 14\n50 0 6 8 14\n{header}1 2 2 7 7\n50 1 2 6 7\n"
    Path("logs/data/f2.dat").write_text(data, newline=newline)
    rows = optbench.load("logs").table()
    assert [(row["instance"], row["evaluations"], row["best"]) for row in rows] == [(1, 50, 6), (3, 50, 2)]


def test_coco_logs_of_sbox_cost_are_bbob_boxed():
    Path("logs").mkdir()
    Path("logs/a.info").write_text("suite = 'sbox-cost', funcId = 1, DIM = 2, algId = 'a'\n%\na.dat, 1:9|3.0\n")
    Path("logs/a.dat").write_text("%\n1 0 3.0\n")
    assert optbench.load("logs").suite == "bbob-boxed"


def test_external_logs_have_every_public_method_of_results():
    write_logs([make_onemax()], [[1, 0, 0, 0]])
    source = optbench.load("logs")
    methods = {name for name in dir(Results) if not name.startswith("_") and callable(getattr(Results, name))}
    assert methods <= set(dir(source))
    assert source.found(source.trials[0]) == {"solution": [1, 0, 0, 0]}


@pytest.mark.parametrize("uses_link", [False, True])
def test_a_data_file_outside_the_directory_is_not_read(uses_link):
    write_logs([make_onemax()], [[1, 0, 0, 0]])
    [data], [index] = Path("logs").rglob("*.dat"), Path("logs").rglob("*.json")
    outside = data.rename("outside.dat").absolute()
    if uses_link:
        data.symlink_to(outside)
    else:
        description = json.loads(index.read_text())
        description["scenarios"][0]["path"] = "../../outside.dat"
        index.write_text(json.dumps(description))
    with pytest.raises(InputError, match="symbolic link" if uses_link else "is missing"):
        optbench.load("logs")


@pytest.mark.parametrize("row", ["inf 1", "nan 1", "0 1", "1e300 1", "1 many"])
def test_an_invalid_row_is_an_input_error(row):
    write_logs([make_onemax()], [[1, 0, 0, 0]])
    next(Path("logs").rglob("*.dat")).write_text(f"evaluations raw_y\n{row}\n")
    with pytest.raises(InputError, match="not in IOHprofiler's format"):
        optbench.load("logs")


def test_an_encrypted_archive_is_an_input_error():
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.writestr("a.info", "")
        archive.filelist[0].flag_bits |= 1
    with pytest.raises(InputError, match="cannot read"):
        optbench.load("logs.zip")
