"""A table drawn from a known graph."""

from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.datasets.dataset import Dataset
from adefgm.errors import DataError
from adefgm.settings import COUNT_RANGES
from adefgm.simulate.backgrounds import BACKGROUNDS
from adefgm.simulate.graphs import GRAPHS, cluster_numbers
from adefgm.simulate.laws import DEPENDENCES, Law
from adefgm.simulate.mixing import Mixing

COUNTS = {"p": (2, 2_000), "n": (10, 1_000_000), "seed": COUNT_RANGES["seed"]}
MAX_CELLS = 20_000_000
MAX_STRENGTH = 5


@dataclass(frozen=True, eq=False)
class Simulation:
    dataset: Dataset = field(repr=False)
    law: Law = field(repr=False)
    mixing: Mixing
    own: Floats = field(repr=False)
    """The n x p rows that the law gave, before any background was laid over them."""

    @property
    def table(self) -> pd.DataFrame:
        return self.dataset.table

    @property
    def adjacency(self) -> Bools:
        """The conditional-independence graph of the distribution drawn from, under any background."""
        return self.law.adjacency

    @property
    def mixed(self) -> bool:
        return self.mixing.mixed

    def edges(self) -> pd.DataFrame:
        """The true graph as a table of source and target."""
        return pd.DataFrame(self.dataset.true_edges, columns=["source", "target"])

    def pair_function(self, s: int, t: int, x: Floats, y: Floats) -> Floats:
        """The true f_st at values x of column number s and y of column number t; zero off the graph."""
        x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        if not self.adjacency[s, t]:
            return np.zeros(x.shape)
        return self.law.edge_function(s, t, x, y) if s < t else self.law.edge_function(t, s, y, x)


def simulate(
    graph: str = "erdos-renyi",
    dependence: str = "cosine",
    *,
    p: int = 50,
    n: int = 200,
    probability: float | None = None,
    strength: float = 1.0,
    seed: int = 0,
    background: str = "none",
) -> Simulation:
    """Draw n rows of p variables. The defaults are the paper's model.

    `graph` is a key of `GRAPHS` and `dependence` one of `DEPENDENCES`. `probability` is the chance of an edge
    in the graphs that take one. One seed gives the same graph for every dependence, strength and n.
    The rows are independent, unless `background` names one of `BACKGROUNDS` to lay over them.
    """
    _check_counts(p=p, n=n, seed=seed)
    _check_choice("graph", graph, list(GRAPHS))
    _check_choice("dependence", dependence, list(DEPENDENCES))
    _check_choice("background", background, ["none", *BACKGROUNDS])
    _check_edges(graph, probability, strength)
    shape, kind = GRAPHS[graph], DEPENDENCES[dependence]
    probability = shape.probability if probability is None else float(probability)
    graph_rng, row_rng, background_rng = np.random.default_rng(seed).spawn(3)
    law = kind(shape.draw(p, probability, graph_rng), float(strength))
    own, mixing = law.draw(n, row_rng)
    values, laid = own, ""
    if background != "none":
        standardised = (own - own.mean(axis=0)) / own.std(axis=0).clip(1e-12)
        values, laid = BACKGROUNDS[background].lay(standardised, background_rng), f", {background=}"

    names = [f"X{number}" for number in range(1, p + 1)]
    groups = {name: f"Cluster {number + 1}" for name, number in zip(names, cluster_numbers(p), strict=True)}
    chance = "" if probability is None else f", probability={probability}"
    options = f"p={p}, n={n}{chance}, strength={law.strength}, seed={seed}{laid}"
    dataset = Dataset(
        pd.DataFrame(values, columns=names),
        title=f"Simulated {dependence} dependence, {graph} graph",
        groups=groups if graph == "clusters" else {},
        true_edges=tuple((names[s], names[t]) for s, t in np.argwhere(np.triu(law.adjacency))),
        notes=(mixing.warning,) if mixing.warning else (),
        code="from adefgm.simulate import simulate\n\n"
        f"table = simulate({graph!r}, {dependence!r}, {options}).table",
    )
    return Simulation(dataset, law, mixing, own)


def _check_counts(**counts: int) -> None:
    for name, (low, high) in COUNTS.items():
        if not (isinstance(counts[name], Integral) and low <= counts[name] <= high):
            raise DataError(f"{name} is {counts[name]!r}. Use a whole number from {low} to {high:,}.")
    if counts["n"] * counts["p"] > MAX_CELLS:
        raise DataError(f"The table would have more than {MAX_CELLS:,} cells. Lower n or p.")


def _check_choice(name: str, given: str, choices: list[str]) -> None:
    if given not in choices:
        raise DataError(f"There is no {name} {given!r}. Choose from {', '.join(choices)}.")


def _check_edges(graph: str, probability: float | None, strength: float) -> None:
    if not (isinstance(strength, Real) and 0 < strength <= MAX_STRENGTH):
        raise DataError(f"strength is {strength!r}. Use a number above 0 and at most {MAX_STRENGTH}.")
    if probability is None:
        return
    if GRAPHS[graph].probability is None:
        raise DataError(f"probability does not apply to a {graph} graph. Leave it out.")
    if not (isinstance(probability, Real) and 0 <= probability <= 1):
        raise DataError(f"probability is {probability!r}. Use a number from 0 to 1.")
