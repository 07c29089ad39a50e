{functions: 1, dimensions: 2, budget: 100, algorithms: {a: tabu-search}}
