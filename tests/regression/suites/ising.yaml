suite: ising
instances: {lattice: [10, 10], couplings: glass}
repeats: 15
budget: 200
algorithms: [simulated-annealing, quantum-annealing, tabu-search, hopfield, boltzmann, replica-annealing]
