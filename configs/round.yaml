# A delivery route from a spreadsheet, with the same time budget for every method.
suite: tsp
instances: [./stops.csv]
repeats: 8
seconds: 0.1
algorithms: [lin-kernighan, ga-eax, simulated-annealing]
