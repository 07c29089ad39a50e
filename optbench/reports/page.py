"""Render the report page: one HTML file that embeds its scripts, figures and data."""

from dataclasses import replace
from importlib import resources
from typing import Any, NamedTuple

import yaml

from optbench.analysis.comparison import Comparison
from optbench.analysis.ranking import Ranking
from optbench.analysis.sources import get_source_names
from optbench.formatting import format_count
from optbench.redaction import get_file_name, redact_config, redact_labels, summarize_failure
from optbench.reports import paper
from optbench.reports.rendering import render_template
from optbench.reports.series import Series, describe_scopes
from optbench.reports.styles import COLOURS, assign_styles
from optbench.results.results import Results, Source
from optbench.summaries.error_table import ErrorTable
from optbench.summaries.summary import (
    build_ranking_table,
    build_values_table,
    format_best_values,
    format_legend,
    format_summary,
)
from optbench.summaries.warnings import list_warnings

_MAX_FAILURES_LISTED = 50


class Figure(NamedTuple):
    """A static figure on the page."""

    caption: str
    description: str
    svg: str


class PageContents(NamedTuple):
    """The parts of the page that are computed before it is rendered."""

    series: dict[str, Series]
    error_table: ErrorTable
    cocopp_figures: list[Figure]
    solution_figures: list[Figure]
    omitted_figure_count: int
    files: dict[str, str]
    """The text of each file that the page offers for download."""
    has_cocopp_output: bool


def render_page(ranking: Ranking, contents: PageContents) -> str:
    """Return the HTML of the report."""
    comparison = ranking.comparison
    names = get_source_names(comparison.sources)
    data = contents.series | {
        "algorithms": [row.algorithm for row in ranking.rows],
        "styles": [[label, style._asdict()] for label, style in assign_styles(comparison).items()],
        "scopes": list(describe_scopes(comparison).items()),
        "colours": COLOURS,
        "measure": ranking.measure,
        "axis": comparison.axis._asdict(),
        "files": contents.files,
        "latex_escapes": {chr(code): text for code, text in paper.LATEX_ESCAPES.items()},
    }
    return render_template(
        "index.html",
        title=" and ".join(names),
        subtitle=_format_subtitle(comparison),
        summary=format_summary(ranking),
        ranking=build_ranking_table(ranking),
        values=build_values_table(ranking),
        best_values=format_best_values(comparison),
        warnings=list_warnings(comparison),
        legend=format_legend(ranking),
        has_quantile_targets=comparison.has_quantile_targets,
        errors=paper.format_error_table(contents.error_table),
        best_errors=paper.find_best_entries(contents.error_table),
        errors_caption=paper.format_caption(contents.error_table),
        contents=contents,
        data=data,
        sources=list(map(_build_provenance, comparison.sources, names, strict=False)),
        plotly=resources.files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8"),
    )


def _format_subtitle(comparison: Comparison) -> str:
    budgets = comparison.axis.get_budgets(comparison.cases)
    budget_range = " to ".join(dict.fromkeys(f"{budget:,.6g}" for budget in (budgets.min(), budgets.max())))
    trial_count = f"{format_count(len(comparison.cases), 'trial')} of each algorithm"
    return f"{comparison.metadata.name} · a budget of {budget_range} {comparison.axis.unit} · {trial_count}"


def _build_provenance(source: Source, name: str) -> dict[str, Any]:
    """Return the redacted description of `source`. The template has no access to the unredacted object."""
    failures = [trial for trial in source.trials if trial.status != "ok"]
    labels = redact_labels([*source.group_by_algorithm(), *source.unfinished])
    provenance = {
        "name": name,
        "trial_count": len(source.trials),
        "missing_count": source.missing_count,
        "config": None,
        "unsuccessful_trials": [
            replace(trial, algorithm=labels[trial.algorithm], message=summarize_failure(trial.message))
            for trial in failures[:_MAX_FAILURES_LISTED]
        ],
        "unlisted_count": len(failures[_MAX_FAILURES_LISTED:]),
    }
    if not isinstance(source, Results):
        return provenance
    config = redact_config(source.config)
    return provenance | {
        "config": yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        "versions": source.versions,
        "commit": source.commit,
        "digests": [(get_file_name(path), file["sha256"]) for path, file in source.code.items()],
    }
