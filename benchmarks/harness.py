"""Utilities that time functions and optbench commands, and print Markdown tables."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from threadpoolctl import threadpool_limits

from optbench.results.results import Results, TrialResult, load_results
from optbench.results.storage import read_record

ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = Path(os.environ.get("BENCH_DATA", ROOT.parent / "shared" / "data"))
"""Public instances, in tsplib/ and gset/. If it does not exist, the benchmarks that need it are skipped."""
ROUNDS = 3
"""Other load on a machine can only add time, so close comparisons use the minimum over this many rounds."""

# Runs the CLI, then prints the peak memory of its largest process in kB. The main process reads VmHWM, because Linux
# includes the parent's peak in `ru_maxrss`.
_MEASURED_CLI = """
import re, resource, sys
from optbench.cli import main
try:
    main()
finally:
    peak = re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]
    print(max(int(peak), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Usage(NamedTuple):
    """The wall time and peak memory of a command. Instances compare by wall time first."""

    seconds: float
    megabytes: float


def print_machine_info() -> None:
    """Print the architecture, the core count, and the versions of Python and the main libraries."""
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "coco-experiment"))
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the wall time of one call of `function`, with thread pools limited to one thread."""
    with threadpool_limits(1):
        start = time.perf_counter()
        function()
        return time.perf_counter() - start


def measure_min_seconds(function: Callable[[], object]) -> float:
    """Return the minimum wall time of `ROUNDS` calls of `function`."""
    return min(measure_seconds(function) for _ in range(ROUNDS))


def run_command(*arguments: object, cores: int | None = None) -> Usage:
    """Run `optbench` with `arguments` in a subprocess that may use `cores` cores, or all if it is None."""

    def set_affinity() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])

    command = [sys.executable, "-c", _MEASURED_CLI, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_affinity)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError(process.stderr)
    return Usage(seconds, megabytes=int(process.stdout.split()[-1]) / 1000)


def read_results(directory: Path) -> Results:
    """Load the results that are stored in `directory`."""
    with read_record(directory) as storage:
        return load_results(storage)


def run_config(config: dict[str, Any], cores: int = 1, warm_up: bool = True) -> tuple[Usage, Results]:
    """Measure `optbench run` on `config`. With `warm_up`, a run at budget 1 compiles the code first."""
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "config.yaml")
        if warm_up:
            config_path.write_text(yaml.safe_dump(config | {"budget": 1}, sort_keys=False))
            run_command("run", config_path, "--out", Path(directory, "warm-up"), cores=cores)
        config_path.write_text(yaml.safe_dump(config, sort_keys=False))
        output_directory = Path(directory, "output")
        usage = run_command("run", config_path, "--out", output_directory, cores=cores)
        return usage, read_results(output_directory)


def compute_target_fraction(trials: Iterable[TrialResult], budget: float) -> float:
    """Return the fraction of (trial, target) pairs that were reached within `budget` x dimension evaluations."""
    return float(np.mean([trial.runtimes <= budget * trial.dimension for trial in trials]))


def compute_microseconds(trials: list[TrialResult]) -> float:
    """Return the mean time per evaluation of `trials`, in microseconds."""
    return 1e6 * sum(trial.seconds for trial in trials) / sum(trial.evaluations for trial in trials)


def print_row(*values: object) -> None:
    """Print a row of a Markdown table. Floats have three significant digits."""
    fields = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
    print("|", " | ".join(fields), "|", flush=True)


def print_header(*headings: object) -> None:
    """Start a Markdown table."""
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))
