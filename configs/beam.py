"""An example simulator: a hollow cantilever beam, 2 m long, with a load at its tip.

It prints its cost, and then its constraints, each of which is satisfied at 0 or below. Units are mm, N and MPa.
"""

import sys

LENGTH = 2000
STRENGTH = {"S235": 235, "S355": 355, "S460": 460}
COST_PER_KG = {"S235": 1.0, "S355": 1.15, "S460": 1.5}
DENSITY = 7.85e-6
ELASTICITY = 210_000
SAFETY_FACTOR = 1.5
MAX_DEFLECTION = 15
MAX_SLENDERNESS = 40

width, height, wall, load = map(float, sys.argv[1:5])
steel = sys.argv[5]
if 2 * wall >= min(width, height):
    sys.exit(f"wall must be less than half of width ({width:g}) and height ({height:g}), but got {wall:g}")

area = width * height - (width - 2 * wall) * (height - 2 * wall)
inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12
stress = load * LENGTH * height / (2 * inertia)
deflection = load * LENGTH**3 / (3 * ELASTICITY * inertia)

cost = COST_PER_KG[steel] * DENSITY * area * LENGTH
stress_constraint = SAFETY_FACTOR * stress / STRENGTH[steel] - 1
deflection_constraint = deflection / MAX_DEFLECTION - 1
slenderness_constraint = height / wall / MAX_SLENDERNESS - 1
print(cost, stress_constraint, deflection_constraint, slenderness_constraint)
