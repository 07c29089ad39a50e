# The lecture's methods on continuous functions.
suite: bbob
dimensions: [2, 10]
instances: 1-5
budget: 2000
algorithms: [hill-climbing, simulated-annealing, tabu-search, ga, pso, opt-ia, random-search]
