"""The time of `optbench run` in 640-D, compared with as many evaluations by COCO's C code."""

from benchmarks.harness import print_header
from benchmarks.overhead import HEADINGS, print_overhead

CONFIG = {"suite": "bbob-largescale", "dimensions": 640, "instances": 1, "budget": 20}
VARIANTS = {
    "normal": {},
    "reset-age": {"init": "sobol", "reset_age": True},
    "search": {"init": "sobol", "search": True},
}


def main() -> None:
    print_header(*HEADINGS)
    entries = [{label: {"use": "opt-ia"} | parameters} for label, parameters in VARIANTS.items()]
    for entry in [*entries, "simulated-annealing", "ga", "pso"]:
        print_overhead(CONFIG | {"algorithms": [entry]}, max_points=2000)
