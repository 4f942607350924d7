"""A table drawn from a known graph."""

from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Floats
from adefgm.constants import ARROW_LAGS
from adefgm.datasets.dataset import Dataset
from adefgm.errors import DataError
from adefgm.settings import COUNT_RANGES
from adefgm.simulate.arrows import WARM_UP, Arrows
from adefgm.simulate.backgrounds import BACKGROUNDS
from adefgm.simulate.graphs import GRAPHS, cluster_numbers
from adefgm.simulate.laws import DEPENDENCES, Law
from adefgm.simulate.mixing import Mixing

COUNTS = {"p": (2, 2_000), "n": (10, 1_000_000), "seed": COUNT_RANGES["seed"], "lags": (1, ARROW_LAGS)}
MAX_CELLS = 20_000_000
MAX_STRENGTH = 5


@dataclass(frozen=True, eq=False)
class Simulation:
    dataset: Dataset = field(repr=False)
    law: Law = field(repr=False)
    mixing: Mixing
    own: Floats = field(repr=False)
    """The n x p rows that the law gave, before any background was laid over them."""
    dynamics: Arrows | None = field(default=None, repr=False)
    between: Bools | None = field(default=None, repr=False)
    """In a panel, the graph of the subjects' levels."""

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

    def arrows(self) -> pd.DataFrame:
        """The true arrows between columns as a table of source, target, lag and shape."""
        names, true = self.table.filter(like="X").columns, self.dynamics
        rows = (
            zip(names[true.sources], names[true.targets], true.lags, true.shapes, strict=True) if true else []
        )
        return pd.DataFrame(list(rows), columns=["source", "target", "lag", "shape"])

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
    arrows: int | None = None,
    lags: int = 1,
    curved: bool = False,
    subjects: int | None = None,
) -> Simulation:
    """Draw n rows of p variables. The defaults are the paper's model.

    `graph` is a key of `GRAPHS` and `dependence` one of `DEPENDENCES`. `probability` is the chance of an edge
    in the graphs that take one. One seed gives the same graph for every dependence, strength and n.
    The rows are independent, unless `background` names one of `BACKGROUNDS` to lay over them.

    With `arrows`, the rows are days, each column follows its own past, and so many pairs have an arrow of up
    to `lags` rows, `curved` or straight. The graph is then that of the surprises. With `subjects`, the n rows
    are the waves of so many people, who have the columns `id` and `wave`, and levels with their own graph.
    """
    _check_counts(p=p, n=n, seed=seed, lags=lags)
    _check_time(p, n, arrows, subjects)
    _check_choice("graph", graph, list(GRAPHS))
    _check_choice("dependence", dependence, list(DEPENDENCES))
    _check_choice("background", background, ["none", *BACKGROUNDS])
    _check_edges(graph, probability, strength)
    shape, kind = GRAPHS[graph], DEPENDENCES[dependence]
    probability = shape.probability if probability is None else float(probability)
    graph_rng, row_rng, background_rng, time_rng = np.random.default_rng(seed).spawn(4)
    law = kind(shape.draw(p, probability, graph_rng), float(strength))
    dynamics = None if arrows is None else Arrows.draw(p, arrows, lags, curved, time_rng)
    n_series, waves = subjects or 1, n // (subjects or 1)
    own, mixing = law.draw(n_series * (waves + WARM_UP * bool(dynamics)), row_rng)
    values, laid, between = own, "", None
    if background != "none" or dynamics or subjects:
        values = (own - own.mean(axis=0)) / own.std(axis=0).clip(1e-12)
    if dynamics:
        values = dynamics.run(values.reshape(n_series, -1, p)).reshape(-1, p)
        own, laid = (
            own.reshape(n_series, -1, p)[:, WARM_UP:].reshape(-1, p),
            f", {arrows=}, {lags=}, {curved=}",
        )
    if background != "none":
        values, laid = BACKGROUNDS[background].lay(values, background_rng), f"{laid}, {background=}"
    if subjects:
        people = DEPENDENCES["gaussian"](shape.draw(p, probability, time_rng), float(strength))
        levels, between = people.draw(subjects, time_rng)[0], people.adjacency
        values, laid = values + np.repeat(levels / levels.std(axis=0), waves, axis=0), f"{laid}, {subjects=}"

    names = [f"X{number}" for number in range(1, p + 1)]
    table = pd.DataFrame(values, columns=names)
    if subjects:
        person, wave = np.divmod(np.arange(len(table), dtype=float), waves)
        table = table.assign(id=person + 1, wave=wave + 1)
    elif dynamics:
        table.index = pd.date_range("2000-01-01", periods=n, unit="s", name="date")
    groups = {name: f"Cluster {number + 1}" for name, number in zip(names, cluster_numbers(p), strict=True)}
    chance = "" if probability is None else f", probability={probability}"
    options = f"p={p}, n={n}{chance}, strength={law.strength}, seed={seed}{laid}"
    dataset = Dataset(
        table,
        title=f"Simulated {dependence} dependence, {graph} graph",
        groups=groups if graph == "clusters" else {},
        true_edges=tuple((names[s], names[t]) for s, t in np.argwhere(np.triu(law.adjacency))),
        notes=(mixing.warning,) if mixing.warning else (),
        code="from adefgm.simulate import simulate\n\n"
        f"table = simulate({graph!r}, {dependence!r}, {options}).table",
    )
    return Simulation(dataset, law, mixing, own, dynamics, between)


def _check_counts(**counts: int) -> None:
    for name, (low, high) in COUNTS.items():
        if not (isinstance(counts[name], Integral) and low <= counts[name] <= high):
            raise DataError(f"{name} is {counts[name]!r}. Use a whole number from {low} to {high:,}.")
    if counts["n"] * counts["p"] > MAX_CELLS:
        raise DataError(f"The table would have more than {MAX_CELLS:,} cells. Lower n or p.")


def _check_time(p: int, n: int, arrows: int | None, subjects: int | None) -> None:
    for name, count, low, high in (
        ("arrows", arrows, 0, p * (p - 1) // 2),
        ("subjects", subjects, 2, n // 2),
    ):
        if not (count is None or (isinstance(count, Integral) and low <= count <= high)):
            raise DataError(f"{name} is {count!r}. Use a whole number from {low} to {high:,}.")
    if arrows is not None and (n + WARM_UP * (subjects or 1)) * p > MAX_CELLS:
        raise DataError(f"The series would need more than {MAX_CELLS:,} cells. Lower n, p or subjects.")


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
