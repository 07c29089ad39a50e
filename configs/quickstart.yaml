# A first experiment, done in seconds. `optbench list` shows the other algorithms and suites.
suite: bbob
functions: 1-24
dimensions: [2, 5]
instances: 1-5
budget: 1000  # evaluations per dimension
algorithms:
  opt-ia-plus: opt-ia-plus
  opt-ia: opt-ia
  swarm: {use: pso, particles: 10}
  random: random-search
