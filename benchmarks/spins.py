"""replica-annealing compared with dwave-samplers' annealing. NUMBA_CPU_NAME=haswell gives the figures for AVX2."""

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import optbench
from benchmarks.harness import (
    DATA_DIRECTORY,
    print_header,
    print_row,
)
from optbench.problems.spins.maxcut import Maxcut, read_edges

NEEDS_DATA = True
SEEDS = range(5)


def measure_dwave(model: dimod.BQM, seconds: float) -> tuple[float, float]:
    """Return the mean energy and the flips per second of one anneal that is calibrated to take `seconds`."""
    spin_count = len(model.variables)

    def run_anneal(sweeps: int, seed: int) -> tuple[float, float]:
        result = SimulatedAnnealingSampler().sample(model, num_reads=1, num_sweeps=sweeps, seed=seed)
        return result.first.energy, sweeps * spin_count / (result.info["timing"]["sampling_ns"] / 1e9)

    _, flip_rate = run_anneal(sweeps=2000, seed=0)
    sweeps = int(seconds * flip_rate / spin_count)
    return tuple(np.mean([run_anneal(sweeps, seed) for seed in SEEDS[:3]], axis=0))


def measure_builtin(model: dimod.BQM, seconds: float) -> tuple[np.ndarray, float]:
    """Return the energy that `solve_qubo` reaches with each seed, and its mean flips per second."""
    results = [optbench.solve_qubo(model, seconds, seed=seed) for seed in SEEDS]
    return np.array([result.fun for result in results]), np.mean([result.nfev for result in results]) / seconds


def print_maxcut_row(name: str) -> None:
    """Compare both solvers on the Gset graph `name`, as an Ising model whose energy is the negated cut."""
    path = next(DATA_DIRECTORY.glob(f"*/{name}.txt"))
    node_count, edges, weights = read_edges(path)
    best_energy = Maxcut(instances=path).load_problems(DATA_DIRECTORY)[0].reference.value
    model = dimod.BQM.from_numpy_vectors(np.zeros(node_count), (*edges.T, weights / 2), -weights.sum() / 2, "SPIN")
    dwave_energy, dwave_rate = measure_dwave(model, 3)
    short_energies, _ = measure_builtin(model, 0.15)
    long_energies, builtin_rate = measure_builtin(model, 3)
    gaps = [best_energy - energy for energy in (dwave_energy, short_energies.mean(), long_energies.mean())]
    print_row(name, *gaps, f"{sum(long_energies <= best_energy)} of {len(SEEDS)}", builtin_rate / dwave_rate)


def main() -> None:
    solvers = "dwave, 3 s", "optbench, 0.15 s", "optbench, 3 s"
    print_header("cut minus best known", *solvers, "runs at best known", "flip rate ratio")
    for name in ("G1", "G22", "G32", "G43", "G35", "G55", "G70"):
        print_maxcut_row(name)

    print_header("energy", "dwave, 1 s", "optbench, 0.2 s")
    rng = np.random.default_rng(0)
    sparse = dimod.generators.gnm_random_bqm(3000, 9000, "SPIN", random_state=0, bias_generator=rng.standard_normal)
    dense = dimod.BQM(np.triu(rng.integers(-100, 101, (1000, 1000))), "BINARY")
    for name, model in (("float weights, 3,000 spins", sparse), ("dense, 1,000 bits", dense)):
        dwave_energy, _ = measure_dwave(model, 1)
        energies, _ = measure_builtin(model, 0.2)
        print_row(name, f"{dwave_energy:.1f}", f"{energies.mean():.1f}")
