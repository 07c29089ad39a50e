# Hopfield's associative memory: four images, then increasing numbers of random patterns in 1000 neurons.
suite: recall
instances: [{patterns: shapes, noise: 0.25}, 0.02, 0.05, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.25]
repeats: 2
budget: 100000  # updates of each neuron, for all cues together
algorithms: [associative-memory]
