suite: custom
instances: {use: ./f.py:loss, bounds: [-5, 5], dimension: 2}
repeats: 15
budget: 100
algorithms: {a: tabu-search}
