"""Determine which stored trials are stale, and why."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optbench.digests import MISSING, Fingerprint
from optbench.execution.local import Backend
from optbench.execution.trial import Trial
from optbench.fingerprint import dependencies
from optbench.results.storage import Storage

_INVALIDATING_SETTINGS = ("budget", "evaluations", "seconds", "seed", "start", "archive")


class Selection(NamedTuple):
    """The trials of one run.

    Attributes:
        trials: The trials of this shard.
        pending: The subset of `trials` that must be computed.
        stale: The keys of the stored trials that will be replaced.
        reasons: The changes that prevent the reuse of stored trials.
    """

    trials: list[Trial]
    pending: list[Trial]
    stale: set[str]
    reasons: list[str]


def find_stale_trials(
    storage: Storage, keys: set[str], config_directory: Path, backend: Backend
) -> tuple[set[str], list[str]]:
    """Return those `keys` whose trials read an input that has since changed on `backend`, and a message for each."""
    groups = [
        (json.loads(digests_json), affected_keys)
        for digests_json, reader_keys in storage.group_keys_by_files_read().items()
        if (affected_keys := keys.intersection(reader_keys))
    ]
    if not groups:
        return set(), []
    current_digests = backend.hash_dependencies({name for digests, _ in groups for name in digests}, config_directory)
    stale_keys: set[str] = set()
    messages = []
    for digests, affected_keys in groups:
        for name, stored_digest in digests.items():
            if stored_digest not in current_digests[name]:
                stale_keys |= affected_keys
                status = "is missing" if current_digests[name] == {MISSING} else "changed"
                messages.append(f"{dependencies.format_dependency(name)} {status}")
    return stale_keys, list(dict.fromkeys(messages))


def list_config_changes(previous: dict[str, Any], current: dict[str, Any], pending: list[Trial]) -> list[str]:
    """Return the differences between two results of `describe_config` that affect the `pending` trials."""
    if not pending:
        return []
    if "marks" not in previous:
        return ["the stored trials are from an earlier optbench"]
    labels = {trial.entry.label for trial in pending}
    problem_names = {trial.problem.name for trial in pending}
    libraries = [name for name in current["versions"] if name != "optbench"]
    messages = [
        *_format_differences(previous["config"], current["config"], _INVALIDATING_SETTINGS),
        *_format_differences(previous["versions"], current["versions"], libraries),
    ]
    for label, parameters in current["config"]["algorithms"].items():
        previous_parameters = previous["config"]["algorithms"].get(label)
        if label in labels and previous_parameters:
            differences = _format_differences(previous_parameters, parameters, previous_parameters)
            messages += [f"{label}'s {difference}" for difference in differences]
    for section, affected_names in (("algorithms", labels), ("problems", problem_names)):
        for name, components in current["marks"][section].items():
            previous_components = previous["marks"][section].get(name)
            if name in affected_names and previous_components:
                messages += Fingerprint(components).list_changes(Fingerprint(previous_components))
    return list(dict.fromkeys(messages))


def _format_differences(previous: dict[str, Any], current: dict[str, Any], names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name in previous and name in current and previous[name] != current[name]:
            yield f"{name} went from {previous[name]} to {current[name]}"
