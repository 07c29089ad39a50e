"""The algorithms, suites and pictures that configs and records refer to by name. Each is imported on first use.

Another package adds to a registry with an entry point in the group `optbench.algorithms`, `optbench.suites` or
`optbench.pictures`.
"""

import functools
import pkgutil
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from optbench.errors import match_name, normalize_name


class Registry:
    """Maps names to `module:attribute` references: `builtin_entries`, and those of installed plugins."""

    def __init__(self, noun: str, builtin_entries: dict[str, str]) -> None:
        self._noun = noun
        self.builtin_entries = builtin_entries

    @functools.cached_property
    def _all_entries(self) -> dict[str, str]:
        """Computed on demand, since scanning the installed packages is slow."""
        return {
            point.name: point.value for point in metadata.entry_points(group=f"optbench.{self._noun}s")
        } | self.builtin_entries

    def __iter__(self) -> Iterator[str]:
        return iter({**self.builtin_entries, **self._all_entries})

    def resolve_name(self, raw_name: object) -> str:
        """Return the registered name that equals `raw_name` up to spelling, or raise InputError."""
        return match_name(
            self._noun,
            raw_name,
            self.builtin_entries if normalize_name(str(raw_name)) in self.builtin_entries else self,
        )

    def load_entry(self, raw_name: object) -> Any:
        """Import and return the object that is registered as `raw_name`."""
        name = self.resolve_name(raw_name)
        return pkgutil.resolve_name(self.builtin_entries.get(name) or self._all_entries[name])


ALGORITHMS = Registry(
    "algorithm",
    {
        "opt-ia": "optbench.algorithms.opt_ia:OptIA",
        "opt-ia-plus": "optbench.algorithms.opt_ia_plus:OptIAPlus",
        "random-search": "optbench.algorithms.random_search:RandomSearch",
        "hill-climbing": "optbench.algorithms.hill_climbing:HillClimbing",
        "simulated-annealing": "optbench.algorithms.annealing:SimulatedAnnealing",
        "tabu-search": "optbench.algorithms.tabu_search:TabuSearch",
        "ga": "optbench.algorithms.ga:Ga",
        "pso": "optbench.algorithms.pso:Pso",
        "nsga2": "optbench.algorithms.nsga2:Nsga2",
        "hopfield": "optbench.algorithms.networks:Hopfield",
        "boltzmann": "optbench.algorithms.networks:Boltzmann",
        "quantum-annealing": "optbench.algorithms.quantum_annealing:QuantumAnnealing",
        "lin-kernighan": "optbench.algorithms.lin_kernighan:LinKernighan",
        "ga-eax": "optbench.algorithms.ga_eax:GaEax",
        "replica-annealing": "optbench.algorithms.replica_annealing:ReplicaAnnealing",
        "perceptron": "optbench.learning.learners:Perceptron",
        "three-layer": "optbench.learning.learners:ThreeLayer",
        "associative-memory": "optbench.learning.learners:AssociativeMemory",
        "boltzmann-learning": "optbench.learning.learners:BoltzmannLearning",
        "rbm": "optbench.learning.learners:Rbm",
        "stacked-rbm": "optbench.learning.learners:StackedRbm",
        "monte-carlo": "optbench.learning.learners:MonteCarlo",
        "no-revisit": "optbench.learning.no_revisit:NoRevisit",
        "cma-es": "optbench.adapters.cma_es:CmaEs",
        "lq-cma-es": "optbench.adapters.cma_es:LqCmaEs",
        "bipop-cma-es": "optbench.adapters.cma_es:BipopCmaEs",
        "sep-cma-es": "optbench.adapters.cma_es:SepCmaEs",
        "l-shade": "optbench.adapters.minion:LShade",
        "jso": "optbench.adapters.minion:Jso",
        "arrde": "optbench.adapters.minion:Arrde",
        "bads": "optbench.adapters.bayesian:Bads",
        "tpe": "optbench.adapters.bayesian:Tpe",
        "fast-tsp": "optbench.adapters.fast_tsp:FastTsp",
        "scipy:nelder-mead": "optbench.adapters.scipy_methods:NelderMead",
        "scipy:powell": "optbench.adapters.scipy_methods:Powell",
        "scipy:bfgs": "optbench.adapters.scipy_methods:Bfgs",
        "scipy:slsqp": "optbench.adapters.scipy_methods:Slsqp",
        "scipy:cobyqa": "optbench.adapters.scipy_methods:Cobyqa",
        "scipy:differential-evolution": "optbench.adapters.scipy_methods:DifferentialEvolution",
        "scipy:dual-annealing": "optbench.adapters.scipy_methods:DualAnnealing",
        "scipy:direct": "optbench.adapters.scipy_methods:Direct",
    },
)

SUITES = Registry(
    "suite",
    {
        "bbob": "optbench.problems.coco.suites:Bbob",
        "bbob-boxed": "optbench.problems.coco.suites:Boxed",
        "bbob-noisy": "optbench.problems.coco.suites:Noisy",
        "bbob-largescale": "optbench.problems.coco.suites:LargeScale",
        "bbob-mixint": "optbench.problems.coco.suites:MixedInteger",
        "bbob-constrained": "optbench.problems.coco.suites:Constrained",
        "bbob-biobj": "optbench.problems.coco.suites:BiObjective",
        "cec2011": "optbench.problems.libraries.cec:Cec2011",
        "cec2014": "optbench.problems.libraries.cec:Cec2014",
        "cec2017": "optbench.problems.libraries.cec:Cec2017",
        "cec2020": "optbench.problems.libraries.cec:Cec2020",
        "cec2022": "optbench.problems.libraries.cec:Cec2022",
        "ma-bbob": "optbench.problems.libraries.ma_bbob:MaBbob",
        "pbo": "optbench.problems.libraries.pbo:Pbo",
        "tsp": "optbench.problems.tsp.suite:Tsp",
        "maxcut": "optbench.problems.spins.maxcut:Maxcut",
        "ising": "optbench.problems.spins.ising:Ising",
        "qubo": "optbench.problems.spins.qubo:Qubo",
        "custom": "optbench.problems.custom.suite:CustomSuite",
        "classification": "optbench.learning.classification:Classification",
        "recall": "optbench.learning.recall:Recall",
        "distribution": "optbench.learning.distribution:Distribution",
        "magnet": "optbench.learning.magnet:Magnets",
        "no-free-lunch": "optbench.learning.no_free_lunch:NoFreeLunch",
    },
)

DEFAULT_SUITE = "bbob"

PICTURES = Registry(
    "picture",
    {
        "tour": "optbench.reports.plots:TOUR",
        "lattice": "optbench.reports.plots:LATTICE",
        "variables": "optbench.reports.slice_plot:VARIABLES",
        "front": "optbench.reports.plots:FRONT",
        "boundary": "optbench.learning.plots:BOUNDARY",
        "recalled": "optbench.learning.plots:RECALLED",
        "capacity": "optbench.learning.plots:CAPACITY",
        "filters": "optbench.learning.plots:FILTERS",
        "transition": "optbench.learning.plots:TRANSITION",
        "lunch": "optbench.learning.plots:LUNCH",
    },
)
