"""Score the shock's predictions on days that the model never saw.

    python -m benchmarks.shock

The default network of the app's 96 stocks is fitted to 2008-2010. Every eighth stock is then held at each
of its largest moves of 2011-2012, and the predictions for the other 95 meet what they really did that day.
"""

import numpy as np
import pandas as pd

import adefgm
from adefgm.datasets import default_tickers, load_stocks
from adefgm.explore.shock import RANGE, shock

LAST_TRAINING_DAY = "2010-12-31"
EVERY = 8
N_MOVES = 8


def predictions(
    past: pd.DataFrame, network: adefgm.Network, name: str, move: float
) -> dict[str, pd.DataFrame]:
    """Each method's predicted distribution, as rows of possible returns."""
    result = shock(past, network, {name: move})
    slopes = past.cov()[name] / past[name].var()
    return {
        "Shock (the fitted model)": result.draws,
        "Regression on the held stock, with its residuals": past + np.outer(move - past[name], slopes),
        "The most similar days": result.similar,
        "No effect (all days)": past,
    }


def scores(rows: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """Means over the stocks. CRPS is E|X - y| - E|X - X'| / 2, with X and X' distinct rows."""
    n = len(rows)
    half_gap = (2 * np.arange(n) - n + 1) @ np.sort(rows, axis=0) / (n * (n - 1))
    low, high = np.quantile(rows, RANGE, axis=0)
    return {
        "squared error": np.mean((rows.mean(axis=0) - real) ** 2),
        "CRPS": np.mean(np.abs(rows - real).mean(axis=0) - half_gap),
        "covered": np.mean((low <= real) & (real <= high)),
    }


def main() -> None:
    table = load_stocks(default_tickers()).table
    past, later = table[table.index <= LAST_TRAINING_DAY], table[table.index > LAST_TRAINING_DAY]
    network = adefgm.fit(past)
    records = []
    for name in table.columns[::EVERY]:
        allowed = later[name][later[name].between(past[name].min(), past[name].max())]
        for day in allowed.abs().nlargest(N_MOVES).index:
            real = 100 * later.loc[day].drop(name).to_numpy()
            for method, rows in predictions(past, network, name, allowed[day]).items():
                records.append(
                    {"method": method, "day": day} | scores(100 * rows.drop(columns=name).to_numpy(), real)
                )
    results = pd.DataFrame(records)
    methods = results.groupby("method", sort=False)
    # Large moves crowd into the same days, so the day is the unit of the standard error.
    daily = results.pivot_table("CRPS", "day", "method", "sum")
    counts = results.groupby("day").size() / methods.ngroups
    gaps = daily.sub(daily[results["method"][0]], axis=0)
    mean_gaps = gaps.sum() / counts.sum()
    summary = pd.DataFrame(
        {
            "RMSE (% points)": methods["squared error"].mean() ** 0.5,
            "inside 10%-90%": methods["covered"].mean(),
            "CRPS (% points)": methods["CRPS"].mean(),
            "minus the shock's": mean_gaps,
            "standard error": ((gaps - np.outer(counts, mean_gaps)) ** 2).sum() ** 0.5 / counts.sum(),
        },
        index=results["method"].unique(),
    )
    print(f"{counts.sum():.0f} shocks on {len(counts)} days; fitted to {len(past)} earlier days.")
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
