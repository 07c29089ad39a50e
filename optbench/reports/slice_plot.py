"""Draw a slice plot of a user's problem: the objective value against each variable, for all journaled evaluations."""

import csv
import math
from typing import Any

import numpy as np

from optbench.core.reference import Floats
from optbench.reports.plots import PlotInput, PlotType
from optbench.reports.styles import COLOURS

_MAX_VARIABLES = 12
_MAX_POINTS = 5000
_MAX_ROWS_READ = 20 * _MAX_POINTS
_VISIBLE_QUANTILE = 0.9
_MAX_TICK_LENGTH = 16


def draw_slice_plot(axes: Any, inputs: list[PlotInput]) -> None:
    """Replace `axes` with one panel per variable. The y range excludes the worst 10% of the values."""
    figure = axes.figure
    problem = inputs[0].problem
    rows = _read_evaluations(inputs)
    axes.remove()
    if not rows:
        return
    journal_columns = list(rows[0])
    names = list(problem.get("scales") or journal_columns[: journal_columns.index("value")])[:_MAX_VARIABLES]
    values = np.array([float(row["value"]) for row in rows])
    is_feasible = np.array([float(row.get("violation") or 0) == 0 for row in rows])
    sign = -1 if problem["reference"]["maximised"] else 1
    best_index = np.where(is_feasible, sign * values, math.inf).argmin()
    low, high = np.quantile(sign * (values[is_feasible] if is_feasible.any() else values), [0, _VISIBLE_QUANTILE])

    column_count = min(len(names), 2 if len(names) == 4 else 3)
    row_count = math.ceil(len(names) / column_count)
    figure.set_size_inches(1 + 2.6 * column_count, 0.6 + 2.3 * row_count)
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False)
    for name, panel in zip(names, panels.flat, strict=False):
        scale = problem.get("scales", {}).get(name)
        fields = [row[name] for row in rows]
        x = _position_choices(panel, fields) if scale == "choice" else np.array(fields, float)
        if not is_feasible.all():
            panel.plot(x[~is_feasible], values[~is_feasible], "x", color="0.7", markersize=3, label="infeasible")
        panel.plot(x[is_feasible], values[is_feasible], ".", color=COLOURS[0], markersize=3, label="evaluated")
        if is_feasible.any():
            panel.plot(x[best_index], values[best_index], "*", color=COLOURS[1], markersize=11, label="best")
        panel.set_xlabel(name)
        if scale == "logarithmic":
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter("{x:g}")
            panel.xaxis.set_minor_formatter("")
    for panel in panels.flat[len(names) :]:
        panel.remove()
    if high > low:
        panels[0, 0].set_ylim(sorted(sign * np.array([low - 0.2 * (high - low), high])))
    figure.supylabel("value", fontsize="medium")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)


def _read_evaluations(inputs: list[PlotInput]) -> list[dict[str, str]]:
    """Return at most `_MAX_POINTS` evenly spaced journal rows that are complete and have a finite value."""
    rows: list[dict[str, str]] = []
    for plot_input in inputs:
        if plot_input.journal_path and len(rows) < _MAX_ROWS_READ:
            with plot_input.journal_path.open(encoding="utf-8-sig", newline="") as file:
                rows += [row for row in csv.DictReader(file) if row["seconds"] and math.isfinite(float(row["value"]))]
    return rows[:: 1 + len(rows) // _MAX_POINTS]


def _position_choices(panel: Any, fields: list[str]) -> Floats:
    """Add a tick to `panel` for each distinct choice, and return the jittered x coordinates of `fields`."""
    choices, indexes = np.unique(fields, return_inverse=True)
    panel.set_xticks(range(len(choices)), [choice.removeprefix("'")[:_MAX_TICK_LENGTH] for choice in choices])
    return indexes + np.random.default_rng(0).uniform(-0.25, 0.25, len(indexes))


VARIABLES = PlotType(
    draw_slice_plot,
    "each problem with a journal",
    key="Each evaluation's value against each variable, excluding the worst 10%.",
)
