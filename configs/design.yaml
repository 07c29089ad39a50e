# A constrained design, through an external program. Replace beam.py with your simulator.
suite: custom
instances:
  - command: [python, ./beam.py, "{width}", "{height}", "{wall}", "{load}", "{steel}"]
    variables:
      width: [20, 150]
      height: [40, 300]
      wall: {integer: [2, 12]}
      steel: {choice: [S235, S355, S460]}
    args: {load: 8000}
    x0: {width: 100, height: 200, wall: 8, steel: S235}
    evaluation_timeout: 60
repeats: 3
evaluations: 100
algorithms: [opt-ia-plus, pso, scipy:cobyqa]
