# Boltzmann learning. Parity has no correlation between pairs of bits, so it needs hidden units.
suite: distribution
instances: [parity, bars]
repeats: 5
budget: 3000  # epochs
algorithms:
  no-hidden: {use: boltzmann-learning, hidden: 0}
  exact: {use: boltzmann-learning, hidden: 4}
  sampled: {use: boltzmann-learning, hidden: 4, chains: 200}
