"""Run the benchmarks named on the command line, or all of them."""

import importlib
import pkgutil
import sys

import benchmarks
from benchmarks.harness import DATA_DIRECTORY, print_machine_info

SUPPORT_MODULES = ("__main__", "comparison", "harness", "problems")
NAMES = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in SUPPORT_MODULES]

if __name__ == "__main__":
    print_machine_info()
    for name in sys.argv[1:] or NAMES:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {module.__doc__}\n", flush=True)
        if getattr(module, "NEEDS_DATA", False) and not DATA_DIRECTORY.exists():
            print("Skipped: set BENCH_DATA to a directory that contains tsplib/ and gset/.")
        else:
            module.main()
