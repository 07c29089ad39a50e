"""Define plot types, which draw solutions on matplotlib axes. A curve with a `gid` appears in the legend."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from optbench.reports.styles import Style, abbreviate_text
from optbench.results.results import Results, TrialResult

_MAX_LABELLED_STOPS = 40
_MAX_VECTOR_CITIES = 3000  # Larger tours are rasterised.
_VISIBLE_FRONT_QUANTILE = 0.97


class PlotInput(NamedTuple):
    """One trial to plot, with the description of its problem."""

    trial: TrialResult
    problem: dict[str, Any]
    source: Results
    journal_path: Path | None
    style: Style

    @property
    def solution_data(self) -> dict[str, Any]:
        """The stored solution and logged metrics of the trial."""
        return self.source.found(self.trial)


class PlotType(NamedTuple):
    """A kind of plot, which a problem selects by the `picture` key of its description."""

    draw: Callable[[Any, list[PlotInput]], None]
    grouping: Literal[
        "the best",
        "the best of each algorithm",
        "a trial of each algorithm",
        "each algorithm",
        "each problem",
        "each problem with a journal",
        "all",
    ]
    """Selects the trials of each figure."""
    caption: str = ""
    """Used if `grouping` is "all"."""
    key: str = ""
    """The explanation of the plot's symbols."""


def draw_tour(axes: Any, inputs: list[PlotInput]) -> None:
    """Draw the closed tour of one trial."""
    problem = inputs[0].problem
    data = inputs[0].solution_data
    order = np.array(data.get("order") or data["solution"])
    x, y = np.array(problem["cities"])[np.append(order, order[0]) - 1].T
    scale = min(1.0, 25 / np.sqrt(len(order)))
    axes.plot(
        x,
        y,
        "o-",
        color=inputs[0].style.colour,
        linewidth=max(0.15, 1.2 * scale),
        markersize=2.5 * scale,
        markeredgewidth=0,
        rasterized=len(order) > _MAX_VECTOR_CITIES,
    )
    if "measure" in problem:
        axes.plot(x[0], y[0], "ks")
    if problem.get("stops") and len(order) <= _MAX_LABELLED_STOPS:
        for name, *position in zip(data["solution"], x, y, strict=False):
            axes.annotate(abbreviate_text(name, 20), position, (3, 3), textcoords="offset points", fontsize=7)
    if problem.get("measure") == "GLOBE":
        axes.set(xlabel="longitude, °", ylabel="latitude, °")
        axes.set_aspect(1 / max(0.1, np.cos(np.radians(y.mean()))), "datalim")
    else:
        axes.set(xlabel="x", ylabel="y")
        axes.set_aspect(1, "datalim")


def draw_lattice(axes: Any, inputs: list[PlotInput]) -> None:
    """Draw the spins of one trial, with a tile for each layer of the lattice."""
    height, width = [1, *inputs[0].problem["lattice"]][-2:]
    draw_spins(axes, np.reshape(inputs[0].solution_data["solution"], (-1, height, width)))


def draw_pareto_fronts(axes: Any, inputs: list[PlotInput]) -> None:
    """Draw the first two objectives. The view excludes outliers, and the legend flags a front that is outside it."""
    fronts = [
        (plot_input, np.array(values)[:, :2]) for plot_input in inputs if (values := plot_input.solution_data["values"])
    ]
    if not fronts:
        return
    _, best_front = min(fronts, key=lambda pair: pair[0].trial.error)
    low = best_front.min(axis=0)
    high = np.quantile(best_front, _VISIBLE_FRONT_QUANTILE, axis=0)
    has_extent = (high > low).all()
    view_max = high + 0.5 * (high - low) if has_extent else np.full(2, np.inf)
    for (plot_input, values), marker in zip(fronts, itertools.cycle("os^vD"), strict=False):
        name = plot_input.style.name + ("" if (values <= view_max).all(axis=1).any() else " (out of view)")
        axes.plot(*values.T, marker, color=plot_input.style.colour, markersize=2.5, markeredgewidth=0, gid=name)
    if has_extent:
        view_min = low - 0.05 * (high - low)
        axes.set(xlim=(view_min[0], view_max[0]), ylim=(view_min[1], view_max[1]))
    axes.set(xlabel="objective 1", ylabel="objective 2")


def draw_metric(name: str, axes: Any, inputs: list[PlotInput]) -> None:
    """Draw the logged metric `name` against evaluations, on a log scale if it spans over two decades."""
    curves = [
        (plot_input.style, np.array(rows))
        for plot_input in inputs
        if (rows := plot_input.solution_data.get("log", {}).get(name))
    ]
    for style, rows in curves:
        axes.plot(*rows.T, gid=style.name, **style.get_line_options())
    values = np.concatenate([rows[:, 1] for _, rows in curves] or [np.zeros(1)])
    axes.set(xlabel="evaluations", ylabel=name, yscale="log" if 0 < 100 * values.min() < values.max() else "linear")


def draw_spins(axes: Any, tiles: Any, columns: int | None = None) -> None:
    """Draw `tiles`, a stack of 2-D arrays of spins, in a grid with `columns` columns."""
    axes.imshow(tile_images(tiles, columns), "Blues", vmin=-1.5, vmax=1.3)
    axes.set_axis_off()


def tile_images(tiles: Any, columns: int | None = None) -> Any:
    """Return one image with `tiles` in a grid, separated by NaN. The grid is square if `columns` is None."""
    tile_count, height, width = tiles.shape
    columns = columns or int(np.ceil(np.sqrt(tile_count)))
    tiles = np.pad(tiles.astype(float), [(0, -tile_count % columns), (0, 1), (0, 1)], constant_values=np.nan)
    return np.block([list(row) for row in tiles.reshape(-1, columns, height + 1, width + 1)])


TOUR = PlotType(
    draw_tour, "the best of each algorithm", key="Dots are cities. A square is the first stop, if there is one."
)
LATTICE = PlotType(
    draw_lattice, "the best of each algorithm", key="A cell is a spin: dark is up, light is down. A tile is a layer."
)
FRONT = PlotType(draw_pareto_fronts, "a trial of each algorithm", key="The non-dominated points. Lower left is better.")
