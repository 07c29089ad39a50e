# The lecture's methods on tours. For your own file, list its path under `instances`, as in `- mine.tsp`.
suite: tsp
instances:
  - {random: 15, seed: 1}  # small enough for its optimum to be computed
  - {random: 100, seed: 7}
repeats: 10
budget: 10000
start: random
algorithms:
  annealing: simulated-annealing
  climbing: {use: hill-climbing, improvement: first}
  tabu: tabu-search
  ga: ga
  ga-ordinal: {use: ga, code: ordinal, selection: roulette}
  opt-ia: opt-ia
