# Noisy functions. The optimisers receive noisy values; the reported errors are noise-free.
suite: bbob-noisy
dimensions: [2, 5]
instances: 1-3
budget: 1000
algorithms: [ga, pso, opt-ia, random-search]
