"""Figure 2: how many of the strongest links between stocks join two of one sector."""

import numpy as np
import pandas as pd

from adefgm.api import fit, fit_path
from adefgm.bases import Fourier
from adefgm.datasets import default_tickers, load_stocks
from adefgm.metrics import category_curves
from adefgm.reproduce.experiment import Experiment, Row
from adefgm.reproduce.protocol import PAPER_ESTIMATORS, paper_settings, tune
from adefgm.results import Result
from adefgm.selection.problem import prepare

METHODS = (*PAPER_ESTIMATORS, "default", "correlation")
ROUND_COUNTS = np.outer([10, 100, 1_000, 10_000], [1, 1.5, 2, 3, 4, 5, 7]).ravel().astype(int)


def cells(quick: bool) -> list[Row]:
    return [{"method": method, "all_stocks": not quick} for method in METHODS]


def measure(method: str, all_stocks: bool, seed: int) -> list[Row]:
    stocks = load_stocks(None if all_stocks else default_tickers()[::2])
    network = _network(method, stocks.table, seed)
    curves = category_curves(network, stocks.groups)
    n_pairs, fewest = len(curves.precision), 1_000 if all_stocks else 20
    return [
        {
            "k": int(k),
            "precision": float(curves.precision[k - 1]),
            "recall": float(curves.recall[k - 1]),
            "f_score": float(curves.f_score[k - 1]),
            "edges": network.n_edges,
            "lam": network.lam,
            "converged": network.converged,
        }
        for k in [*ROUND_COUNTS[(fewest <= ROUND_COUNTS) & (n_pairs > ROUND_COUNTS)], n_pairs]
    ]


def _network(method: str, table: pd.DataFrame, seed: int) -> Result:
    if method == "default":
        return fit(table, background="none", seed=seed)
    if method == "correlation":  # its ranking is the same at every penalty
        return fit_path(table, estimator=method, n_lambdas=1)[0]
    # Alternate days, so that both halves see the crisis and the calm.
    settings = paper_settings(method, Fourier(size=8), seed)
    lam = tune(table[::2], table[1::2].to_numpy(), settings).chosen.lam
    assert lam is not None
    problem = prepare(table, settings, choosing=False)
    *_, network = problem.estimator.walk_to_end(np.append(problem.lambdas[problem.lambdas > lam], lam))
    return problem.finished(network, lam)


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    fewest = results["k"].min()
    shown = results[results["k"].isin(fewest * np.array([1, 2, 5, 10]))]
    table = shown.pivot(index="method", columns="k", values="precision")
    table.columns = [f"precision at {k:,}" for k in table.columns]
    methods = results.groupby("method", sort=False)
    table = table.assign(**{"highest F": methods["f_score"].max(), "edges": methods["edges"].first()})
    return table.loc[results["method"].unique()].reset_index()


def findings(results: pd.DataFrame) -> list[str]:
    fewest = results["k"].min()
    sentences = []
    for k in (fewest, 10 * fewest):
        share = results[results["k"] == k].set_index("method")["precision"]
        sentences.append(
            f"Of the {k:,} strongest links, {share['joint']:.0%} stay within a sector for joint, against "
            f"{share['glasso']:.0%} for glasso and {share['skeptic']:.0%} for skeptic. The default has "
            f"{share['default']:.0%}, and plain correlation {share['correlation']:.0%}."
        )
    return [*sentences, f"Links picked at random would score {results['precision'].iloc[-1]:.0%}."]


FIGURE_2 = Experiment("Figure 2: sector links among stocks", cells, measure, summarise, findings)
