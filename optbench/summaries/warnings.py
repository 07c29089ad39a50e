"""Describe the conditions that limit the validity of a ranking."""

from collections import Counter
from collections.abc import Iterator

from optbench.analysis.comparison import Case, Comparison
from optbench.analysis.final_score import get_solved_threshold
from optbench.analysis.sources import get_source_names
from optbench.core.reference import Reference
from optbench.formatting import format_count, format_list
from optbench.redaction import redact_config, redact_paths
from optbench.results.results import Results

_MAX_COST_RATIO = 3  # between the slowest and the fastest algorithm's time per evaluation
_MAX_EXCLUSIONS_LISTED = 8
_UNSUCCESSFUL_STATUSES = {"timeout": "timed out", "failed": "failed"}
_ALIGNED_CONFIG_KEYS = {
    *("suite", "algorithms", "functions", "dimensions", "instances", "subsets"),
    *("repeats", "budget", "evaluations", "seconds"),
}
"""The keys whose differences a comparison resolves by excluding or truncating trials."""


def list_row_warnings(comparison: Comparison, label: str) -> list[str]:
    """Return the short warnings for the row of `label` in the ranking table."""
    if label not in comparison.trials:
        return ["no finished trial"]
    counts = Counter(trial.status for trial in comparison.trials[label])
    messages = [f"{counts[status]:,} {text}" for status, text in _UNSUCCESSFUL_STATUSES.items() if counts[status]]
    if infeasible_count := _count_infeasible(comparison, label):
        messages.append(f"{infeasible_count:,} infeasible")
    if label in _find_truncated_schedules(comparison):
        messages.append("schedule cut")
    return messages


def find_unsuccessful_labels(comparison: Comparison) -> list[str]:
    """Return the labels with trials that timed out or failed."""
    return [
        label
        for label, trials in comparison.trials.items()
        if any(trial.status in _UNSUCCESSFUL_STATUSES for trial in trials)
    ]


def list_warnings(comparison: Comparison) -> list[str]:
    """Return the warnings that accompany a ranking, as sentences."""
    checks = (
        _check_unfinished_trials,
        _check_unsuccessful_trials,
        _check_feasibility,
        _check_optimiser_counts,
        _check_excluded_cases,
        _check_truncation,
        _check_axis,
        _check_config_differences,
        _check_references,
        _check_initial_points,
        _check_identical_repeats,
    )
    return [message for check in checks for message in check(comparison)]


def _check_unfinished_trials(comparison: Comparison) -> Iterator[str]:
    if labels := [label for label in comparison.origins if label not in comparison.trials]:
        yield f"Not ranked, having no finished trial: {format_list(labels)}."
    for source, name in zip(comparison.sources, get_source_names(comparison.sources), strict=True):
        if source.missing_count:
            counts = format_list([f"{count:,} of {redact_paths(label)}" for label, count in source.unfinished.items()])
            yield f"{name}: {format_count(source.missing_count, 'planned trial')} did not run yet ({counts})."
        yield from (f"{name}: {message}" for message in source.warnings)


def _format_trial_counts(counts: dict[str, int], comparison: Comparison) -> str:
    """Return the nonzero `counts` by label, as in "2 of a's and 1 of b's 15 trials"."""
    parts = [f"{count:,} of {label}'s" for label, count in counts.items() if count]
    return f"{format_list(parts)} {format_count(len(comparison.cases), 'trial')}"


def _check_unsuccessful_trials(comparison: Comparison) -> Iterator[str]:
    consequences = {
        "timeout": "Timed out, and so ranked on less than the budget",
        "failed": "Failed, and so ranked as having found no solution",
    }
    for status, consequence in consequences.items():
        counts = {label: sum(trial.status == status for trial in trials) for label, trials in comparison.trials.items()}
        if any(counts.values()):
            yield f"{consequence}: {_format_trial_counts(counts, comparison)}."


def _check_feasibility(comparison: Comparison) -> Iterator[str]:
    counts = {label: _count_infeasible(comparison, label) for label in comparison.trials}
    if any(counts.values()):
        trial_counts = _format_trial_counts(counts, comparison)
        yield f"Found nothing feasible, and so ranked last, in order of constraint violation: {trial_counts}."
    if comparison.metadata.remark:
        yield comparison.metadata.remark


def _check_optimiser_counts(comparison: Comparison) -> Iterator[str]:
    """Report each algorithm's total of points outside the bounds, and of restarts by the runner."""
    for field, noun, heading in (
        ("outside", "point", "Passed points outside the bounds"),
        ("restarts", "restart", "Returned before the end of the budget, and so called again"),
    ):
        parts = []
        for label, trials in comparison.trials.items():
            if counts := [count for trial in trials if (count := getattr(trial, field))]:
                trial_fraction = f"{len(counts):,} of {format_count(len(trials), 'trial')}"
                parts.append(f"{label} ({format_count(sum(counts), noun)} in {trial_fraction})")
        if parts:
            yield f"{heading}: {format_list(parts, len(parts))}."


def _count_infeasible(comparison: Comparison, label: str) -> int:
    trials = [trial for trial in comparison.trials[label] if trial.status != "failed"]
    return sum(comparison.references[trial.problem].constrained and not trial.feasible for trial in trials)


def _check_excluded_cases(comparison: Comparison) -> Iterator[str]:
    labels_by_description: dict[str, list[str]] = {}
    for label, cases in comparison.excluded_cases.items():
        description = f"{format_count(len(cases), 'trial')} ({_describe_cases(cases, comparison)})"
        labels_by_description.setdefault(description, []).append(label)
    if parts := [f"{description} of {format_list(labels)}" for description, labels in labels_by_description.items()]:
        yield (
            f"Compared on the {format_count(len(comparison.cases), 'trial')} common to all algorithms."
            f" Excluded: {'; '.join(parts[:_MAX_EXCLUSIONS_LISTED])}."
        )


def _describe_cases(cases: list[Case], comparison: Comparison) -> str:
    """Return the field values of `cases` that no compared trial has, or else some examples."""
    parts = []
    for field in ("problem", "dimension", "instance", "repeat"):
        compared = {getattr(trial, field) for trial in comparison.cases}
        if others := dict.fromkeys(getattr(case, field) for case in cases if getattr(case, field) not in compared):
            parts.append(f"{field} {format_list(list(map(str, others)))}")
    examples = [f"{case.problem} in {case.dimension}-D instance {case.instance} repeat {case.repeat}" for case in cases]
    return "; ".join(parts) or format_list(examples, 3)


def _check_truncation(comparison: Comparison) -> Iterator[str]:
    budgets = set(comparison.axis.get_budgets(comparison.cases).tolist())
    requested = comparison.requested_budget
    if comparison.truncated_labels:
        reason = "" if budgets == {requested} else "Budgets differ. "
        budget_range = " to ".join(dict.fromkeys(f"{budget:,.10g}" for budget in (min(budgets), max(budgets))))
        yield f"{reason}All trials are cut at {budget_range} {comparison.axis.unit}."
    elif requested and min(budgets) < requested:
        yield f"The trials' budget is below {requested:,.10g}, so no trial is cut."
    if labels := _find_truncated_schedules(comparison):
        yield f"Cut before the end of a budget-dependent schedule, and so at a disadvantage: {format_list(labels)}."


def _find_truncated_schedules(comparison: Comparison) -> list[str]:
    """Return the truncated labels whose behaviour depends on the budget."""
    origins = comparison.origins
    return [
        label
        for label in comparison.truncated_labels
        if origins[label].label in origins[label].source.budget_dependent_labels
    ]


def _check_axis(comparison: Comparison) -> Iterator[str]:
    if comparison.axis.is_time:
        if not comparison.truncated_labels and not all(source.seconds for source in comparison.sources):
            yield "Trials without a time budget end at their last evaluation. --seconds cuts all at the same time."
    elif comparison.metadata.is_priced_unevenly:
        costs = comparison.get_attribute_array("seconds").sum(axis=1) / comparison.get_attribute_array(
            "evaluations"
        ).sum(axis=1).clip(1)
        if costs.max() > _MAX_COST_RATIO * costs.min():
            yield "The time per evaluation differs widely between algorithms. Set `seconds` to compare them by time."


def _format_reference(reference: Reference) -> str:
    return f"{reference.to_user_sign(reference.value or 0):.10g}" if reference.is_known else "none"


def _check_config_differences(comparison: Comparison) -> Iterator[str]:
    named_sources = zip(get_source_names(comparison.sources), comparison.sources, strict=True)
    results = {name: source for name, source in named_sources if isinstance(source, Results)}
    keys = dict.fromkeys(key for source in results.values() for key in source.config if key not in _ALIGNED_CONFIG_KEYS)
    for key in keys:
        values = {name: source.config.get(key) for name, source in results.items()}
        if len(set(map(repr, values.values()))) > 1:
            details = format_list([f"{redact_config(value)} in {name}" for name, value in values.items()])
            yield f"`{key}` differs: {details}."
    for problem, reference in comparison.references.items():
        texts = {name: _format_reference(source.references[problem]) for name, source in results.items()}
        if len(set(texts.values())) > 1:
            details = format_list([f"{text} in {name}" for name, text in texts.items()])
            yield f"`best_known` of {problem} differs: {details}. All are measured from {_format_reference(reference)}."


def _check_references(comparison: Comparison) -> Iterator[str]:
    references = comparison.references
    if problems := [name for name, reference in references.items() if not reference.is_known]:
        yield f"No optimum is known for {format_list(problems)}: trials are scored relative to each other."
    if problems := [name for name, reference in references.items() if reference.origin == "target"]:
        yield f"Errors on {format_list(problems)} are gaps to `target`, and a trial that reaches it counts as solved."
    if problems := [name for name, reference in references.items() if reference.origin == "best known"]:
        yield f"Errors on {format_list(problems)} are gaps to a best known value, which may not be optimal."
        min_errors = comparison.get_attribute_array("error").min(axis=0)
        improved = [
            name
            for name in problems
            if min_errors[comparison.indexes_by_problem[name]].min()
            < -get_solved_threshold(references[name], comparison.targets)
        ]
        if improved:
            yield f"Some trials beat the best known value of {format_list(improved)}. Update it to get accurate scores."


def _check_identical_repeats(comparison: Comparison) -> Iterator[str]:
    instance_count = len({(case.problem, case.dimension, case.instance) for case in comparison.cases})
    seed_ignoring_labels = []
    copy_counts = {}
    for label, repeats in zip(comparison.trials, comparison.repeats, strict=True):
        if repeats.is_copy.any() and repeats.is_constant.sum() == len(comparison.cases) - instance_count:
            seed_ignoring_labels.append(label)
        else:
            copy_counts[label] = int(repeats.is_copy.sum())
    if seed_ignoring_labels:
        yield (
            f"Deterministic, or ignoring the seed: {format_list(seed_ignoring_labels)}."
            " All repeats on an instance are identical, and count as one observation."
        )
    if any(copy_counts.values()):
        trial_counts = _format_trial_counts(copy_counts, comparison)
        yield f"Identical to an earlier repeat, and so not counted in tests: {trial_counts}."


def _check_initial_points(comparison: Comparison) -> Iterator[str]:
    """Warn if a first point is optimal: some algorithms start at the centre, where test functions often have it."""
    for problem, indexes in comparison.indexes_by_problem.items():
        if len(indexes) < 2 or len(comparison.trials) < 2:
            continue
        best_score = comparison.final_scores[:, indexes].max()
        labels = [
            label
            for (label, trials), scores in zip(comparison.trials.items(), comparison.final_scores, strict=True)
            if all(trials[index].runtimes[-1] == 1 and scores[index] == best_score for index in indexes)
        ]
        if 0 < len(labels) < len(comparison.trials):
            yield (
                f"On {problem}, the first point of {format_list(labels)} is already the best,"
                " so only initial points are compared."
            )
