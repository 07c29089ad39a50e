# Tuning a classifier: your own objective, in classifier.py, with named variables.
suite: custom
instances:
  - use: ./classifier.py:error
    name: svm-on-wine
    variables:
      C: {log: [1e-3, 1e4]}
      gamma: {log: [1e-6, 10]}
      kernel: {choice: [rbf, poly, sigmoid]}
      degree: {integer: [2, 5]}
repeats: 3
evaluations: 50
algorithms: [opt-ia-plus, pso, random-search]
