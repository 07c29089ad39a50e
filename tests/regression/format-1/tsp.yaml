{suite: tsp, instances: {random: 20}, repeats: 15, budget: 1000, algorithms: {a: tabu-search}}
