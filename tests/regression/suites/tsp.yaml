suite: tsp
instances: [{random: 8}, {random: 30}]
repeats: 15
budget: 1000
algorithms: [hill-climbing, simulated-annealing, tabu-search, ga, opt-ia, hopfield, boltzmann, lin-kernighan, ga-eax]
