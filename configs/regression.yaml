# The regression check of the built-in algorithms, for `optbench check`. tests/regression/suites has those of the other suites.
functions: [1, 3, 8, 10, 21]
dimensions: 3
instances: 1-15
budget: 60
algorithms:
  normal: opt-ia
  search: {use: opt-ia, init: sobol, search: true, reset_age: true}
  surrogate: {use: opt-ia, surrogate: true, last_generation: 100}
  opt-ia-plus:
  random-search:
  hill-climbing:
  simulated-annealing:
  tabu-search:
  ga:
  pso:
