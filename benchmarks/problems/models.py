"""Small curve-fitting and engineering design problems. opt-ia-plus was tuned on these."""

import numpy as np
from numba import njit

from benchmarks.problems import Task

TIMES = np.linspace(0, 10, 40)
_COEFFICIENTS = np.random.default_rng(7).random((8, 24))


@njit
def compute_decay_error(x):
    """Return the squared error of a fit of two exponential decays."""
    true_values = 3 * np.exp(-0.3 * TIMES) + 7 * np.exp(-2.1 * TIMES) + 0.5
    return np.sum((x[0] * np.exp(-x[1] * TIMES) + x[2] * np.exp(-x[3] * TIMES) + x[4] - true_values) ** 2)


@njit
def _sum_peaks(x):
    total = np.zeros(len(TIMES))
    for k in range(0, len(x), 3):
        total += x[k] * np.exp(-(((TIMES - x[k + 1]) / x[k + 2]) ** 2))
    return total


@njit
def compute_spectrum_error(x):
    """Return the squared error of a fit of three Gaussian peaks."""
    return np.sum((_sum_peaks(x) - _sum_peaks(np.array([4, 2, 0.6, 1.5, 3.5, 0.9, 6, 8, 0.4]))) ** 2)


@njit
def _sum_sinusoids(x):
    return x[0] * np.sin(x[1] * TIMES + x[2]) * np.exp(-x[3] * TIMES) + x[4] * np.sin(x[5] * TIMES + x[6])


@njit
def compute_vibration_error(x):
    """Return the absolute error of a fit of two sinusoids, one of them damped."""
    return np.sum(np.abs(_sum_sinusoids(x) - _sum_sinusoids(np.array([2, 4.4, 1, 0.2, 0.8, 1.3, 5]))))


@njit
def _simulate_prey(x):
    prey, predators = x[4], x[5]
    log_prey = np.zeros(120)
    for step in range(120):
        prey *= np.exp(0.1 * min(x[0] - x[1] * predators, 20))
        predators *= np.exp(0.1 * min(x[2] * prey - x[3], 20))
        log_prey[step] = np.log(prey + 1e-3)
    return log_prey


@njit
def compute_predator_prey_error(x):
    """Return the mean squared error of a fit of a Lotka-Volterra model."""
    return np.mean((_simulate_prey(x) - _simulate_prey(np.array([1.1, 0.4, 0.1, 0.4, 10, 4]))) ** 2)


@njit
def compute_cluster_energy(x):
    """Return the energy of atoms under the Morse potential."""
    atoms = x.reshape(-1, 3)
    energy = 0.0
    for i in range(len(atoms)):
        for j in range(i):
            bond = np.exp(6 * (1 - np.sqrt(np.sum((atoms[i] - atoms[j]) ** 2))))
            energy += bond * (bond - 2)
    return energy


@njit
def compute_dispatch_cost(x):
    """Return the generators' cost with valve-point ripples, plus a penalty for unmet demand."""
    a, b, c, d = (
        _COEFFICIENTS[0, : len(x)],
        _COEFFICIENTS[1, : len(x)],
        _COEFFICIENTS[2, : len(x)],
        _COEFFICIENTS[3, : len(x)],
    )
    costs = 0.003 * a * x**2 + (7 + 2 * b) * x + np.abs((80 + 150 * c) * np.sin((0.03 + 0.05 * d) * (x - 40)))
    return costs.sum() + 1000 * abs(x.sum() - 190 * len(x))


@njit
def compute_side_lobe_level(x):
    """Return the peak side-lobe level of a linear antenna array with free spacings and gains."""
    n = len(x) // 2
    max_amplitude = 0.0
    positions = np.cumsum(x[:n])
    for sine in np.linspace(0.17, 1, 60):
        max_amplitude = max(max_amplitude, abs(np.sum(x[n:] * np.cos(2 * np.pi * (positions - x[0] / 2) * sine))))
    return 20 * np.log10(max_amplitude / x[n:].sum())


@njit
def compute_packing_loss(x):
    """Return the negated minimum distance between points in a square."""
    points = x.reshape(-1, 2)
    min_distance = 2.0
    for i in range(len(points)):
        for j in range(i):
            min_distance = min(min_distance, np.sqrt(np.sum((points[i] - points[j]) ** 2)))
    return -min_distance


@njit
def compute_pid_cost(x):
    """Return the time-weighted error of a PID controller on three lags, with a saturating actuator."""
    a = b = c = integral = cost = 0.0
    for step in range(300):
        integral += 0.05 * (1 - c)
        drive = min(max(x[0] * (1 - c) + x[1] * integral - x[2] * (b - c), -3), 3)
        a, b, c = a + 0.05 * (drive - a), b + 0.1 * (a - b), c + 0.05 * (b - c)
        cost += step * abs(1 - c) / 400
    return cost


@njit
def compute_swing_up_cost(x):
    """Return the cost of thrusts that swing a pendulum up. Most optimal thrusts are on their bounds."""
    angle = speed = 0.0
    for thrust in x:
        for _ in range(8):
            speed += 0.08 * (0.5 * thrust - np.sin(angle))
            angle += 0.08 * speed
    return (angle - np.pi) ** 2 + speed**2 + 0.003 * np.sum(np.abs(x))


@njit
def compute_transfer_cost(x):
    """Return the cost of consecutive transfers between bodies on circular orbits."""
    now = x[0]
    cost = 0.0
    last = 0.0
    for leg in range(1, len(x), 2):
        sweep = (0.5 + _COEFFICIENTS[4, leg]) * (now + x[leg]) - (0.5 + _COEFFICIENTS[4, leg - 1]) * now
        speed = (sweep % (2 * np.pi) + 1) / x[leg]
        cost += np.hypot(speed * np.cos(x[leg + 1]) - last, np.sin(x[leg + 1]) - 0.6 * np.sin(sweep)) + abs(speed - 0.7)
        now += x[leg]
        last = speed
    return cost


@njit
def compute_network_error(x):
    """Return the mean squared error of three tanh units that fit a sine wave."""
    output = np.full(len(TIMES), x[-1])
    for k in range(0, len(x) - 1, 3):
        output += x[k] * np.tanh(x[k + 1] * (TIMES / 5 - 1) + x[k + 2])
    return np.mean((output - np.sin(0.9 * TIMES)) ** 2)


@njit
def compute_staffing_cost(x):
    """Return the piecewise-constant cost of integer shift sizes, plus a penalty for unmet demand."""
    shifts = np.floor(x)
    cover = shifts + np.roll(shifts, 1) + np.roll(shifts, 3)
    return (
        np.sum(shifts * (3 + 2 * _COEFFICIENTS[5, : len(x)]))
        + 40 * np.maximum(25 * _COEFFICIENTS[6, : len(x)] - cover, 0).sum()
    )


def create_tasks() -> list[Task]:
    """Return a task for each model. The optimum is stated only for the curve fits, where it is 0."""
    return [
        Task("decays", compute_decay_error, [(0, 20), (0, 5), (0, 20), (0, 10), (-2, 5)], 0),
        Task("spectrum", compute_spectrum_error, [(0, 10), (0, 10), (0.1, 3)] * 3, 0),
        Task("vibration", compute_vibration_error, [(0, 5), (0, 8), (0, 6.3), (0, 1), (0, 5), (0, 8), (0, 6.3)], 0),
        Task(
            "predators", compute_predator_prey_error, [(0.1, 3), (0.05, 2), (0.01, 1), (0.05, 2), (1, 30), (1, 30)], 0
        ),
        Task("cluster", compute_cluster_energy, [(-1.5, 2)] * 21),
        Task("generators-8", compute_dispatch_cost, [(40, 300)] * 8),
        Task("generators-14", compute_dispatch_cost, [(40, 300)] * 14),
        Task("side-lobes", compute_side_lobe_level, [(0.3, 1)] * 6 + [(0.1, 1)] * 6),
        Task("circles", compute_packing_loss, [(0, 1)] * 14),
        Task("controller", compute_pid_cost, [(0, 30), (0, 10), (0, 30)]),
        Task("steering", compute_swing_up_cost, [(-1, 1)] * 16),
        Task("transfers", compute_transfer_cost, [(0, 30)] + [(1, 12), (-3.2, 3.2)] * 6),
        Task("network", compute_network_error, [(-6, 8)] * 10),
        Task("staffing", compute_staffing_cost, [(0, 15)] * 8),
    ]
