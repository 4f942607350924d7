"""Mean F-score of each tool's own choice of graph, with no options set.

    python -m benchmarks.accuracy [FIRST_SEED]

Needs the bench extra. Prints Markdown.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pyhuge
from scipy.stats import zscore
from sklearn.covariance import GraphicalLassoCV

import adefgm
from adefgm.arrays import Bools, Floats
from adefgm.metrics import score_graph
from adefgm.parallel import parallel_map
from adefgm.ranks import mid_ranks, normal_scores
from adefgm.simulate import simulate
from benchmarks.report import markdown

P, N, N_SEEDS = 50, 300, 10
Truth = tuple[Floats, Bools]
Link = Callable[[Floats, Floats], Floats]


def gaussian(rng: np.random.Generator) -> Truth:
    """Mean degree 2.5 and partial correlations of ±0.25, a little less where that would not be valid."""
    upper = np.triu(rng.random((P, P)) < 2.5 / (P - 1), 1) * rng.choice([-0.25, 0.25], (P, P))
    precision = np.eye(P) - upper - upper.T
    precision += np.eye(P) * max(0, 0.1 - np.linalg.eigvalsh(precision)[0])
    return rng.multivariate_normal(np.zeros(P), np.linalg.inv(precision), N), (upper + upper.T) != 0


def exponentiated(rng: np.random.Generator) -> Truth:
    values, truth = gaussian(rng)
    return np.exp(values), truth


def simulated(rng: np.random.Generator, **options: object) -> Truth:
    simulation = simulate(p=P, n=N, seed=int(rng.integers(2**31)), **options)
    return simulation.table.to_numpy(), simulation.adjacency


def tree(rng: np.random.Generator, links: list[Link], p: int = P, n: int = N, chain: bool = False) -> Truth:
    """Each column hangs on an earlier one, whose ranks are first spread evenly with variance one."""
    values, truth = rng.normal(size=(n, p)), np.zeros((p, p), bool)
    for child in range(1, p):
        parent = child - 1 if chain else rng.integers(child)
        rescaled = (mid_ranks(values[:, [parent]])[:, 0] - 0.5) * 12**0.5
        values[:, child] = links[rng.integers(len(links))](rescaled, values[:, child])
        truth[parent, child] = truth[child, parent] = True
    return values, truth


def square(parent: Floats, noise: Floats) -> Floats:
    return parent**2 + 0.5 * noise


def spread(parent: Floats, noise: Floats) -> Floats:
    return np.exp(0.6 * parent) * noise


def line(parent: Floats, noise: Floats) -> Floats:
    return 0.6 * parent + 0.8 * noise


def independent(rng: np.random.Generator, freedom: float) -> Truth:
    return rng.standard_t(freedom, (N, P)), np.zeros((P, P), bool)


def rounded(rng: np.random.Generator) -> Truth:
    values, truth = gaussian(rng)
    return np.digitize(values, [-1.5, -0.5, 0.5, 1.5]).astype(float), truth


FAMILIES: dict[str, Callable[[np.random.Generator], Truth]] = {
    "Sparse Gaussian": gaussian,
    "The same, exponentiated": exponentiated,
    "The paper's cosine model, P = 0.05": partial(simulated, probability=0.05),
    "Tree, child = parent² + noise": partial(tree, links=[square]),
    "Tree, parent sets the spread": partial(tree, links=[spread]),
    "Tree, those two and lines mixed": partial(tree, links=[square, spread, line]),
    "Sparse Gaussian on a five-point scale": rounded,
    "Ising on a scale-free graph": partial(simulated, graph="scale-free", dependence="ising"),
    "Gaussian on hubs": partial(simulated, graph="hub", dependence="gaussian"),
    "Independent, light tails (edges)": partial(independent, freedom=1000),
    "Independent, heavy tails (edges)": partial(independent, freedom=2),
}


def with_gaps(values: Floats) -> Bools:
    gaps = np.random.default_rng(0).random(values.shape) < 0.1
    return adefgm.fit(np.where(gaps, np.nan, values)).adjacency


def huge(values: Floats, method: str) -> Bools:
    chosen = pyhuge.huge_select(pyhuge.huge(values, method=method, verbose=False), verbose=False)
    return chosen.refit.toarray() != 0


def scikit_learn(values: Floats) -> Bools:
    with warnings.catch_warnings(action="ignore"):
        return GraphicalLassoCV().fit(zscore(values)).precision_ != 0


TOOLS: dict[str, Callable[[Floats], Bools]] = {
    "adefgm": lambda values: adefgm.fit(values).adjacency,
    "adefgm, 10% missing": with_gaps,
    "adefgm glasso": lambda values: adefgm.fit(values, estimator="glasso").adjacency,
    "pyhuge mb": partial(huge, method="mb"),
    "pyhuge glasso": partial(huge, method="glasso"),
    "pyhuge mb, normal scores": lambda values: huge(normal_scores(values), "mb"),
    "scikit-learn": scikit_learn,
}


def score(task: tuple[str, int]) -> dict[str, float]:
    """F for each tool, or its number of edges when there are none to find. NaN where a tool raises."""
    values, truth = FAMILIES[task[0]](np.random.default_rng(task[1]))
    row = {}
    for name, tool in TOOLS.items():
        try:
            scores = score_graph(tool(values), truth)
            row[name] = scores.f_score if truth.any() else scores.false
        except FloatingPointError:
            row[name] = np.nan
    return row


def main(first_seed: int = 0) -> None:
    seeds = range(first_seed, first_seed + N_SEEDS)
    tasks = list(product(FAMILIES, seeds))
    with joblib.parallel_config(n_jobs=-1):
        rows = pd.DataFrame(
            parallel_map(score, tasks), index=pd.Index([task[0] for task in tasks], name="Data")
        )
    print(markdown(rows.groupby("Data", sort=False).mean().map("{:.3f}".format).reset_index()))
    print(f"\nRuns in which a tool raised: {rows.isna().sum().loc[lambda count: count > 0].to_dict()}")
    chains = [tree(np.random.default_rng(seed), [line], p=10, n=20_000, chain=True) for seed in seeds]
    exact = sum((adefgm.fit(values).adjacency == truth).all() for values, truth in chains)
    print(f"A 10-node chain at n = 20,000 is exact in {exact} of {N_SEEDS} runs.")
    # Ten Gaussian tables leave a standard error as large as the gaps between the best tools.
    tables = (gaussian(np.random.default_rng(seeds.stop + 1000 + k)) for k in range(200))
    more = pd.Series([score_graph(adefgm.fit(values).adjacency, truth).f_score for values, truth in tables])
    print(f"On 200 further sparse Gaussian tables, mean F is {more.mean():.3f} ± {more.sem():.3f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
