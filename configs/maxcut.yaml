# Max-cut. An edge list has a line `nodes edges`, then a line `i j weight` for each edge.
suite: maxcut
instances: [./petersen.txt]
repeats: 15
budget: 100
algorithms: [simulated-annealing, quantum-annealing, tabu-search, random-search]
