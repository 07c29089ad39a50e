# Many variables. The suite goes up to 640.
suite: bbob-largescale
dimensions: [20, 160]
instances: 1
budget: 50
algorithms: [simulated-annealing, ga, pso]
