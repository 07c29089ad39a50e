# A restricted Boltzmann machine learns the strokes of handwritten digits.
suite: distribution
instances: [digits]
repeats: 3
budget: 100  # epochs
algorithms:
  rbm: {use: rbm, sweep: {hidden: [16, 100]}}
