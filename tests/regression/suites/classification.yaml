suite: classification
instances: wine
repeats: 15
budget: 60
algorithms: [perceptron, three-layer, {use: stacked-rbm, hidden: [20], batch: 8}]
