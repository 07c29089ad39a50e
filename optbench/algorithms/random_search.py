"""Random search, the baseline that any algorithm should beat."""

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import kernel
from optbench.core.algorithm import Algorithm
from optbench.core.space import Space, allocate_solutions

_SAMPLES_PER_WORKER = 16  # in a batch, so that workers seldom wait for the slowest evaluation


class RandomSearch(Algorithm):
    """Independent uniform samples."""

    source = "The standard baseline."
    kinds = ("box", "pareto", "table", "tours", "spins", "bits", "orders")

    def run(self, space: Space, rng: Rng) -> None:
        workers = space.get_spec().workers
        batch_size = 1 if workers == 1 else _SAMPLES_PER_WORKER * workers
        _run_random_search(space, allocate_solutions(space, batch_size), rng)


@kernel
def _run_random_search(space: Space, batch: Array, rng: Rng) -> None:
    """Evaluate and resample each row of `batch` until the budget ends."""
    for k in range(len(batch)):
        space.start(batch[k], rng)
    while space.counter.is_running():
        for k in range(len(batch)):
            space.prefetch_point(batch[k])
        for k in range(len(batch)):
            space.evaluate(batch[k])
            space.sample(batch[k], rng)
