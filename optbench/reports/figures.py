"""Select the trials for each figure of solutions, and define the task that draws it."""

import functools
import io
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optbench.analysis.comparison import Comparison
from optbench.analysis.statistics import group_indexes
from optbench.registry import PICTURES
from optbench.reports.plots import PlotInput, PlotType, draw_metric
from optbench.reports.styles import COLOURS, assign_styles
from optbench.results.results import Results, TrialResult, find_best_trials
from optbench.summaries.summary import format_best_values, format_final_value, is_solution_within_budget

_MAX_FIGURES_PER_TYPE = 24
_RC_PARAMS: Any = {
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "text.parse_math": False,
    "image.interpolation": "none",
    "svg.fonttype": "none",
    "svg.hashsalt": "optbench",  # Makes the output reproducible.
}

type Groups = Iterator[tuple[str, list[TrialResult]]]
"""The caption and the trials of each figure."""


@dataclass(frozen=True)
class FigureTask:
    """A picklable task that draws one figure."""

    caption: str
    description: str
    draw: Callable[[Any, list[PlotInput]], None]
    inputs: list[PlotInput]

    def __call__(self) -> tuple[str, list[tuple[str, float, float]]]:
        """Return the figure as SVG, and the (name, x, y) of each point on its named curves."""
        import matplotlib
        from matplotlib.figure import Figure

        svg = io.StringIO()
        with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings(action="ignore"):  # about missing glyphs
            figure: Any = Figure(figsize=(5, 4.2), layout="constrained")
            axes = figure.add_subplot()
            self.draw(axes, self.inputs)
            curves = {line.get_gid(): line for line in axes.lines if line.get_gid()}
            if curves:
                figure.legend(curves.values(), curves, fontsize=8, loc="outside lower center", ncols=2, frameon=False)
            for line in curves.values():
                line.set_gid(None)  # It would become an element id in the SVG.
            figure.suptitle(textwrap.fill(self.caption, 60, max_lines=3), fontsize=10)
            figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return svg.getvalue(), [(name, x, y) for name, line in curves.items() for x, y in line.get_xydata().tolist()]


def create_figure_tasks(comparison: Comparison) -> tuple[list[FigureTask], int]:
    """Return the tasks that draw solutions and logged metrics, and the number of figures omitted as too many."""
    problems = {problem["name"]: problem for source in comparison.sources for problem in source.problems}
    styles = assign_styles(comparison)

    def create_inputs(trials: Iterable[TrialResult]) -> list[PlotInput]:
        return [
            PlotInput(
                trial, problems[trial.problem], source, _get_journal_path(trial, comparison), styles[trial.algorithm]
            )
            for trial in trials
            if isinstance(source := comparison.origins[trial.algorithm].source, Results)
        ]

    trials = [
        replace(trial, algorithm=label)
        for label, group in comparison.trials.items()
        for trial in group
        if "picture" in problems.get(trial.problem, ()) and trial.best is not None and trial.status != "failed"
    ]
    trials.sort(key=lambda trial: trial.number)
    tasks = []
    omitted_count = 0
    for type_name, indexes in group_indexes([problems[trial.problem]["picture"] for trial in trials]).items():
        plot_type = PICTURES.load_entry(type_name)
        groups = list(_group_trials(plot_type, [trials[index] for index in indexes], comparison))
        for caption, group in groups[:_MAX_FIGURES_PER_TYPE]:
            tasks.append(FigureTask(caption, plot_type.key, plot_type.draw, create_inputs(group)))
        omitted_count += len(groups[_MAX_FIGURES_PER_TYPE:])
    first_trials = create_inputs(replace(group[0], algorithm=label) for label, group in comparison.trials.items())
    return [*tasks, *_create_metric_tasks(first_trials)], omitted_count


def _create_metric_tasks(inputs: list[PlotInput]) -> Iterator[FigureTask]:
    """Yield a task for each metric that one of `inputs` logged."""
    description = "As logged by the optimiser in its first trial. states.csv contains all trials."
    for name in dict.fromkeys(name for plot_input in inputs for name in plot_input.solution_data.get("log", ())):
        caption = f"{name}, on {inputs[0].trial.problem} in {inputs[0].trial.dimension}-D"
        yield FigureTask(caption, description, functools.partial(draw_metric, name), inputs)


def _get_journal_path(trial: TrialResult, comparison: Comparison) -> Path | None:
    source, label, _ = comparison.origins[trial.algorithm]
    return source.journal(replace(trial, algorithm=label)) if isinstance(source, Results) else None


def _group_trials(plot_type: PlotType, trials: list[TrialResult], comparison: Comparison) -> Groups:
    """Divide `trials` into figures according to `plot_type.grouping`."""
    untruncated = [trial for trial in trials if trial.consumed_budget <= trial.limit]
    match plot_type.grouping:
        case "the best":
            return _select_best_per_problem(trials, comparison)
        case "the best of each algorithm":
            return _select_best_per_algorithm(trials, comparison)
        case "a trial of each algorithm":
            return _select_first_case(untruncated)
        case "each algorithm":
            return _select_first_per_algorithm(untruncated)
        case "each problem with a journal":
            return _group_by_problem([trial for trial in untruncated if _get_journal_path(trial, comparison)])
        case "all":
            return iter([(plot_type.caption, untruncated)] if untruncated else [])
    return _group_by_problem(untruncated)


def _select_best_per_problem(trials: list[TrialResult], comparison: Comparison) -> Groups:
    """Yield each problem's best trial, unless its stored solution was found after the truncated budget."""
    captions = format_best_values(comparison)
    for problem, tied_trials in find_best_trials(trials).items():
        if candidates := list(filter(is_solution_within_budget, tied_trials)):
            yield f"{problem}: {captions[problem]}", candidates[:1]


def _select_best_per_algorithm(trials: list[TrialResult], comparison: Comparison) -> Groups:
    """Yield each algorithm's best trial on each problem, ordered by rank so that winners are omitted last."""
    candidates = list(filter(is_solution_within_budget, trials))
    groups = group_indexes([(trial.problem, trial.algorithm) for trial in candidates]).values()
    selected = [min((candidates[index] for index in indexes), key=lambda trial: trial.end) for indexes in groups]
    next_rank = Counter[str]()
    ranked = []
    for trial in sorted(selected, key=lambda trial: trial.end):
        ranked.append((next_rank[trial.problem], trial.number, trial))
        next_rank[trial.problem] += 1
    for *_, trial in sorted(ranked, key=lambda entry: entry[:2]):
        yield f"{trial.problem}: {format_final_value(comparison, trial)}, by {trial.algorithm}", [trial]


def _select_first_case(trials: list[TrialResult]) -> Groups:
    """Yield, for each problem, all algorithms' trials of the first instance and repeat in the largest dimension."""
    for problem, group in _group_by_problem(trials):
        first = min(group, key=lambda trial: (-trial.dimension, trial.instance, trial.repeat))
        case = (first.dimension, first.instance, first.repeat)
        caption = f"{problem}: dimension {first.dimension}, instance {first.instance}, repeat {first.repeat}"
        yield caption, [trial for trial in group if (trial.dimension, trial.instance, trial.repeat) == case]


def _select_first_per_algorithm(trials: list[TrialResult]) -> Groups:
    for (problem, label), indexes in group_indexes([(trial.problem, trial.algorithm) for trial in trials]).items():
        yield f"{problem}, by {label}", [trials[indexes[0]]]


def _group_by_problem(trials: list[TrialResult]) -> Groups:
    for problem, indexes in group_indexes([trial.problem for trial in trials]).items():
        yield problem, [trials[index] for index in indexes]
