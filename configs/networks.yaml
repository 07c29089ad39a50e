# The Hopfield network and the Boltzmann machine on the TSP, through the N x N network.
suite: tsp
instances: [{random: 10}, {random: 16}]
repeats: 10
budget: 500000
algorithms: [hopfield, boltzmann]
