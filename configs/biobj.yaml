# Two objectives, scored by hypervolume.
suite: bbob-biobj
functions: 1-10
dimensions: [2, 5]
instances: 1-3
budget: 2000
algorithms: [nsga2, pso, opt-ia, random-search]
