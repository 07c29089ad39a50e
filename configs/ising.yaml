# Ground states of spin lattices.
suite: ising
instances:
  - {lattice: [16, 16], couplings: ferromagnetic}
  - {lattice: [15, 15], couplings: antiferromagnetic, field: 0.5}
  - {lattice: [24, 24], couplings: glass, seed: 1}
repeats: 10
budget: 5000
algorithms: [simulated-annealing, quantum-annealing, boltzmann, hopfield, tabu-search]
