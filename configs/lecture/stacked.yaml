# RBMs stacked layer by layer, without labels, below one supervised layer.
suite: classification
instances: [digits]
repeats: 3
budget: 300  # epochs, divided among the layers
algorithms:
  pixels: {use: perceptron, temperature: 1}
  one-layer: {use: stacked-rbm, hidden: [100]}
  two-layers: {use: stacked-rbm, hidden: [100, 100]}
