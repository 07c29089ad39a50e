"""The report's plots for the learning suites."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from optbench.analysis.statistics import group_indexes
from optbench.core.traces import get_value_at
from optbench.reports.plots import PlotInput, PlotType, draw_spins, tile_images

_CRITICAL_TEMPERATURE = 2 / math.log(1 + math.sqrt(2))
_HOPFIELD_CAPACITY = 0.138
_REFERENCE_LINE_STYLE: Any = {"color": "grey", "linestyle": ":"}


def plot_decision_boundary(axes: Any, trials: list[PlotInput]) -> None:
    """Plot a classifier's predictions on the projection plane, with the test examples."""
    problem = trials[0].problem
    details = trials[0].solution_data
    colours = {"cmap": "tab10", "vmin": 0, "vmax": 10}
    classes = [list(map(int, line)) for line in details["map"]]
    axes.imshow(classes, origin="lower", extent=problem["extent"], aspect="auto", alpha=0.3, **colours)
    x, y, labels = np.array(problem["points"]).T
    is_logic_gate = len(x) == 4
    dots = axes.scatter(x, y, 200 if is_logic_gate else 14, labels, edgecolors="white", linewidths=0.4, **colours)
    axes.legend(*dots.legend_elements(num=None, fmt="{x:.0f}"), title="class", loc="upper left", bbox_to_anchor=(1, 1))
    name = "input" if is_logic_gate else "principal component"
    axes.set(
        xlabel=f"{name} 1", ylabel=f"{name} 2", title=f"{1 - details['final_loss']:.1%} accuracy, using all inputs"
    )


def plot_recalled_patterns(axes: Any, trials: list[PlotInput]) -> None:
    """Plot the stored patterns, the cues and the recalled states as three rows of images."""
    states = trials[0].solution_data["recalled"]
    problem = trials[0].problem
    side = math.isqrt(len(states[0]))
    count = len(states)
    images = np.reshape([problem["patterns"][:count], problem["cues"][:count], states], (-1, side, side))
    draw_spins(axes, images, count)
    for row, name in enumerate(("stored", "cue", "recalled")):
        axes.text(-2, (side + 1) * row + side / 2, name, rotation=90, ha="right", va="center")


def plot_capacity(axes: Any, trials: list[PlotInput]) -> None:
    """Plot the quality of recall against the load, for each algorithm and noise level."""
    names = [f"{item.style.name}, noise {item.problem.get('noise', '?')}" for item in trials]
    for label, members in group_indexes(names).items():
        group = [trials[row] for row in members]
        loads = sorted(group_indexes([item.problem["load"] for item in group]).items())
        for key, name in (("overlap", "overlap with the pattern"), ("exact", "fraction recalled exactly")):
            means = [np.mean([group[row].solution_data[key] for row in rows]) for _, rows in loads]
            axes.plot(
                [load for load, _ in loads], means, "o-", gid=name if len(group) == len(trials) else f"{label}: {name}"
            )
    axes.axvline(_HOPFIELD_CAPACITY, **_REFERENCE_LINE_STYLE)
    axes.set(xlabel="load P / N (dotted: theoretical capacity, 0.138)", ylabel="fraction", ylim=(-0.03, 1.03))


def plot_filters(axes: Any, trials: list[PlotInput]) -> None:
    """Plot each hidden unit's weights as an image."""
    details = trials[0].solution_data
    weights = np.array(details["filters"])
    if len(weights):
        side = math.isqrt(weights.shape[1])
        max_weight = np.quantile(np.abs(weights), 0.99)
        image = axes.imshow(tile_images(weights.reshape(-1, side, side)), "RdBu_r", vmin=-max_weight, vmax=max_weight)
        axes.figure.colorbar(image, label="weight", shrink=0.7)
    else:
        axes.text(0.5, 0.5, "no hidden units", ha="center")
    axes.set(title=f"Hidden units' weights, at a loss of {details['final_loss']:.3g}")
    axes.set_axis_off()


def plot_phase_transition(axes: Any, trials: list[PlotInput]) -> None:
    """Plot the magnetisation against the temperature, with Onsager's solution for the infinite lattice."""
    temperatures = trials[0].problem["temperatures"]
    temperature_grid = np.union1d(np.linspace(temperatures[0], temperatures[-1], 200), [_CRITICAL_TEMPERATURE])
    exact_magnetisation = np.maximum(0, 1 - np.sinh(2 / temperature_grid) ** -4) ** 0.125
    axes.plot(temperature_grid, exact_magnetisation, gid="infinite lattice, T = 2.269", **_REFERENCE_LINE_STYLE)
    for label, group in _group_by_algorithm(trials):
        details = [item.solution_data for item in group]
        m, chi = (np.mean([details[key] for details in details], axis=0) for key in ("magnetisation", "susceptibility"))
        axes.plot(
            temperatures,
            m,
            "o-",
            markersize=4,
            color=group[0].style.colour,
            gid=f"{label}: T = {temperatures[chi.argmax()]:g}",
        )
    axes.set(xlabel="temperature (T: where the susceptibility peaks)", ylabel="|magnetisation|")


def plot_no_free_lunch(axes: Any, trials: list[PlotInput]) -> None:
    """Plot the mean best value against the evaluations. Line widths decrease, to show equal curves."""
    counts = np.arange(1.0, min(trials[0].trial.limit, 50) + 1)
    groups = list(_group_by_algorithm(trials))
    for index, (label, group) in enumerate(groups):
        means = np.mean([get_value_at(item.trial.trace, counts) for item in group], axis=0)
        width = 1.2 + min(2.5, 10 / len(groups)) * (len(groups) - 1 - index)
        axes.plot(counts, means, linewidth=width, color=group[0].style.colour, gid=label)
    axes.set(xlabel="evaluations", ylabel="lowest value found, mean over the functions")


def _group_by_algorithm(trials: list[PlotInput]) -> Iterator[tuple[str, list[PlotInput]]]:
    """Yield each algorithm's label and trials."""
    for label, rows in group_indexes([item.style.name for item in trials]).items():
        yield label, [trials[row] for row in rows]


BOUNDARY = PlotType(
    plot_decision_boundary,
    "each algorithm",
    key="Dots are test examples, and the background is the model's prediction on this plane."
    " With more than two inputs the dots lie off the plane, so one on another colour may still be correct.",
)
RECALLED = PlotType(
    plot_recalled_patterns, "each algorithm", key="A column is one pattern. Dark neurons are +1, and light ones -1."
)
CAPACITY = PlotType(
    plot_capacity, "all", "Recall against the load", "P patterns are stored in N neurons. 1 is perfect."
)
FILTERS = PlotType(plot_filters, "each algorithm", key="A tile has one hidden unit's weights from the pixels.")
TRANSITION = PlotType(
    plot_phase_transition, "each problem", key="Magnetisation per spin. Temperature is in units of the coupling."
)
LUNCH = PlotType(
    plot_no_free_lunch, "each problem", key="Equal curves lie on top of each other, each thinner than the one below."
)
