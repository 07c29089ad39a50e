# Real data, scored on a test set of a quarter of the rows.
suite: classification
instances: [iris, digits]
repeats: 5
budget: 50  # epochs
algorithms: [perceptron, three-layer]
