"""Define the picklable tasks that run cocopp: one ECDF figure, or its complete output."""

import io
import math
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from optbench.core.metadata import SuiteMetadata
from optbench.core.reference import Floats
from optbench.reports.cocopp_session import LEVELS_PER_DECADE, open_cocopp_session, register_suite
from optbench.reports.styles import Style, abbreviate_text
from optbench.results.coco_logs import write_logs
from optbench.results.results import TrialResult

_RC_PARAMS: Any = {
    "svg.fonttype": "none",  # Keep text as text, so that any script renders.
    "font.size": 11,
    "svg.hashsalt": "optbench",
}


@dataclass(frozen=True)
class EcdfTask:
    """Draw the runtime distribution in one dimension, with simulated restarts."""

    metadata: SuiteMetadata
    targets: Floats
    has_quantile_targets: bool
    trials: dict[str, list[TrialResult]]
    title: str | None
    """None keeps cocopp's title."""
    styles: dict[str, Style]

    def __call__(self) -> tuple[str, dict[str, list[list[float]]]]:
        """Return the figure as SVG, and the vertices of each curve."""
        with open_cocopp_session() as cocopp, tempfile.TemporaryDirectory() as temp_directory:
            from matplotlib import pyplot

            # cocopp truncates labels, drops parts of them and parses them as LaTeX, so it gets placeholders.
            labels = {f"@{index:05}": label for index, label in enumerate(self.trials)}
            levels = 10.0 ** (np.arange(len(self.targets))[::-1] / LEVELS_PER_DECADE)
            for placeholder, label in labels.items():
                trials = self.trials[label]
                if not self.metadata.is_cocos:
                    trials = [_map_trace_to_levels(trial, levels) for trial in trials]
                write_logs(Path(temp_directory, placeholder), self.metadata, trials, None, levels_per_decade=0)
            register_suite(cocopp, self.metadata.name, self.targets if self.metadata.is_cocos else levels)
            _, directories, data = cocopp.pproc.processInputArgs([str(Path(temp_directory, name)) for name in labels])
            cocopp.config.config(self.metadata.name)

            plotter = cocopp.compall.pprldmany
            plotter.save_figure = plotter.close_figure = False
            max_budget = max(trial.limit / trial.dimension for trials in self.trials.values() for trial in trials)
            plotter.x_limit = max(plotter.x_limit, 10 ** np.ceil(np.log10(max_budget)))
            with pyplot.rc_context(_RC_PARAMS), mock.patch.object(cocopp.toolsstats, "drawSP", simulate_restarts):
                figure = pyplot.figure(figsize=(6, max(4.4, 0.2 * len(labels))))
                cocopp.genericsettings.line_styles = plotter.styles = [
                    {"marker": "None", **self.styles[label].get_line_options()} for label in labels.values()
                ]
                plotter.main({Path(path).name: data[path] for path in directories}, list(labels), temp_directory)
                svg = self._export_svg(figure, labels)
                curves = _extract_curves(figure.axes[0], labels)
                pyplot.close(figure)
        return svg, curves

    def _describe_targets(self) -> str:
        """Return the text that replaces cocopp's description of the levels to which the targets are mapped."""
        extent = "quantiles" if self.has_quantile_targets else f"{self.targets[0]:.3g}..{self.targets[-1]:.3g}"
        return f"{len(self.targets)} targets: {extent}"

    def _export_svg(self, figure: Any, labels: dict[str, str]) -> str:
        """Replace the placeholders and the title in `figure`, and return it as SVG."""
        from matplotlib.transforms import Bbox, TransformedBbox

        axes = figure.axes[0]
        for text in axes.texts:
            if label := labels.get(text.get_text()):
                text.set(text=self.styles[label].name, parse_math=False)
            elif not self.metadata.is_cocos:
                text.set_text(re.sub(r"(?m)^\d+ targets.*$", self._describe_targets(), text.get_text()))
            text.set_fontsize(min(_RC_PARAMS["font.size"], text.get_fontsize()))
        if self.title:
            axes.set_title(abbreviate_text(self.title), parse_math=False, fontsize=12)
        right_of_axis = TransformedBbox(Bbox([[0, -1], [9, 2]]), axes.transAxes)
        for line in axes.lines:
            line.set(in_layout=False, clip_on=True, clip_box=right_of_axis)  # Some extend far outside the axes.
        svg = io.StringIO()
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
        return svg.getvalue()


@dataclass(frozen=True)
class CompleteOutputTask:
    """Write the output of `python -m cocopp`, which a BBOB workshop paper requires."""

    log_directories: list[Path]
    output_directory: Path

    def __call__(self) -> None:
        with open_cocopp_session() as cocopp:
            cocopp.main(["--no-interactive", "-o", str(self.output_directory), *map(str, self.log_directories)])


def simulate_restarts(
    successes: Floats, failures: Floats, percentiles: object, samplesize: int
) -> tuple[None, list[float]]:
    """Return `samplesize` simulated runtimes. This vectorises cocopp's `drawSP`, which would dominate a report's time.

    `successes` and `failures` are the lengths of the successful and unsuccessful trials. First trials are spread
    evenly over all of them. After a failure, trials are drawn at random until one succeeds.
    """
    trial_count = len(successes) + len(failures)
    permutations = [np.random.permutation(trial_count) for _ in range(math.ceil(samplesize / trial_count))]
    first_trials = np.concatenate(permutations)[:samplesize]
    runtimes = np.concatenate([successes, failures])[first_trials]
    restarted = np.flatnonzero(first_trials >= len(successes))
    if len(restarted):
        extra_failure_counts = np.random.geometric(len(successes) / trial_count, len(restarted)) - 1
        sample_indexes = np.repeat(restarted, extra_failure_counts)
        extra_failures = failures[np.random.randint(len(failures), size=len(sample_indexes))]
        runtimes += np.bincount(sample_indexes, extra_failures, samplesize)
        runtimes[restarted] += successes[np.random.randint(len(successes), size=len(restarted))]
    return None, runtimes.tolist()


def _map_trace_to_levels(trial: TrialResult, levels: Floats) -> TrialResult:
    """Return `trial` with a trace that reaches each of `levels` at the runtime of the target with the same index."""
    is_reached = np.isfinite(trial.runtimes)
    return replace(trial, trace=np.column_stack([trial.runtimes[is_reached], levels[is_reached] * 0.999]))


def _extract_curves(axes: Any, labels: dict[str, str]) -> dict[str, list[list[float]]]:
    """Return the vertices by label. cocopp draws each curve, then its markers, then an empty line with its name."""
    lines = axes.lines
    curves = {}
    for index, line in enumerate(lines):
        name = line.get_label()
        if name and not name.startswith("_"):
            vertices = lines[index - 2].get_xydata()[1::2] if line.get_xydata()[0, 0] < 0 else np.empty((0, 2))
            curves[labels.get(name, name)] = vertices.tolist()
    return curves
