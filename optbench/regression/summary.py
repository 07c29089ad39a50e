"""Format the report of a regression check as text, as Markdown for a pull request, and as JUnit XML."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree

from optbench.errors import InputError
from optbench.formatting import format_count, format_list
from optbench.redaction import redact_paths, summarize_error, summarize_failure
from optbench.regression.check import CheckReport, CheckResult
from optbench.regression.runs import Measure
from optbench.regression.statistics import Alarm, MeanChange, RunComparison
from optbench.summaries.markdown import escape_markdown, format_markdown_table
from optbench.summaries.summary import TextTable

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f]")  # invalid in XML
_TIMEOUT_HINT = "Timed-out runs measure the machine, not the algorithm. Raise or remove `timeout`."
_IGNORED_SEED_NOTE = "it ignores its seed, so the repeats on an instance count as one run"
_IRREPRODUCIBLE_NOTE = "not reproducible: one seed gave two different runs. Draw all random numbers from `rng`."
_MAIN_MEASURES: tuple[Measure, ...] = ("final", "score")
_WORST_GROUP_COUNT = 3
_WORST_GROUP_HEADINGS: dict[Measure, str] = {
    "final": "worst median final values",
    "score": "worst scores",
    "first return": "worst median values at the first return",
    "within bounds": "worst for staying within bounds",
}
_HEADLINE_BY_EXIT_CODE = {0: "passed", 1: "failed", 2: "cannot compare"}


def format_result(result: CheckResult, is_update: bool) -> str:
    """Return the status and the details of one algorithm, for the terminal."""
    return "\n  ".join([f"{result.label}: {_format_status(result, is_update)}", *_format_details(result)])


def _format_status(result: CheckResult, is_update: bool) -> str:
    if failure_count := result.count_trials("failed"):
        return f"FAILED ({format_count(failure_count, 'trial')})"
    if timeout_count := result.count_trials("timeout"):
        return f"CANNOT COMPARE ({format_count(timeout_count, 'trial')} timed out)"
    if not result.comparison:
        return "new"
    if result.has_regressed:
        return "WORSE than the baseline that it replaces" if is_update else "REGRESSION"
    if result.is_untestable and not is_update:
        return "CANNOT COMPARE (worse, but too few independent runs)"
    return "ok"


def _format_details(result: CheckResult) -> list[str]:
    """Return the lines below the status: seed notes, changes, worst groups, alarms, versions and detectable drops."""
    if result.count_trials("timeout"):
        return [_TIMEOUT_HINT]
    lines = []
    if result.ignores_seed:
        lines.append(_IGNORED_SEED_NOTE)
    if not result.is_reproducible:
        lines.append(_IRREPRODUCIBLE_NOTE)
    comparison = result.comparison
    if comparison:
        lines += ["every run is identical to the baseline"] if comparison.is_identical else _format_changes(comparison)
        if comparison.confirmed:
            evidence = "across problems and instances" if result.ignores_seed else "again on fresh seeds"
            lines.append(f"worse {evidence}: {_format_alarms(comparison.confirmed)}")
        elif comparison.untestable:
            lines.append(
                f"a loss in {format_list(comparison.untestable)} cannot be tested on copies of so few runs."
                " Add problems or instances, or accept it with --update."
            )
        elif comparison.alarms:
            reason = "is too weak without independent seeds" if result.ignores_seed else "fresh seeds did not confirm"
            lines.append(f"an alarm that {reason}: {_format_alarms(comparison.alarms)}")
    if result.version_changes and (result.has_regressed or result.is_untestable or result.unsuccessful_trials):
        lines.append(f"versions that changed since the baseline: {', '.join(result.version_changes)}")
    if comparison and not result.ignores_seed:  # the estimate uses the variance between seeds
        lines.append(_format_detectable_drops(comparison))
    return lines


def _format_changes(comparison: RunComparison) -> list[str]:
    """Return a line for the mean of each measure, and one for the groups in which it decreased most."""
    changes = _select_reported_changes(comparison)
    lines = [f"{measure} {_format_change(change)}" for measure, change in changes.items()]
    solved = comparison.pairs.measures.get("solved")
    if solved and (solved.before.any() or solved.after.any()):
        lines.append(f"solved {solved.before.sum():.0f} -> {solved.after.sum():.0f} of {len(solved.after)}")
    if "within bounds" in changes:
        before, _, after = (int((values < 1).sum()) for values in comparison.pairs.measures["within bounds"])
        lines.append(f"runs with points outside the bounds {before} -> {after} of {len(comparison.pairs.groups)}")
    for measure, change in changes.items():
        if (medians := comparison.pairs.worse_medians.get(measure)) is not None:
            rows = [f"{group} {medians[group]}" for group, _, _ in change.worse_groups if group in medians]
        else:
            rows = [
                f"{group} {before:.3f} -> {after:.3f}"
                for group, before, after in change.worse_groups
                if round(after, 3) < round(before, 3)
            ]
        if rows:
            lines.append(f"{_WORST_GROUP_HEADINGS[measure]}: {'; '.join(rows[:_WORST_GROUP_COUNT])}")
    return lines


def _select_reported_changes(comparison: RunComparison) -> dict[Measure, MeanChange]:
    """Return the changes that are reported as means. `solved` is reported as a count."""
    return {measure: change for measure, change in comparison.changes.items() if measure != "solved"}


def _format_change(change: MeanChange) -> str:
    means = f"{change.before:.4f} -> {change.after:.4f}"
    if not change.before:
        return means
    margin = f" ±{change.margin / change.before:.1%}" if math.isfinite(change.margin) else ""
    return f"{means} ({change.after / change.before - 1:+.1%}{margin})"


def _format_detectable_drops(comparison: RunComparison) -> str:
    drops = []
    for measure, change in comparison.changes.items():
        if measure not in _MAIN_MEASURES:
            continue
        drop = f"{change.detectable_drop:.1%}" if math.isfinite(change.detectable_drop) else "none (it is 0)"
        drops.append(f"{measure} {drop}")
    return f"the smallest drop that this baseline would likely show: {', '.join(drops)}"


def _format_alarms(alarms: list[Alarm]) -> str:
    scopes_by_measure: dict[str, list[str]] = {}
    for alarm in alarms:
        scopes_by_measure.setdefault(alarm.measure, []).append(alarm.scope)
    return "; ".join(f"{measure} on {format_list(scopes)}" for measure, scopes in scopes_by_measure.items())


def write_markdown(report: CheckReport, path: Path) -> None:
    """Write a table of all algorithms to `path`, with details of those that regressed or had unsuccessful trials."""
    rows = []
    sections = []
    for result in report.algorithms:
        changes = _select_reported_changes(result.comparison) if result.comparison else {}
        fields = [_format_change(changes[measure]) if measure in changes else "" for measure in _MAIN_MEASURES]
        rows.append([result.label, _format_status(result, report.is_update), *fields])
        if result.has_regressed or result.is_untestable or result.unsuccessful_trials:
            lines = _format_details(result)
            if result.unsuccessful_trials and result.unsuccessful_trials[0].message:
                lines.append(summarize_failure(result.unsuccessful_trials[0].message))
            heading = f"**{escape_markdown(result.label.strip())}**\n"
            sections.append("\n".join([heading, *(f"- {escape_markdown(line)}" for line in lines)]))
    headline = f"### optbench check: {_HEADLINE_BY_EXIT_CODE[report.exit_code]}"
    table = format_markdown_table(TextTable(["algorithm", "result", "final", "score"], rows, {0, 1}))
    messages = [escape_markdown(redact_paths(message)) for message in report.messages]
    _write_text("\n\n".join([headline, table, *sections, *messages]), path)


def write_junit(report: CheckReport, path: Path) -> None:
    """Write a JUnit file to `path`, with one test case for each algorithm."""
    suite = ElementTree.Element("testsuite", name="optbench", tests=str(len(report.algorithms)))
    for result in report.algorithms:
        case = ElementTree.SubElement(suite, "testcase", classname="optbench.check", name=result.label)
        text = format_result(result, report.is_update)
        if result.unsuccessful_trials:
            reason = "a trial failed" if result.count_trials("failed") else "trials timed out"
            message = _CONTROL_CHARACTERS.sub("", summarize_failure(result.unsuccessful_trials[0].message))
            ElementTree.SubElement(case, "error", message=reason).text = f"{text}\n{message}"
        elif result.has_regressed and not report.is_update:
            ElementTree.SubElement(case, "failure", message="regression").text = text
        elif result.is_untestable and not report.is_update:
            ElementTree.SubElement(case, "error", message="too few independent runs").text = text
        else:
            ElementTree.SubElement(case, "system-out").text = text
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(redact_paths, report.messages))
    _write_xml(suite, path)


def write_error(error: InputError, junit_path: Path | None, markdown_path: Path | None) -> None:
    """Write `error` to the report files, so that those of a previous check are not mistaken for this one's."""
    reason = summarize_error(error)
    if markdown_path:
        _write_text(f"### optbench check: cannot compare\n\n{escape_markdown(reason)}", markdown_path)
    if junit_path:
        suite = ElementTree.Element("testsuite", name="optbench", tests="1")
        case = ElementTree.SubElement(suite, "testcase", classname="optbench.check", name="comparable")
        ElementTree.SubElement(case, "error", message="cannot compare").text = _CONTROL_CHARACTERS.sub("", reason)
        _write_xml(suite, junit_path)


def _write_xml(suite: ElementTree.Element, path: Path) -> None:
    suite.attrib |= {f"{kind}s": str(len(suite.findall(f"*/{kind}"))) for kind in ("failure", "error")}
    _write_text(ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True).decode(), path)


def _write_text(text: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")
