# A user-defined optimiser, in my_es.py, compared with two baselines and a sweep.
dimensions: 5
instances: 1-3
budget: 200
algorithms:
  mine: {use: ./my_es.py:optimize, sigma: 2.0}
  bfgs: scipy:BFGS
  nelder-mead: scipy:Nelder-Mead
  pso: {use: pso, sweep: {particles: [5, 10, 40], inertia: [0.4, 0.7]}}
