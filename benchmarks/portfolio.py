"""Backtest minimum-variance portfolios built on each estimate of the covariance.

    python -m benchmarks.portfolio

Every quarter, each estimator is fitted to the simple daily returns of the app's default stocks over the past
year or two. The weights are those of the least variance, with short sales allowed, and are held each day of
the next quarter. There are no trading costs.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.covariance import LedoitWolf

from adefgm.datasets import default_tickers, load_stocks
from adefgm.datasets.bundled import PANELS
from adefgm.sklearn import GraphicalModel
from benchmarks.report import markdown

YEAR, QUARTER = 252, 63
WINDOWS = (YEAR, 2 * YEAR)
COVARIANCES: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
    "`GraphicalModel()`": lambda past: GraphicalModel().fit(past).covariance_,
    "Ledoit-Wolf": lambda past: LedoitWolf().fit(past).covariance_,
    "Sample covariance": lambda past: past.cov().to_numpy(),
}


def backtest(returns: pd.DataFrame, window: int, estimate: Callable[[pd.DataFrame], np.ndarray]) -> dict:
    earned, predicted, equal_weight, gross = [], [], [], []
    for today in range(window, len(returns), QUARTER):
        past = returns.iloc[today - window : today]
        covariance = estimate(past)
        weights = np.linalg.solve(covariance, np.ones(len(covariance)))
        weights /= weights.sum()
        earned.extend(returns.iloc[today : today + QUARTER] @ weights)
        predicted.append(weights @ covariance @ weights)
        equal_weight.append(covariance.mean() ** 0.5 / past.mean(axis=1).std())
        gross.append(np.abs(weights).sum())
    return {
        "Realised volatility": f"{np.std(earned, ddof=1) * YEAR**0.5:.2%}",
        "Predicted": f"{(np.mean(predicted) * YEAR) ** 0.5:.1%}",
        "Gross exposure": f"{np.mean(gross):.1f}",
        "Equal weights, over the sample's": (
            f"{np.median(equal_weight):.2f} ({min(equal_weight):.2f} to {max(equal_weight):.2f})"
        ),
    }


def main() -> None:
    rows = []
    for panel in PANELS:
        returns = np.expm1(load_stocks(default_tickers(panel), panel=panel).table)
        for window in WINDOWS:
            design = {"Panel": f"{panel}, {returns.shape[1]} stocks", "Days fitted": window}
            for name, estimate in COVARIANCES.items():
                rows.append(design | {"Covariance": name} | backtest(returns, window, estimate))
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
