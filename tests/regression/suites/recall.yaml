suite: recall
instances: {neurons: 200, load: 0.1}
repeats: 15
budget: 1000
algorithms: [associative-memory]
