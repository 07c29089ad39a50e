import os
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, run_python, write_config

pytestmark = pytest.mark.integration

# Prints whether a point sampled from the unit interval is negative, and the number of cache hits.
PROBE = """
import numpy as np
from optbench.compiled.rng import create_rng
from optbench.core.controller import TrialController
from optbench.operators.sampling import sample_starts
from optbench.spaces.box.space import create_box
from optbench.spaces.box.variables import create_variables
from optbench.spaces.objective import create_c_objective
x = np.zeros((1, 1))
box = create_box(TrialController(1).counter, create_variables(np.zeros(1), np.ones(1)), create_c_objective(0, 0, 1))
sample_starts(box, x, create_rng(1))
print(x[0, 0] < 0, len(sample_starts.stats.cache_hits))
"""
CACHE_MISS = "False 0\n"
CACHE_HIT = "False 1\n"


def run_with_private_cache(*arguments):
    return run_python(*arguments, env=os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())})


def test_cache_is_valid_until_code_of_callee_in_another_file_changes():
    shutil.copytree(ROOT / "optbench", "optbench")
    assert run_with_private_cache("-c", PROBE) == CACHE_MISS
    kernel_path = Path("optbench/operators/sampling.py")
    kernel_path.write_text("# A comment that moves every line.\n" + kernel_path.read_text())
    assert run_with_private_cache("-c", PROBE) == CACHE_HIT
    callee_path = Path("optbench/spaces/box/variables.py")
    callee_path.write_text(
        callee_path.read_text().replace("min(variables.lower[axis] +", "min(variables.lower[axis] -")
    )
    assert run_with_private_cache("-c", PROBE) == "True 0\n"


def test_corrupt_cache_file_is_replaced():
    run_with_private_cache("-c", PROBE)
    for suffix in ("nbc", "nbi"):
        for path in Path("cache").rglob(f"*.{suffix}"):
            path.write_bytes(path.read_bytes()[:50])
        assert run_with_private_cache("-c", PROBE) == CACHE_MISS
        assert run_with_private_cache("-c", PROBE) == CACHE_HIT


def test_terminal_notice_appears_only_for_algorithm_that_was_not_precompiled():
    program = "import optbench, sys\nsys.stderr = sys.stdout\nsys.stdout.isatty = lambda: True\n"
    program += "optbench.minimize(sum, [(0, 1)], '{}', 5)"
    run_with_private_cache("-m", "optbench", "compile", write_config(algorithms=["random-search"]))
    assert run_with_private_cache("-c", program.format("random-search")) == ""
    assert "compiling" in run_with_private_cache("-c", program.format("hill-climbing")).lower()


@pytest.mark.skipif((os.process_cpu_count() or 1) < 2, reason="requires two CPUs")
def test_first_minimize_compiles_small_kernels_in_background_process():
    """The main loop is compiled for one signature, and the background process has exited."""
    program = """
import gc, optbench, psutil
from optbench.compiled.kernels import Kernel
from optbench.core.space import evaluate_once
optbench.minimize(sum, [(0, 1)], max_evaluations=200)
kernels = [item for item in gc.get_objects() if type(item) is Kernel]
signature_count = max(len(kernel.signatures) for kernel in kernels if ".opt_ia_plus." in kernel.__module__)
print(len(evaluate_once.stats.cache_hits), signature_count, psutil.Process().children())
"""
    assert run_with_private_cache("-c", program) == "1 1 []\n"
