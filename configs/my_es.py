"""A user-defined optimiser: a (1+1) evolution strategy with the one-fifth success rule."""


def optimize(problem, rng, sigma=2.0):
    """Minimise `problem`, starting with the step size `sigma`."""
    x = problem.start(rng)
    value = problem(x)
    while sigma > 1e-11:  # if this function returns, the runner restarts it
        candidate = x + sigma * rng.standard_normal(problem.dimension)
        candidate_value = problem(candidate)
        if candidate_value < value:
            x, value = candidate, candidate_value
            sigma *= 1.5
        else:
            sigma *= 1.5**-0.25
