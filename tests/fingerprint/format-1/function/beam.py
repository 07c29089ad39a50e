import time
from pathlib import Path

from model import compute_distance


def compute_loss(x, shift):
    with Path("calls").open("a") as calls:
        calls.write(".")
    time.sleep(0.005)  # slow enough to be journaled
    return compute_distance(x, shift)


def compute_constraint(x, shift):
    return x[0] - shift
