"""Export the files that derive from the record: trials.csv, solutions.jsonl, states.csv, COCO logs and best tours."""

import json
from collections.abc import Iterable
from itertools import accumulate
from operator import attrgetter
from pathlib import Path

from optbench.compiled.cache import hash_package
from optbench.digests import hash_text
from optbench.output_paths import reject_links_in_tree, resolve_output_path
from optbench.results.coco_logs import write_logs
from optbench.results.file_names import JOURNAL_DIRECTORY, make_file_names
from optbench.results.output_directory import check_overwritable, is_published, publish_files, write_csv
from optbench.results.results import KEY_COLUMNS, Results, TrialResult, find_best_trials
from optbench.results.storage import Storage


def check_output_directory(output_directory: Path, labels: Iterable[str]) -> None:
    """Raise InputError if a run of `labels` would overwrite a file that it does not own, or write through a link."""
    directory_names = make_file_names(labels).values()
    directories = [f"{parent}/{name}" for parent in ("coco", "tours") for name in directory_names]
    check_overwritable(output_directory, "run", ["trials.csv", "solutions.jsonl", "states.csv", *directories])
    reject_links_in_tree(output_directory / JOURNAL_DIRECTORY)


def export_results(results: Results, storage: Storage, output_directory: Path, command: str = "run") -> None:
    """Write the files that derive from `storage` into `output_directory`, unless they are up to date.

    `command` is the optbench subcommand that the directory's manifest lists as the writer of the files.
    """
    trial_summaries = [(trial.key, trial.algorithm, trial.number, trial.seconds) for trial in results.trials]
    stamp = hash_text(repr((hash_package(), results.references, trial_summaries)))
    if is_published(output_directory, command, stamp):
        return
    with publish_files(output_directory, command, stamp) as staging:
        write_csv(staging / "trials.csv", results.columns, map(attrgetter(*results.columns), results.trials))
        _write_solutions(staging / "solutions.jsonl", results.trials, storage)
        _write_metrics(staging / "states.csv", results.trials, storage)
        directory_names = make_file_names(results.config["algorithms"])
        for label, trials in results.group_by_algorithm().items():
            write_logs(staging / "coco" / directory_names[label], results.metadata, trials, storage)
            if results.metadata.solutions == "tours":
                _write_best_tours(staging / "tours" / directory_names[label], trials, storage)


def _write_solutions(path: Path, trials: list[TrialResult], storage: Storage) -> None:
    """Write one JSON object for each trial. Its stored solution is concatenated as text, which avoids parsing it."""
    with path.open("w", encoding="utf-8") as file:
        for trial in trials:
            key_json = json.dumps({name: getattr(trial, name) for name in KEY_COLUMNS})
            solution_json = storage.load_solution_json(trial.key)
            file.write(f"{key_json.removesuffix('}')}, {solution_json.removeprefix('{')}\n")


def _write_metrics(path: Path, trials: list[TrialResult], storage: Storage) -> None:
    """Write the values that optimisers passed to `problem.log`, if there are any."""
    metrics = storage.load_metrics()
    if not metrics:
        return
    rows = (
        [*attrgetter(*KEY_COLUMNS)(trial), name, *row]
        for trial in trials
        for name, curve in metrics.get(trial.key, {}).items()
        for row in curve
    )
    write_csv(path, [*KEY_COLUMNS, "name", "evaluation", "value"], rows)


def _write_best_tours(directory: Path, trials: list[TrialResult], storage: Storage) -> None:
    """Write the best tour of each problem in TSPLIB's format, and also as CSV if its solution has `legs`."""
    directory.mkdir(parents=True)
    best = find_best_trials(trials)
    for problem, stem in make_file_names(best).items():
        trial = best[problem][0]  # the first of the tied trials
        details = json.loads(storage.load_solution_json(trial.key))
        # `legs` (edge lengths) and `order` (1-based city numbers) exist if `has_real_distances` is true for the
        # problem. `solution` may then contain stop names instead of city numbers.
        if details.get("legs"):
            _write_tour_csv(resolve_output_path(directory, f"{stem}.csv"), details["solution"], details["legs"])
        tour = details.get("order", details["solution"])
        header = [f"NAME : {stem}.tour", f"COMMENT : Length {trial.best:.15g}", "TYPE : TOUR"]
        lines = [*header, f"DIMENSION : {trial.dimension}", "TOUR_SECTION", *tour, -1, "EOF"]
        resolve_output_path(directory, f"{stem}.tour").write_text("".join(f"{line}\n" for line in lines))


def _write_tour_csv(path: Path, stops: list[str], distances: list[float]) -> None:
    """Write each stop of a closed tour, with its distance from the previous stop and from the start."""
    rows: list[tuple[object, ...]] = [(1, stops[0], 0, 0)]
    edges = zip([*stops[1:], stops[0]], distances, accumulate(distances), strict=True)
    for number, (stop, distance, total) in enumerate(edges, start=2):
        rows.append((number, stop, f"{distance:.10g}", f"{total:.10g}"))
    write_csv(path, ["stop", "name", "distance", "total"], rows)
