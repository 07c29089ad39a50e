suite: custom
instances:
  - command: [sh, ./simulate.sh, "{rate}", "{plates}", "{steel}", "{width}", "{load}"]
    args: {load: 3}
    variables:
      rate: {log: [0.001, 1]}
      plates: {integer: [1, 9]}
      steel: {choice: [S235, 1.5]}
      width: [1, 2]
evaluations: 6
repeats: 1
algorithms: [random-search]
