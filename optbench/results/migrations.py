"""Upgrade older records and baselines as they are loaded. All other modules see only the current formats."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

from pydantic import BaseModel

from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Reference
from optbench.core.targets import LEVEL_TARGETS, create_log_targets
from optbench.digests import hash_text
from optbench.problems.coco.metadata import COCO_SUITES

RECORD_FORMAT = 2
BASELINE_FORMAT = 3

_ADDED_COLUMNS = {"read_budget": "0", "reads": "''", "clock": "x''"}
"""The columns of `trials` that format 1 lacks, each with its SQL default."""
_ADDED_TABLES = """
CREATE {modifier} TABLE earlier_experiment AS SELECT * FROM experiment WHERE 0;
CREATE {modifier} TABLE earlier_plan AS SELECT * FROM plan WHERE 0;
"""


def upgrade_tables(connection: sqlite3.Connection, version: int) -> None:
    """Upgrade the tables of a record of format `version` in place. Its description is upgraded on each load."""
    if version == RECORD_FORMAT:
        return
    connection.execute("PRAGMA journal_mode = DELETE")  # a killed run left its last trials in the write-ahead log
    columns = "".join(
        f"ALTER TABLE trials ADD COLUMN {name} DEFAULT {value};" for name, value in _ADDED_COLUMNS.items()
    )
    tables = _ADDED_TABLES.format(modifier="")
    connection.executescript(f"BEGIN; {columns} {tables} PRAGMA user_version = {RECORD_FORMAT}; COMMIT;")


def create_upgraded_views(connection: sqlite3.Connection, version: int) -> None:
    """Make a record of format `version` appear current to `connection`, without writing to the file."""
    if version == RECORD_FORMAT:
        return
    columns = ", ".join(f"{value} AS {name}" for name, value in _ADDED_COLUMNS.items())
    tables = _ADDED_TABLES.format(modifier="TEMP")
    connection.executescript(f"CREATE TEMP VIEW trials AS SELECT *, {columns} FROM main.trials; {tables}")


def upgrade_description(description: dict[str, Any], load_plan: Callable[[], Sequence[Any]]) -> dict[str, Any]:
    """Upgrade the description of an experiment in place, and return it. `load_plan` returns its `PlanRow`s."""
    if "format" not in description:
        _upgrade_references(description)
        # Format 1 did not store whether a user's optimiser read the budget, so any of them may have.
        for label, entry in description["config"]["algorithms"].items():
            if ":" in entry["use"] and not entry["use"].startswith("scipy:"):
                description["fitted_to_budget"].append(label)
        description["about"] = asdict(_infer_metadata(description["config"]["suite"]))
        description["format"] = RECORD_FORMAT
    if "plan_digest" not in description:  # format 1, or a merge of it: each shard has the complete plan instead
        plan = load_plan()
        description["planned"] = Counter(row.label for row in plan)
        description["plan_digest"] = hash_text(json.dumps(plan))
    return description


def _upgrade_references(description: dict[str, Any]) -> None:
    for problem in description["problems"]:
        reference = problem.get("reference", {})
        if description["config"]["suite"] in ("tsp", "maxcut", "ising"):
            reference["exact"] = True
        if reference.get("scaling") == "spread" and reference["origin"] == "best found":
            reference["scaling"] = "order"
            description["targets"] = LEVEL_TARGETS.tolist()


def _infer_metadata(suite: str) -> SuiteMetadata:
    if suite in COCO_SUITES:
        return COCO_SUITES[suite].metadata
    return SuiteMetadata(suite, solutions="tours" if suite == "tsp" else None)


class _BaselineFormat1(BaseModel, defer_build=True):
    """A baseline with one set of references for all algorithms, and only the score of each run."""

    optbench_baseline: Literal[1]
    terms: dict[str, Any]
    problems: dict[str, dict[str, Any]]
    references: dict[str, Reference]
    algorithms: dict[str, dict[Literal["main", "spare"], dict[str, list[float]]]]


class _BaselineFormat2(BaseModel, defer_build=True):
    """A baseline without versions, values at the first return, or points outside the bounds."""

    terms: dict[str, Any]
    problems: dict[str, dict[str, Any]]
    algorithms: dict[str, Any]


def upgrade_baseline(text: str, version: int) -> dict[str, Any]:
    """Return the fields of a current baseline, given the JSON `text` of one in the earlier format `version`.

    Raises:
        pydantic.ValidationError: If `text` is not such a baseline.
    """
    if version == 2:
        return _BaselineFormat2.model_validate_json(text).model_dump()
    baseline = _BaselineFormat1.model_validate_json(text)
    references = {name: _upgrade_baseline_reference(reference) for name, reference in baseline.references.items()}

    def upgrade_runs(groups: dict[str, list[float]]) -> dict[str, Any]:
        return {"references": references, "cells": {name: {"score": scores} for name, scores in groups.items()}}

    algorithms = {
        label: {seed_set: upgrade_runs(groups) for seed_set, groups in seed_sets.items()}
        for label, seed_sets in baseline.algorithms.items()
    }
    return {"terms": baseline.terms, "problems": baseline.problems, "algorithms": algorithms}


def _upgrade_baseline_reference(reference: Reference) -> Reference:
    """Return `reference` with the targets that format 1 used for an objective without a best known value."""
    if reference.is_known or reference.scaling != "spread":
        return reference
    levels = reference.get_milestones(create_log_targets(0, -8))
    return replace(reference, scaling="order", levels=tuple(levels.tolist()))
