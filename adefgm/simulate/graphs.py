"""The shapes of graph that a simulation can have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adefgm.arrays import Bools, Ints

GROUP_SIZE = 10


@dataclass(frozen=True)
class Graph:
    title: str
    summary: str
    """One plain sentence for help texts."""
    links: Callable[[int, float, np.random.Generator], Bools]
    """(p, probability, generator) to a p x p matrix, of which only the upper triangle is read."""
    probability: float | None = None
    """The default chance of an edge, for the graphs that take one."""

    def draw(self, p: int, probability: float | None, rng: np.random.Generator) -> Bools:
        upper = np.triu(self.links(p, probability or 0.0, rng), 1)
        return upper | upper.T


def cluster_numbers(p: int) -> Ints:
    """Consecutive variables in at least two near-equal groups of about `GROUP_SIZE`."""
    return np.arange(p) * max(2, round(p / GROUP_SIZE)) // p


def _erdos_renyi(p: int, probability: float, rng: np.random.Generator) -> Bools:
    return rng.random((p, p)) < probability


def _chain(p: int, probability: float, rng: np.random.Generator) -> Bools:
    return np.eye(p, k=1, dtype=bool)


def _grid(p: int, probability: float, rng: np.random.Generator) -> Bools:
    width = int(np.ceil(np.sqrt(p)))
    starts_a_row = np.arange(p) % width == 0
    return (np.eye(p, k=1, dtype=bool) & ~starts_a_row) | np.eye(p, k=width, dtype=bool)


def _hub(p: int, probability: float, rng: np.random.Generator) -> Bools:
    variables = np.arange(p)
    return variables[:, None] == variables - variables % GROUP_SIZE


def _clusters(p: int, probability: float, rng: np.random.Generator) -> Bools:
    numbers = cluster_numbers(p)
    return (numbers[:, None] == numbers) & _erdos_renyi(p, probability, rng)


def _scale_free(p: int, probability: float, rng: np.random.Generator) -> Bools:
    """Preferential attachment: a uniform pick among the ends of the edges so far is a pick by degree."""
    links, ends = np.zeros((p, p), bool), [0]
    for newcomer in range(1, p):
        chosen = ends[rng.integers(len(ends))]
        links[chosen, newcomer] = True
        ends += [newcomer] if newcomer == 1 else [chosen, newcomer]
    return links


GRAPHS = {
    "erdos-renyi": Graph(
        "Random (Erdős–Rényi)", "Each pair is linked with the same chance P.", _erdos_renyi, 0.05
    ),
    "chain": Graph("Chain", "Each variable is linked to the next.", _chain),
    "grid": Graph("Grid", "A square lattice, full of short loops.", _grid),
    "hub": Graph("Hubs", "Every tenth variable is linked to the nine after it.", _hub),
    "clusters": Graph("Clusters", "Groups of about ten, linked inside with chance P.", _clusters, 0.3),
    "scale-free": Graph(
        "Scale-free", "A tree in which well-linked variables attract more links.", _scale_free
    ),
}
