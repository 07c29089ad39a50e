"""Classic constrained engineering design problems, with their best known values.

The formulas are those that Coello (2000), Mezura-Montes and Coello (2005) and the CEC 2006 report collect.
"""

import math

import numpy as np

from benchmarks.problems import Task


def _compute_spring_constraints(x):
    d, coil_diameter, coil_count = x
    return [
        1 - coil_diameter**3 * coil_count / (71785 * d**4),
        (4 * coil_diameter**2 - d * coil_diameter) / (12566 * (coil_diameter * d**3 - d**4)) + 1 / (5108 * d**2) - 1,
        1 - 140.45 * d / (coil_diameter**2 * coil_count),
        (d + coil_diameter) / 1.5 - 1,
    ]


def _compute_vessel_cost(x):
    shell, head, radius, length = x
    return 0.6224 * shell * radius * length + 1.7781 * head * radius**2 + shell**2 * (3.1661 * length + 19.84 * radius)


def _compute_vessel_constraints(x):
    shell, head, radius, length = x
    return [0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - math.pi * radius**2 * (length + 4 * radius / 3)]


def _compute_weld_constraints(x):
    h, length, t, b = x
    radius = math.hypot(length / 2, (h + t) / 2)
    direct_shear = 6000 / (math.sqrt(2) * h * length)
    torsional_shear = (
        6000 * (14 + length / 2) * radius / (2 * math.sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4))
    )
    buckling = 4.013 * 30e6 * t * b**3 / 6 / 196 * (1 - t / 28 * math.sqrt(30 / 48))
    return [
        math.sqrt(direct_shear**2 + direct_shear * torsional_shear * length / radius + torsional_shear**2) - 13600,
        504000 / (b * t**2) - 30000,
        h - b,
        0.10471 * h**2 + 0.04811 * t * b * (14 + length) - 5,
        0.125 - h,
        2.1952 / (t**3 * b) - 0.25,
        6000 - buckling,
    ]


def _compute_reducer_weight(x):
    b, m, z, l1, l2, d1, d2 = x
    gears = 0.7854 * b * m**2 * (3.3333 * z**2 + 14.9334 * z - 43.0934)
    return gears - 1.508 * b * (d1**2 + d2**2) + 7.4777 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)


def _compute_reducer_constraints(x):
    b, m, z, l1, l2, d1, d2 = x
    ratios = [
        27 / (b * m**2 * z),
        397.5 / (b * m**2 * z**2),
        1.93 * l1**3 / (m * z * d1**4),
        1.93 * l2**3 / (m * z * d2**4),
        math.sqrt((745 * l1 / (m * z)) ** 2 + 16.9e6) / (110 * d1**3),
        math.sqrt((745 * l2 / (m * z)) ** 2 + 157.5e6) / (85 * d2**3),
        m * z / 40,
        5 * m / b,
        b / (12 * m),
        (1.5 * d1 + 1.9) / l1,
        (1.1 * d2 + 1.9) / l2,
    ]
    return np.subtract(ratios, 1)


def _compute_truss_constraints(x):
    a, b = x
    denominator = math.sqrt(2) * a**2 + 2 * a * b
    return [2 * (math.sqrt(2) * a + b) / denominator - 2, 2 * b / denominator - 2, 2 / (a + math.sqrt(2) * b) - 2]


def _compute_column_constraints(x):
    d, t = x
    return [2500 / (math.pi * d * t * 500) - 1, 8 * 2500 * 250**2 / (math.pi**3 * 0.85e6 * d * t * (d**2 + t**2)) - 1]


def _compute_himmelblau_constraints(x):
    a, b, c, d, e = x
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    return [u - 92, -u, v - 110, 90 - v, w - 25, 20 - w]


def _compute_exchanger_constraints(x):
    return [
        0.0025 * (x[3] + x[5]) - 1,
        0.0025 * (x[4] + x[6] - x[3]) - 1,
        0.01 * (x[7] - x[4]) - 1,
        -x[0] * x[5] + 833.33252 * x[3] + 100 * x[0] - 83333.333,
        -x[1] * x[6] + 1250 * x[4] + x[1] * x[3] - 1250 * x[3],
        -x[2] * x[7] + 1250000 + x[2] * x[4] - 2500 * x[4],
    ]


def _compute_girder_deflection(x):
    b, h, web, flange = x
    return 5000 / (web * (h - 2 * flange) ** 3 / 12 + b * flange**3 / 6 + 2 * b * flange * ((h - flange) / 2) ** 2)


def _compute_girder_constraints(x):
    b, h, web, flange = x
    inner = h - 2 * flange
    vertical = 18e4 * h / (web * inner**3 + 2 * b * flange * (4 * flange**2 + 3 * h * inner))
    return [2 * b * flange + web * inner - 300, vertical + 15e3 * b / (inner * web**3 + 2 * flange * b**3) - 56]


def create_tasks() -> list[Task]:
    """Return the ten problems. A point is feasible if all its constraint values are at most 0."""
    return [
        Task(
            "spring",
            lambda x: (x[2] + 2) * x[1] * x[0] ** 2,
            [(0.05, 2), (0.25, 1.3), (2, 15)],
            0.012665233,
            _compute_spring_constraints,
        ),
        Task(
            "pressure vessel",
            _compute_vessel_cost,
            [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2,
            5885.3328,
            _compute_vessel_constraints,
        ),
        Task(
            "welded beam",
            lambda x: 1.10471 * x[0] ** 2 * x[1] + 0.04811 * x[2] * x[3] * (14 + x[1]),
            [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)],
            1.7248523,
            _compute_weld_constraints,
        ),
        Task(
            "speed reducer",
            _compute_reducer_weight,
            [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
            2994.4711,
            _compute_reducer_constraints,
        ),
        Task(
            "three-bar truss",
            lambda x: 100 * (2 * math.sqrt(2) * x[0] + x[1]),
            [(0.001, 1)] * 2,
            263.89584,
            _compute_truss_constraints,
        ),
        Task(
            "tubular column",
            lambda x: 9.82 * x[0] * x[1] + 2 * x[0],
            [(2, 14), (0.2, 0.8)],
            26.531328,
            _compute_column_constraints,
        ),
        Task(
            "cantilever",
            lambda x: 0.0624 * x.sum(),
            [(0.01, 100)] * 5,
            1.3399564,
            lambda x: [np.dot([61, 37, 19, 7, 1], x**-3) - 1],
        ),
        Task(
            "Himmelblau's process",
            lambda x: 5.3578547 * x[2] ** 2 + 0.8356891 * x[0] * x[4] + 37.293239 * x[0] - 40792.141,
            [(78, 102), (33, 45)] + [(27, 45)] * 3,
            -30665.539,
            _compute_himmelblau_constraints,
        ),
        Task(
            "heat exchanger",
            lambda x: x[:3].sum(),
            [(100, 10000)] + [(1000, 10000)] * 2 + [(10, 1000)] * 5,
            7049.248,
            _compute_exchanger_constraints,
        ),
        Task(
            "I-beam",
            _compute_girder_deflection,
            [(10, 50), (10, 80), (0.9, 5), (0.9, 5)],
            0.013074119,
            _compute_girder_constraints,
        ),
    ]
