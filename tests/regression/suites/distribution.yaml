suite: distribution
instances: bars
repeats: 15
budget: 200
algorithms: [boltzmann-learning, rbm]
