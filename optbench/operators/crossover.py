"""Crossover operators. Each writes one child of the parents `a` and `b`."""

from optbench.compiled.arrays import Array, Rng
from optbench.compiled.decorators import inlined
from optbench.compiled.rng import ALL_BITS, draw_bits, draw_index, extract_fraction, hash_counter
from optbench.spaces.box.variables import Variables, clip_coordinate
from optbench.spaces.tours.cities import INFINITE_DISTANCE, compute_distance
from optbench.spaces.tours.space import Tours, append_city, find_nearest_unvisited, start_construction


@inlined
def cross_one_point(a: Array, b: Array, child: Array, locus: int) -> None:
    """Take the genes before the index `locus` from `a`, and the others from `b`."""
    for i in range(len(child)):
        child[i] = a[i] if i < locus else b[i]


@inlined
def draw_locus(genome: Array, rng: Rng) -> int:
    """Return a random crossover point in 1..len(genome)-1."""
    return 1 + draw_index(len(genome) - 1, rng)


@inlined
def cross_uniform(a: Array, b: Array, child: Array, rng: Rng) -> None:
    """Take each gene from either parent with equal probability."""
    for i in range(len(child)):
        child[i] = a[i] if rng.random() < 0.5 else b[i]


@inlined
def cross_linear_order(a: Array, b: Array, child: Array, is_taken: Array, rng: Rng) -> None:
    """Apply linear order crossover: a segment of `a` retains its positions, and the other items follow `b`'s order."""
    i = draw_index(len(a), rng)
    j = draw_index(len(a), rng)
    first, end = min(i, j), max(i, j) + 1
    for k in range(len(a)):
        child[k] = a[k]
        is_taken[a[k]] = first <= k < end
    position = 0
    for item in b:
        if not is_taken[item]:
            position = end if position == first else position
            child[position] = item
            position += 1


@inlined
def cross_blend(variables: Variables, a: Array, b: Array, child: Array, alpha: float, rng: Rng) -> None:
    """Apply BLX-alpha: sample the parents' interval, widened on each side by `alpha` times its length."""
    counter = draw_bits(rng)
    for i in range(len(child)):
        u = extract_fraction(hash_counter(counter + i), ALL_BITS)
        child[i] = clip_coordinate(variables, i, a[i] + (b[i] - a[i]) * ((1 + 2 * alpha) * u - alpha))


@inlined
def cross_simulated_binary(variables: Variables, a: Array, b: Array, child: Array, eta: float, rng: Rng) -> None:
    """Apply Deb and Agrawal's SBX.

    Each gene is copied from `a` with probability 1/2. Otherwise it lies near either parent's, nearer for larger `eta`.
    """
    for i in range(len(child)):
        draw = 8 * rng.random()  # the integer part gives three random bits, and the fraction gives the spread
        bits = int(draw)
        u = draw - bits
        is_crossed = bits < 4
        is_near_a = bits & 2
        is_inside = bits & 1
        child[i] = a[i]
        if is_crossed:
            spread = (1 - u) ** ((1 if is_inside else -1) / (eta + 1))
            offset = spread * (a[i] - b[i])
            child[i] = clip_coordinate(variables, i, (a[i] + b[i] + (offset if is_near_a else -offset)) / 2)


@inlined
def cross_greedy_edges(tours: Tours, a: Array, b: Array, child: Array, links: Array, rng: Rng) -> None:
    """Build a tour by following the parents' shortest edge to an unvisited city, or else the nearest such city.

    `links` is scratch. Its row for a city is the successors in `a` and `b`, followed by the predecessors.
    """
    for i in range(len(child)):
        links[a[i - 1], 0], links[a[i], 2] = a[i], a[i - 1]
        links[b[i - 1], 1], links[b[i], 3] = b[i], b[i - 1]
    link_count = 4 if tours.cities.symmetric else 2
    start_construction(tours, child, draw_index(len(child), rng))
    for step in range(1, len(child)):
        current_city = child[step - 1]
        chosen, shortest = -1, INFINITE_DISTANCE
        for city in links[current_city, :link_count]:
            length = compute_distance(tours.cities, current_city, city)
            if tours.positions[city] >= step and length < shortest:
                chosen, shortest = city, length
        if chosen < 0:
            chosen = find_nearest_unvisited(tours, child, step)
        append_city(tours, child, step, chosen)
