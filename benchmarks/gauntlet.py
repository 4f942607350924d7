"""The default fit on tables drawn at random, judged by how many come out wrong.

    python -m benchmarks.gauntlet [FIRST_SEED [COUNT]]

A table has a graph, link shapes, one or two nuisances, a scale of measurement, gaps, an order, n and p.
It is wrong if the fit gives it over two false links, or loses over half of its true ones. Prints Markdown.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special

import adefgm
from adefgm.arrays import Bools, Floats
from adefgm.metrics import adjacency_of
from adefgm.parallel import parallel_map
from adefgm.selection.certainty import expected_false
from adefgm.simulate.backgrounds import BACKGROUNDS, remembered
from benchmarks import graphs
from benchmarks.report import markdown

MOST_FALSE = 2


def standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / values.std(axis=0)


SHAPES: dict[str, list[graphs.Link]] = {
    "lines": [graphs.line, lambda x, e: -graphs.line(x, e)],
    "curves": [graphs.line, lambda x, e: np.tanh(2 * x) + 0.7 * e, lambda x, e: 1.5 * np.abs(x) + 0.7 * e],
}


def forest(parents: Callable[[int, Generator], int | None]) -> Callable[..., graphs.Truth]:
    def draw(rng: Generator, n: int, p: int, links: list[graphs.Link]) -> graphs.Truth:
        values, truth = rng.normal(size=(n, p)), np.zeros((p, p), bool)
        for child in range(1, p):
            if (parent := parents(child, rng)) is not None:
                link = links[rng.integers(len(links))]
                values[:, child] = standardised(link(values[:, parent], values[:, child]))
                truth[parent, child] = truth[child, parent] = True
        return values, truth

    return draw


GRAPHS = {
    "none": forest(lambda child, rng: None),
    "pairs": forest(
        lambda child, rng: child - 1 if child % 2 and (child == 1 or rng.random() < 0.6) else None
    ),
    "chain": forest(lambda child, rng: child - 1),
    "tree": forest(lambda child, rng: int(rng.integers(child))),
    "hubs": forest(lambda child, rng: child - child % 8 if child % 8 else None),
    "sparse": lambda rng, n, p, links: graphs.gaussian(rng, p, n),
}
EXACT_UNDER_ROUNDING = ("none", "pairs")
"""Rounding a variable lets dependence pass it, so any other graph would gain true links."""


def _per_row(rng: Generator, x: Floats) -> Floats:
    return rng.normal(size=(len(x), 1))


def _loadings(rng: Generator, x: Floats, low: float = 0.5, high: float = 1.2) -> Floats:
    return rng.uniform(low, high, x.shape[1])


def _signs(rng: Generator, x: Floats) -> Floats:
    return rng.choice([-1, 1], x.shape[1])


def _spells(rng: Generator, x: Floats) -> Floats:
    return (rng.random((len(x), 1)) < 12 / len(x)).cumsum(axis=0) % 2


def _clock(x: Floats) -> Floats:
    return np.arange(len(x))[:, None]


Nuisance = Callable[[Floats, Generator], Floats]
HIDDEN: dict[str, Nuisance] = {
    "trait": BACKGROUNDS["factor"].lay,
    "weak trait": lambda x, rng: x + _per_row(rng, x) * _loadings(rng, x, 0.3, 0.5),
    "reversed items": lambda x, rng: (x + _per_row(rng, x) * _loadings(rng, x)) * _signs(rng, x),
    "skewed trait": lambda x, rng: x + rng.exponential(size=(len(x), 1)) * _loadings(rng, x),
    "three traits": BACKGROUNDS["three-factors"].lay,
    "two groups": lambda x, rng: x + (_per_row(rng, x) > 0.3) * rng.normal(0, 2, x.shape[1]),
    "response style": lambda x, rng: x * np.exp(0.4 * _per_row(rng, x)),
    "shared tails": BACKGROUNDS["shared-scale"].lay,
    "wild rows": lambda x, rng: x * np.where(rng.random((len(x), 1)) < 0.015, 8, 1),
    "gross errors": BACKGROUNDS["gross-rows"].lay,
}
TIMED: dict[str, Nuisance] = {
    "memory": BACKGROUNDS["memory"].lay,
    "mild memory": lambda x, rng: remembered(x, _loadings(rng, x, 0.1, 0.5)),
    "market": BACKGROUNDS["market"].lay,
    "regimes": lambda x, rng: x + _spells(rng, x) * rng.normal(0, 1.5, x.shape[1]),
    "storms": lambda x, rng: x * (1 + 2 * _spells(rng, x)),
    "trends": lambda x, rng: x + 3 * rng.normal(size=x.shape[1]) * _clock(x) / len(x),
    "seasons": lambda x, rng: x + np.sin(_clock(x) / rng.uniform(2, 20) + _loadings(rng, x, 0, 6)),
}
NUISANCES = HIDDEN | TIMED | {"none": lambda x, rng: x}


def _counts(x: Floats, rng: Generator) -> Floats:
    return rng.poisson(np.exp(x.clip(-6, 6) + _loadings(rng, x, 0, 3))).astype(float)


def _abundances(x: Floats, rng: Generator) -> Floats:
    return special.softmax(x + rng.normal(size=x.shape[1]), axis=1)


def _sequenced(x: Floats, rng: Generator) -> Floats:
    depths = (40 * x.shape[1] * np.exp(0.8 * rng.normal(size=len(x)))).astype(int)
    return rng.multinomial(depths, _abundances(x, rng)).astype(float)


def _mixed(x: Floats, rng: Generator) -> Floats:
    names = rng.choice(["numbers", "numbers", "skewed", "ratings", "yes or no", "counts"], x.shape[1])
    return np.hstack([SCALES[name](x[:, [s]], rng) for s, name in enumerate(names)])


ONE_TO_ONE: dict[str, Nuisance] = {
    "numbers": lambda x, rng: x * np.exp(2 * rng.normal(size=x.shape[1])) + 10 * rng.normal(size=x.shape[1]),
    "skewed": lambda x, rng: np.exp(0.7 * x),
    "percentiles": lambda x, rng: 100 * special.ndtr(x / 1.2),
}
SCALES = ONE_TO_ONE | {
    "ratings": lambda x, rng: np.digitize(x + _loadings(rng, x, -0.5, 0.5), [-1.3, -0.45, 0.45, 1.3]) + 1.0,
    "yes or no": lambda x, rng: (x > _loadings(rng, x, -0.7, 0.7)).astype(float),
    "labels": lambda x, rng: np.digitize(x, [-0.5, 0.5]).astype(float),
    "counts": _counts,
    "often zero": lambda x, rng: np.expm1(0.7 * (x + _loadings(rng, x, -0.3, 1)).clip(0)),
    "mixed": _mixed,
    "sequenced": _sequenced,
    "shares": _abundances,
}


def _missing_by_another(x: Floats, rng: Generator) -> Bools:
    gaps = np.zeros(x.shape, bool)
    gaps[:, 1] = x[:, 0] > np.quantile(x[:, 0], 0.6)
    return gaps


GAPS: dict[str, Callable[[Floats, Generator], Bools]] = {
    "none": lambda x, rng: np.zeros(x.shape, bool),
    "scattered": lambda x, rng: rng.random(x.shape) < 0.08,
    "late starts": lambda x, rng: _clock(x) < len(x) * _loadings(rng, x, -2, 0.5),
    "by another column": _missing_by_another,
}
ORDERS: dict[str, Callable[[pd.DataFrame, Floats], pd.DataFrame]] = {
    "as drawn": lambda table, x: table,
    "by a column": lambda table, x: table.iloc[np.argsort(x[:, 0])],
    "by the total": lambda table, x: table.iloc[np.argsort(x.sum(axis=1))],
    "pasted twice": lambda table, x: pd.concat([table, table[: len(table) // 2]]),
}


@dataclass(frozen=True)
class Design:
    seed: int
    n: int
    p: int
    graph: str = "pairs"
    shapes: str = "lines"
    nuisances: tuple[str, ...] = ()
    scale: str = "numbers"
    gaps: str = "none"
    order: str = "as drawn"
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def drawn(cls, seed: int) -> "Design":
        rng = np.random.default_rng([seed, 1])

        def one(*names: str) -> str:
            return names[rng.integers(len(names))]

        scale = one(*SCALES, *["numbers"] * 5)
        graph = one(*GRAPHS, "pairs") if scale in ONE_TO_ONE else one("none", "pairs", "pairs", "pairs")
        nuisances = tuple(dict.fromkeys(one(*NUISANCES) for _ in range(rng.integers(1, 3))))
        timed = any(name in TIMED for name in nuisances)
        n, p = (round(np.exp(rng.uniform(*np.log(span)))) for span in ((300, 4000), (8, 50)))
        # A hidden cause must leave more columns than it takes to pin it down.
        p = max(p, 8 * (len(nuisances) + 2 * ("three traits" in nuisances)))
        shapes = one("lines", "lines", "curves") if scale in ONE_TO_ONE else "lines"
        gaps = "none" if scale == "shares" else one(*GAPS, "none", "none")
        order = "as drawn" if timed else one(*ORDERS, "as drawn")
        return cls(seed, n, p, graph, shapes, nuisances, scale, gaps, order)

    def table(self) -> tuple[pd.DataFrame, Bools]:
        rng = np.random.default_rng(self.seed)
        x, truth = GRAPHS[self.graph](rng, self.n, self.p, SHAPES[self.shapes])
        for name in self.nuisances:
            x = NUISANCES[name](standardised(x), rng)
        x = standardised(x)
        table = pd.DataFrame(SCALES[self.scale](x, rng)).add_prefix("x").mask(GAPS[self.gaps](x, rng))
        if self.scale == "labels":
            table = table.apply(lambda column: column.map(dict(enumerate(rng.permutation(list("abc"))))))
        if any(name in TIMED for name in self.nuisances):
            table.index = pd.date_range("2000", periods=self.n)
        return ORDERS[self.order](table, x), truth


def judge(design: Design) -> dict[str, Any]:
    table, truth = design.table()
    network = adefgm.fit(table, **design.options)
    found = adjacency_of(list(table), [(network.names[s], network.names[t]) for s, t in network.pairs])
    false, lost, true = (int(links.sum()) // 2 for links in (found & ~truth, truth & ~found, truth))
    assert network.background is not None
    described = {name: value for name, value in vars(design).items() if name != "options"}
    return described | {
        "nuisances": ", ".join(design.nuisances),
        "found": ", ".join(network.background.parts),
        "true": true,
        "lost": lost,
        "false": false,
        "expected": round(expected_false(network), 2),
        "wrong": false > MOST_FALSE or 2 * lost > true,
    }


def main(first_seed: int = 100_000, count: int = 500) -> None:
    with joblib.parallel_config(n_jobs=-1):
        results = pd.DataFrame(
            parallel_map(judge, list(map(Design.drawn, range(first_seed, first_seed + count))))
        )
    false, expected = results["false"].sum(), results["expected"].sum()
    print(f"Wrong: {results['wrong'].sum()} of {count} tables ({results['wrong'].mean():.1%}).")
    print(f"False links: {false:,}, where {expected:,.0f} were expected ({false / expected:.2f} times).")
    print(f"True links found: {1 - results['lost'].sum() / results['true'].sum():.1%}.\n")
    worst = results[results["wrong"]].sort_values(["false", "lost"], ascending=False).head(30)
    print(markdown(worst.drop(columns="wrong")))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
