"""The `tsp` suite: TSPLIB files, CSV files and random cities."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from optbench.compiled.arrays import Array
from optbench.core.controller import TrialController
from optbench.core.metadata import SuiteMetadata
from optbench.core.settings import Count
from optbench.digests import Fingerprint
from optbench.problems.best_known import TSP_OPTIMA
from optbench.problems.instance_suite import (
    Instance,
    InstanceSuite,
    SearchProblem,
    ValueScale,
    create_gap_reference,
    create_instances_validator,
    digest_of,
)
from optbench.problems.tsp.csv_reader import read_stops
from optbench.problems.tsp.data import MAX_CITIES, TspData
from optbench.problems.tsp.distances import check_signs
from optbench.problems.tsp.exact import MAX_EXACT_CITIES, compute_optimal_length
from optbench.problems.tsp.options import TableOptions
from optbench.problems.tsp.tsplib import is_tsplib, read_tsplib
from optbench.spaces.tours.cities import compute_distance_table
from optbench.spaces.tours.space import Tours, create_tours
from optbench.tables import make_error, read_lines

_RANDOM_SQUARE_SIDE = 10**6


@dataclass(frozen=True, eq=False)
class TspProblem(SearchProblem):
    """A TSP instance, searched with integer distances and reported in the input's units."""

    tsp_data: TspData
    greedy: bool
    """Whether initial tours are greedy instead of random."""

    def get_fingerprint(self) -> Fingerprint:
        fingerprint = super().get_fingerprint()
        suffix = f"{self.greedy} {digest_of(repr(self.tsp_data.stops))}"
        components = {name: f"{digest} {suffix}" for name, digest in fingerprint.components.items()}
        return replace(fingerprint, components=components)

    def describe_problem(self) -> dict[str, Any]:
        tsp_data = self.tsp_data
        description = super().describe_problem()
        if tsp_data.display is not None:
            description |= {"picture": "tour", "cities": tsp_data.display.tolist()}
        if tsp_data.has_real_distances:
            description |= {"measure": tsp_data.metric, "stops": tsp_data.stops}
        return description

    def create_space(self, controller: TrialController) -> Tours:
        return create_tours(controller.counter, self.tsp_data.get_cities(), self.greedy)

    def get_scale(self) -> ValueScale:
        is_rounded = self.tsp_data.has_real_distances and (self.tsp_data.metric, self.tsp_data.unit) != ("TABLE", 1)
        return ValueScale(self.tsp_data.unit, self.dimension / 2 if is_rounded else 0)

    def compute_exact_value(self, x: Array, accumulated_value: float) -> float:
        if not self.tsp_data.has_real_distances:
            return accumulated_value
        return math.fsum(self.tsp_data.compute_distances(x, np.roll(x, -1)))

    def export_solution(self, x: Array, value: float) -> tuple[float, list[Any]]:
        stops = self.tsp_data.stops
        order = rotate_to_first_city(x) if self.tsp_data.has_real_distances else x
        return value, [stops[city] for city in order] if stops else (order + 1).tolist()

    def get_details(self, x: Array) -> dict[str, Any]:
        """Return the city numbers in tour order and the length of each leg, if distances are real numbers."""
        if not self.tsp_data.has_real_distances:
            return {}
        order = rotate_to_first_city(x)
        return {
            "order": (order + 1).tolist(),
            "legs": self.tsp_data.compute_distances(order, np.roll(order, -1)).tolist(),
        }


def rotate_to_first_city(tour: Array) -> Array:
    """Rotate `tour` so that it starts at the city with the lowest index."""
    return np.roll(tour, -tour.argmin())


def read_tsp_file(path: Path, options: TableOptions | None = None) -> TspData:
    """Read a TSPLIB file, or a table of stops or distances."""
    options = options or TableOptions()
    lines = read_lines(path)
    if not lines:
        raise make_error(path, None, "the file is empty.")
    if not is_tsplib(lines):
        return replace(read_stops(path, options), name=path.stem)
    tsp_data = read_tsplib(path)
    if tsp_data.metric == "EXPLICIT":
        check_signs(str(path), tsp_data.data, options)
    return tsp_data


def create_tsp_problem(tsp_data: TspData, best_known: float | None = None, greedy: bool = False) -> TspProblem:
    """Create the problem, with its optimum if that is published or the instance is small enough to solve."""
    city_count = len(tsp_data.data)
    digest = digest_of(tsp_data.metric, tsp_data.data)
    optimum = TSP_OPTIMA.get(digest)
    if optimum is None and city_count <= MAX_EXACT_CITIES:
        if tsp_data.has_real_distances:
            origins, destinations = np.indices((city_count, city_count))
            distances = tsp_data.compute_distances(origins, destinations)
        else:
            distances = compute_distance_table(tsp_data.get_cities())
        optimum = compute_optimal_length(distances)
    reference = create_gap_reference(best_known, optimum)
    return TspProblem(
        name=tsp_data.name,
        number=0,
        dimension=city_count,
        instance=1,
        digest=digest,
        reference=reference,
        optimum=optimum,
        tsp_data=tsp_data,
        greedy=greedy,
        reading=tsp_data.reading,
    )


class TspInstance(Instance, TableOptions):
    """An entry of `instances` in the `tsp` suite."""

    file: Path | None = None
    random: Annotated[int, Field(ge=3, le=MAX_CITIES)] | None = None
    seed: Count = 1

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.file is None) == (self.random is None):
            raise ValueError("set exactly one of `file` and `random`, as in `file: a.tsp` or `random: 100`")
        return self

    def load_data(self, config_directory: Path) -> TspData:
        """Read `file`, or generate `random` cities uniformly in a square."""
        if self.file:
            return read_tsp_file(config_directory / self.file, self)
        # NumPy guarantees that RandomState's stream never changes.
        rng = np.random.RandomState(divmod(self.seed, 2**32))
        xy = rng.randint(_RANDOM_SQUARE_SIDE, size=(self.random or 0, 2)).astype(float)
        return TspData(f"random{self.random}-{self.seed}", "EUC_2D", xy, xy)


class Tsp(InstanceSuite):
    """Travelling salesman problems, symmetric or not."""

    kinds = ("tours",)

    instances: Annotated[tuple[TspInstance, ...], create_instances_validator("file")] = Field(
        description="each a.tsp, stops.csv, {file: a.tsp, best_known: 18450} or {random: 100, seed: 7}"
    )
    start: Literal["random", "greedy"] = Field("random", description="how initial tours are constructed")

    def get_metadata(self, name: str) -> SuiteMetadata:
        return SuiteMetadata(name, solutions="tours", is_priced_unevenly=True)

    def load_instance(self, entry: TspInstance, config_directory: Path) -> TspProblem:
        return create_tsp_problem(entry.load_data(config_directory), entry.best_known, self.start == "greedy")
