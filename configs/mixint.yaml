# Four variables in five are integers.
suite: bbob-mixint
dimensions: [5, 10]
instances: 1-3
budget: 500
algorithms: [ga, pso, opt-ia, random-search]
