# The perceptron learns AND and OR, but XOR needs a hidden layer.
suite: classification
instances: [and, or, xor]
repeats: 5
budget: 1000  # epochs
algorithms:
  step: perceptron
  sigmoid: {use: perceptron, temperature: 1}
  three-layer: {use: three-layer, hidden: 8}
