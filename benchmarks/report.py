"""The time of `optbench report` on configs/paper.yaml, and its scaling with the number of trials."""

import tempfile
from pathlib import Path

import yaml

from benchmarks.harness import (
    ROUNDS,
    print_header,
    print_row,
    run_command,
)
from benchmarks.paper import CONFIG_PATH, OUTPUT_DIRECTORY

ALGORITHMS = ["opt-ia", "ga", "pso"]
TRIALS_PER_INSTANCE = 24 * 2 * len(ALGORITHMS)  # functions x dimensions x algorithms


def main() -> None:
    run_command("run", CONFIG_PATH, "--out", OUTPUT_DIRECTORY)
    print_header("optbench report, s", "page, MB")
    usage = min(run_command("report", OUTPUT_DIRECTORY) for _ in range(ROUNDS))
    print_row(usage.seconds, (OUTPUT_DIRECTORY / "report" / "index.html").stat().st_size / 1e6)

    print_header("trials", "s", "MB of memory")
    with tempfile.TemporaryDirectory() as directory:
        config_path = Path(directory, "c.yaml")
        for instance_count in (15, 150):
            overrides = {"instances": f"1-{instance_count}", "budget": 200, "algorithms": ALGORITHMS}
            config_path.write_text(yaml.safe_dump(yaml.safe_load(CONFIG_PATH.read_text()) | overrides))
            run_command("run", config_path, "--out", directory)
            usage = run_command("report", directory)
            print_row(TRIALS_PER_INSTANCE * instance_count, usage.seconds, usage.megabytes)
