# The Opt-IA paper's complete experiment. docs/opt-ia.md discusses the results.
suite: bbob
functions: 1-24
dimensions: [2, 3]
instances: 1-15
budget: 50000
algorithms:
  normal: opt-ia
  sobol: {use: opt-ia, init: sobol}
  reset-age: {use: opt-ia, init: sobol, reset_age: true}
  search: {use: opt-ia, init: sobol, search: true}
  surrogate: {use: opt-ia, init: sobol, surrogate: true}
  surrogate-printed: {use: opt-ia, init: sobol, surrogate: true, rule: printed}
