"""Merge the shards of an experiment that ran in several output directories."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from optbench.errors import InputError
from optbench.fingerprint.dependencies import EXECUTABLE_PREFIX, FileDigests, format_dependency
from optbench.results.export import check_output_directory, export_results
from optbench.results.manifest import read_manifest
from optbench.results.results import Results, load_results
from optbench.results.storage import PlanRow, Storage, read_record
from optbench.results.writer import write_record


def merge_shards(shards: Sequence[Path], output_directory: Path) -> tuple[Results, list[str]]:
    """Merge the records in `shards`, which are only read, into `output_directory`.

    Returns:
        The merged results, and a description of each planned trial that no shard contains.

    Raises:
        InputError: If the shards, or a run in `output_directory`, belong to different experiments, or if the
            shards read different data.
    """
    description, plan_rows = _read_plans(shards)
    input_digests = _read_input_digests(shards)
    labels = description["config"]["algorithms"]
    check_output_directory(output_directory, labels)
    with write_record(output_directory) as writer:
        if writer.has_plan_digest(description["plan_digest"]):  # from a previous merge
            plan_rows.update(writer.load_plan())
        elif writer.has_plan() and _contains_run(output_directory):
            raise InputError(
                f"{output_directory} contains a run of a different experiment than {shards[0]}. Choose another --out."
            )
        label_indexes = {label: index for index, label in enumerate(labels)}
        plan = sorted(plan_rows, key=lambda row: (label_indexes[row.label], row.problem, row.repeat))
        writer.set_plan(description, plan, _find_outdated_keys(writer, input_digests))
        for shard in shards:
            if not shard.samefile(output_directory):
                with read_record(shard) as storage:
                    writer.import_trials(storage)
        writer.finalize_plan()
        results = load_results(writer)
        export_results(results, writer, output_directory, "merge")
    return results, _list_missing_trials(results)


def _iterate_input_digests(storage: Storage) -> Iterator[tuple[FileDigests, set[str]]]:
    """Yield the inputs of the planned trials, with their keys. An executable is omitted: it differs by machine."""
    planned_keys = {row.key for row in storage.load_plan()}
    for digests_json, reader_keys in storage.group_keys_by_files_read().items():
        if keys := planned_keys.intersection(reader_keys):
            digests = json.loads(digests_json)
            yield {name: digests[name] for name in digests if not name.startswith(EXECUTABLE_PREFIX)}, keys


def _read_input_digests(shards: Sequence[Path]) -> dict[str, set[str]]:
    """Return the digests of each input of `shards`. Raise InputError if two shards read different versions of one."""
    first_reads: dict[str, tuple[Path, set[str]]] = {}
    for shard in shards:
        shard_digests: dict[str, set[str]] = {}
        with read_record(shard) as storage:
            for digests, _ in _iterate_input_digests(storage):
                for name, digest in digests.items():
                    shard_digests.setdefault(name, set()).add(digest)
        for name, versions in shard_digests.items():
            first_shard, first_versions = first_reads.setdefault(name, (shard, versions))
            if versions != first_versions:
                raise InputError(
                    f"{first_shard} and {shard} were run with different data: {format_dependency(name)} differs."
                    " Run the outdated shard again."
                )
    return {name: versions for name, (_, versions) in first_reads.items()}


def _find_outdated_keys(storage: Storage, input_digests: dict[str, set[str]]) -> set[str]:
    """Return the keys of the previously merged trials that read other data than `input_digests`."""
    return {
        key
        for digests, keys in _iterate_input_digests(storage)
        if any(digest not in input_digests.get(name, {digest}) for name, digest in digests.items())
        for key in keys
    }


def _contains_run(output_directory: Path) -> bool:
    return any(entry.command == "run" for entry in read_manifest(output_directory).entries.values())


def _read_plans(shards: Sequence[Path]) -> tuple[dict[str, Any], set[PlanRow]]:
    """Return the description of the experiment, and the union of the plans of `shards`."""
    with read_record(shards[0]) as storage:
        description = storage.load_description()
        plan_rows = set(storage.load_plan())
    for shard in shards[1:]:
        with read_record(shard) as storage:
            if not storage.has_plan_digest(description["plan_digest"]):
                difference = _describe_difference(description, storage.load_description())
                raise InputError(
                    f"{shards[0]} and {shard} are not shards of one experiment: their {difference} differ."
                )
            plan_rows.update(storage.load_plan())
    return description, plan_rows


def _describe_difference(first: dict[str, Any], second: dict[str, Any]) -> str:
    """Return what differs between the descriptions of two experiments whose plans differ."""
    if first["config"] != second["config"]:
        return "configs"
    return "library versions" if first["versions"] != second["versions"] else "code or instances"


def _list_missing_trials(results: Results) -> list[str]:
    finished = {
        (trial.algorithm, trial.problem, trial.dimension, trial.instance, trial.repeat) for trial in results.trials
    }
    problems = [(problem["name"], problem["dimension"], problem["instance"]) for problem in results.problems]
    repeats = range(1, results.config["repeats"] + 1)
    return [
        f"{label} on {name}, dimension {dimension}, instance {instance}, repeat {repeat}"
        for label, (name, dimension, instance), repeat in itertools.product(results.unfinished, problems, repeats)
        if (label, name, dimension, instance, repeat) not in finished
    ]
