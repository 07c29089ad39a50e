suite: magnet
instances: 8
repeats: 15
budget: 200
algorithms: [monte-carlo]
