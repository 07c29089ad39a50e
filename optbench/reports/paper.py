"""Export the table of errors as text, CSV and LaTeX, and draw the critical difference diagram."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from optbench.analysis.ranking import ALPHA
from optbench.reports.rendering import render_template
from optbench.results.output_directory import write_csv
from optbench.summaries.error_table import ErrorTable
from optbench.summaries.summary import TextTable

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "∞": r"$\infty$", "µ": r"$\mu$"}
)
_OUTCOME_NAMES = {"+": "better", "=": "equal", "-": "worse"}  # A spreadsheet would parse the symbols as formulas.
_KEY_HEADINGS = ("problem", "D")
_CSV_COLUMNS = ["problem", "dimension", "algorithm", "mean", "deviation", "rank", "versus", "p", "outcome"]


def write_error_files(table: ErrorTable, output_directory: Path) -> None:
    """Write errors.csv, errors.tex and, if there are several algorithms and problems, critical-difference.svg."""
    write_csv(output_directory / "errors.csv", _CSV_COLUMNS, _generate_csv_rows(table))
    caption = format_caption(table).translate(LATEX_ESCAPES)
    tabular = _format_latex_table(format_error_table(table), find_best_entries(table))
    (output_directory / "errors.tex").write_text(f"% {caption}\n{tabular}", encoding="utf-8")
    if len(table.labels) > 1 and len(table.groups) > 1:
        (output_directory / "critical-difference.svg").write_text(_render_critical_difference(table), encoding="utf-8")


def format_error_table(table: ErrorTable) -> TextTable:
    """Return a row for each problem and dimension, followed by the outcome counts and the mean ranks."""
    rows = []
    for index, (problem, dimension) in enumerate(table.groups):
        format_spec = ".2e" if table.contains_errors[index] else ".7g"
        entries = zip(table.means[index], table.deviations[index], table.outcomes[index], strict=True)
        fields = [f"{_format_mean(mean, std, format_spec)} {outcome}".strip() for mean, std, outcome in entries]
        rows.append([problem, str(dimension), *fields])
    if len(table.labels) > 1:
        counts = [
            "" if label == table.versus else table.format_outcome_counts(column)
            for column, label in enumerate(table.labels)
        ]
        rows.append(["+/=/-", "", *counts])
        rows.append(["mean rank", "", *(f"{rank:.2f}" for rank in table.mean_ranks)])
    return TextTable([*_KEY_HEADINGS, *table.labels], rows, text_columns={0})


def format_caption(table: ErrorTable) -> str:
    """Return the explanation of the table's entries and tests."""
    quantities = []
    if any(table.contains_errors):
        quantities.append("the error, which counts as 0 below the last target")
    if not all(table.contains_errors):
        quantities.append("the value, where there is no best known value")
    text = f"Mean ± standard deviation of {', or of '.join(quantities)}."
    if len(table.labels) > 1:
        text += f" +, = and -: better than {table.versus}, not significantly different, and worse"
        text += f" (Wilcoxon's rank-sum test at {ALPHA:.0%}, uncorrected)."
    if not math.isnan(table.friedman_p):
        text += f" Friedman's test of the ranks: p = {table.friedman_p:.2g}."
    return text


def find_best_entries(table: ErrorTable) -> set[tuple[int, int]]:
    """Return the (row, column) of the best means in the result of `format_error_table`."""
    if len(table.labels) == 1:
        return set()
    is_best = (table.ranks == table.ranks.min(axis=1, keepdims=True)) & np.isfinite(table.means)
    return {(row, column + len(_KEY_HEADINGS)) for row, column in np.argwhere(is_best).tolist()}


def _generate_csv_rows(table: ErrorTable) -> Iterator[list[Any]]:
    for row, (problem, dimension) in enumerate(table.groups):
        for column, label in enumerate(table.labels):
            statistics = [table.means[row, column], table.deviations[row, column], table.ranks[row, column]]
            test: list[Any] = ["", "", ""]
            if label != table.versus:
                test = [table.versus, table.p_values[row, column], _OUTCOME_NAMES[table.outcomes[row][column]]]
            yield [problem, dimension, label, *statistics, *test]


def _format_mean(mean: float, std: float, format_spec: str) -> str:
    if not math.isfinite(mean):
        return "∞"
    return f"{mean:{format_spec}} ± {std:.2e}" if math.isfinite(std) else f"{mean:{format_spec}}"


def _format_latex_table(table: TextTable, bold_entries: Collection[tuple[int, int]]) -> str:
    """Return a `tabular` environment that needs no package."""

    def format_row(fields: list[str], row: int) -> str:
        escaped = [field.translate(LATEX_ESCAPES) for field in fields]
        texts = [
            rf"\textbf{{{text}}}" if (row, column) in bold_entries else text for column, text in enumerate(escaped)
        ]
        return " & ".join(texts) + r" \\"

    alignments = "".join("l" if index in table.text_columns else "r" for index in range(len(table.headings)))
    header = format_row(table.headings, -1)
    body = [format_row(fields, row) for row, fields in enumerate(table.rows)]
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _render_critical_difference(table: ErrorTable) -> str:
    """Return an SVG diagram in which a bar joins the algorithms whose mean ranks do not differ significantly."""
    order = table.mean_ranks.argsort(kind="stable")
    ranks = table.mean_ranks[order]
    last_indexes = ranks.searchsorted(ranks + table.critical_difference, "right") - 1
    # Omit bars that span one algorithm or lie within a previous bar.
    bars = [(first, last) for first, last in enumerate(last_indexes) if last > max([first, *last_indexes[:first]])]
    return render_template(
        "critical-difference.svg",
        labels=[table.labels[index] for index in order],
        ranks=ranks,
        bars=bars,
        difference=table.critical_difference,
        problem_count=len(table.groups),
    )
