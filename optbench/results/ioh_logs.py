"""Write results in IOHprofiler's format, for IOHanalyzer and iohinspector."""

import itertools
import json
from operator import attrgetter
from pathlib import Path

from optbench.errors import InputError
from optbench.output_paths import resolve_output_path
from optbench.problems.coco.metadata import get_ioh_name
from optbench.results.file_names import make_file_names
from optbench.results.manifest import read_manifest
from optbench.results.output_directory import publish_files
from optbench.results.results import Source, TrialResult


def write_ioh(source: Source, output_directory: Path) -> int:
    """Write the logs of the trials that have a value, and return their number.

    If the suite has no units of its own, the logged values are errors, as in ioh's own logs.
    """
    if any(entry.command != "export" for entry in read_manifest(output_directory).entries.values()):
        raise InputError(f"{output_directory} contains the output of another command. Choose a separate directory.")
    trials_by_label = source.group_by_algorithm()
    directory_names = make_file_names(trials_by_label)
    trial_count = 0
    with publish_files(output_directory, "export") as staging:
        for label, trials in trials_by_label.items():
            logged_trials = sorted(
                (trial for trial in trials if len(trial.trace)), key=attrgetter("number", "dimension")
            )
            for _, function_trials in itertools.groupby(logged_trials, attrgetter("number")):
                _write_function_logs(source, list(function_trials), staging / directory_names[label])
            trial_count += len(logged_trials)
    return trial_count


def _write_function_logs(source: Source, trials: list[TrialResult], directory: Path) -> None:
    """Write the JSON file of one algorithm on one function, and a data file for each dimension."""
    first = trials[0]
    resolve_output_path(directory, f"data_f{first.number}").mkdir(parents=True)
    scenarios = []
    for dimension, dimension_trials in itertools.groupby(trials, attrgetter("dimension")):
        lines = []
        runs = []
        for trial in dimension_trials:
            reference = source.references[trial.problem]
            feasible_values = trial.values[-len(trial.trace) :].tolist()
            rows = {int(evaluation): reference.to_user_sign(value) for evaluation, value in feasible_values}
            best_evaluation = max(rows)
            last_evaluation = max(trial.evaluations, best_evaluation)
            rows[last_evaluation] = rows[best_evaluation]
            lines += ["evaluations raw_y", *(f"{evaluation} {value!r}" for evaluation, value in rows.items())]
            best = {"evals": best_evaluation, "y": rows[best_evaluation], "x": []}
            runs.append({"instance": trial.instance, "evals": last_evaluation, "best": best})
        data_name = f"data_f{first.number}/IOHprofiler_f{first.number}_DIM{dimension}.dat"
        resolve_output_path(directory, data_name).write_text("\n".join(lines) + "\n")
        scenarios.append({"dimension": dimension, "path": data_name, "runs": runs})
    description = {
        "version": "0.3.3",
        "suite": source.suite,
        "function_id": first.number,
        "function_name": get_ioh_name(source.suite, first.number) or first.problem,
        "maximization": source.references[first.problem].maximised,
        "algorithm": {"name": first.algorithm, "info": "optbench"},
        "attributes": ["evaluations", "raw_y"],
        "scenarios": scenarios,
    }
    resolve_output_path(directory, f"IOHprofiler_f{first.number}.json").write_text(json.dumps(description, indent=1))
