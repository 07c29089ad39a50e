"""Progress output on stderr."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress

from optbench.cli.terminal import print_stderr
from optbench.execution.invalidation import Selection
from optbench.execution.runner import ProgressListener
from optbench.execution.trial import Trial
from optbench.formatting import format_count, format_list

_TERMINAL_INTERVAL_SECONDS = 0.1
_LOG_INTERVAL_SECONDS = 30


class ProgressBar(ProgressListener):
    """Show the progress of a run: as a bar if stderr is a terminal, and otherwise as periodic log lines."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._is_terminal = console.is_terminal
        # No refresh thread and no redirection, because workers are forked from this process.
        self._bar = Progress(
            BarColumn(),
            "{task.description}",
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task_id = self._bar.add_task("loading compiled code (the first run compiles it)", total=1)
        self._total_trials = self._finished_trials = 0
        self._total_evaluations = self._finished_evaluations = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._is_terminal:
            self._bar.stop()

    def on_planned(self, selection: Selection) -> None:
        """Reset the counters, and print the numbers of pending and reused trials."""
        self._finished_trials = self._finished_evaluations = 0
        self._total_trials = len(selection.pending)
        self._total_evaluations = sum(trial.limit for trial in selection.pending)
        trial_count = format_count(len(selection.trials), "trial")
        reused_count = len(selection.trials) - self._total_trials
        print_stderr(f"{trial_count}: {self._total_trials:,} to run, {reused_count:,} reused.")
        if selection.reasons:
            print_stderr(f"Not reused, because {format_list(selection.reasons)}.")
        if selection.pending and self._is_terminal:
            self._bar.start()

    def on_started(self) -> None:
        """Start the clock from which the remaining time is estimated."""
        self._start_time = self._last_update_time = time.monotonic()
        if self._total_trials and self._is_terminal:
            self._bar.update(self._task_id, description=f"0/{self._total_trials:,} trials", refresh=True)

    def on_trial_finished(self, trial: Trial) -> None:
        """Count `trial`, and update the output if the update interval has elapsed."""
        self._finished_trials += 1
        self._finished_evaluations += trial.limit
        now = time.monotonic()
        interval = _TERMINAL_INTERVAL_SECONDS if self._is_terminal else _LOG_INTERVAL_SECONDS
        if now - self._last_update_time < interval:
            return
        self._last_update_time = now
        fraction = self._finished_evaluations / self._total_evaluations
        remaining_time = timedelta(seconds=round((now - self._start_time) * (1 - fraction) / fraction))
        text = f"{self._finished_trials:,}/{self._total_trials:,} trials, {remaining_time} left"
        if self._is_terminal:
            self._bar.update(self._task_id, completed=fraction, description=text, refresh=True)
        else:
            print_stderr(text)


class TuningProgress(ProgressListener):
    """Print one line for each of the many small plans that `optbench tune` runs."""

    def __init__(self) -> None:
        self._finished_trials = 0

    def on_planned(self, selection: Selection) -> None:
        """Print the size of the plan, unless all its trials are reused."""
        trial_count = len(selection.trials)
        if selection.pending:
            setting_count = len({trial.entry.label for trial in selection.trials})
            print_stderr(
                f"{self._finished_trials:,} trials done. Running {setting_count} settings, {trial_count:,} trials."
            )
        self._finished_trials += trial_count
