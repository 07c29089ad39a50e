# The ferromagnet loses its order near Onsager's temperature, 2.269.
suite: magnet
instances: [32]
repeats: 5
budget: 10000  # sweeps at each temperature
algorithms:
  metropolis: monte-carlo
  heat-bath: {use: monte-carlo, rule: heat-bath}
