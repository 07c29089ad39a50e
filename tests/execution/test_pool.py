"""Batching in the worker pool isolates crashes and balances the load."""

import os
import time

import pytest

from optbench.execution.pool import WorkerFailure, run_in_workers

pytestmark = pytest.mark.integration


def test_a_crash_among_quick_tasks_fails_only_that_task():
    def double_or_crash(task):
        if task % 700 == 699:
            os._exit(3)
        return 2 * task

    results = list(run_in_workers(double_or_crash, range(3000), jobs=2))
    assert sorted(task for task, _ in results) == list(range(3000))
    assert sorted(task for task, result in results if isinstance(result, WorkerFailure)) == [699, 1399, 2099, 2799]
    assert all(isinstance(result, WorkerFailure) or result == 2 * task for task, result in results)


def test_slow_tasks_that_follow_quick_ones_go_to_both_workers():
    def sleep_and_get_pid(seconds):
        time.sleep(seconds)
        return os.getpid()

    tasks = [0] * 500 + [0.1] * 16
    workers = [worker for seconds, worker in run_in_workers(sleep_and_get_pid, tasks, jobs=2) if seconds]
    assert max(map(workers.count, workers)) <= 11
