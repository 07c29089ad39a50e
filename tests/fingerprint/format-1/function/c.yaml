suite: custom
instances:
  - use: ./beam.py:compute_loss
    constraints: ./beam.py:compute_constraint
    args: {shift: 0.5}
    bounds: [[0, 1], [0, 1]]
evaluations: 6
repeats: 1
algorithms: [random-search]
