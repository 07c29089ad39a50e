"""The wall time of each command with a cold and a warm compilation cache, and the cost of many small trials."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.harness import (
    ROOT,
    ROUNDS,
    measure_min_seconds,
    measure_seconds,
    print_header,
    print_row,
    run_command,
)

TINY_CONFIG = "{functions: 1, dimensions: 2, budget: 100, algorithms: [opt-ia]}"
LARGE_CONFIG = "{dimensions: 2, instances: 1-2084, budget: 5, algorithms: [random-search, pso]}"
MINIMIZE = "import optbench, numpy; optbench.minimize(lambda x: numpy.abs(x).sum(), [(-4, 5)] * 5, max_evaluations=500)"
COMMANDS = [
    ["run", ROOT / "configs" / "quickstart.yaml", "--fresh"],
    ["report"],
    ["run", "tiny.yaml", "--fresh"],
    ["check", "tiny.yaml", "--baseline", "b.json", "--update"],
    ["check", "tiny.yaml", "--baseline", "b.json"],
    ["merge", "results/tiny", "--out", "merged"],
    ["list"],
    ["--help"],
]


def print_command_times() -> None:
    """Time each of `COMMANDS`, and a script that calls `minimize`. Each starts with an empty cache directory."""
    Path("tiny.yaml").write_text(TINY_CONFIG)
    print_header("optbench", "cold, s", "warm, s")
    for index, arguments in enumerate(COMMANDS):
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(Path.cwd() / f"cache-{index}")):
            cold, *warm = (run_command(*arguments).seconds for _ in range(1 + ROUNDS))
        print_row(" ".join(Path(argument).name for argument in arguments), cold, min(warm))

    run_script = functools.partial(subprocess.check_call, [sys.executable, "-c", MINIMIZE])
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(Path.cwd() / "cache-minimize")):
        print_row("a script that calls minimize", measure_seconds(run_script), measure_min_seconds(run_script))


def print_trial_overhead() -> None:
    """Time an experiment whose trials are so short that their overhead dominates."""
    Path("many.yaml").write_text(LARGE_CONFIG)
    run_command("run", "many.yaml", "--shard", "1/49999")  # compiles the algorithms
    print_header("100,032 trials of 10 evaluations", "s", "ms each", "MB")
    for name, cores, options in (("one core", 1, ["--fresh"]), ("two cores", 2, ["--fresh"]), ("all reused", 2, [])):
        usage = min(run_command("run", "many.yaml", *options, cores=cores) for _ in range(ROUNDS))
        print_row(name, usage.seconds, usage.seconds / 100, usage.megabytes)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        print_command_times()
        print_trial_overhead()
