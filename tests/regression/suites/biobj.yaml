suite: bbob-biobj
functions: [1, 3, 10]
dimensions: 2
budget: 1000
algorithms: [nsga2, pso, opt-ia]
