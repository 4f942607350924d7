"""Score the shock on days that the fit never saw, on both bundled panels.

    python -m benchmarks.shock

Each network is fitted to the early years of its panel. For a later day, every method knows the rows up to the
day before, is told one value of the day itself, and predicts the rest.
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import adefgm
from adefgm.datasets import default_tickers, load_stocks
from adefgm.explore.shock import RANGE, shock, similar_rows

LAST_FITTED_DAYS = {"2008-2012": "2010-12-31", "2016-2021": "2018-12-31"}
N_MOVES = 8
N_WORST = 12
N_PORTFOLIOS, N_HOLDINGS = 50, 20
SHOCK = "The shock"


def filtered_t(past: pd.DataFrame, n_fitted: int, name: str, move: float) -> pd.DataFrame:
    """A multivariate t with 5 degrees of freedom, for returns divided by their RiskMetrics volatility."""
    rng, freedom = np.random.default_rng(0), 5
    volatility = pd.concat([(past[:n_fitted] ** 2).mean().to_frame().T, past**2]).ewm(
        alpha=0.06, adjust=False
    )
    volatility = volatility.mean().to_numpy() ** 0.5
    shape = np.cov((past.to_numpy() / volatility[:-1])[:n_fitted].T) * (freedom - 2) / freedom
    s = past.columns.get_loc(name)
    held, slopes = move / volatility[-1, s], shape[s] / shape[s, s]
    normal = rng.standard_normal((2000, len(shape))) @ np.linalg.cholesky(shape).T
    scale = np.sqrt((freedom + held**2 / shape[s, s]) / rng.chisquare(freedom + 1, (2000, 1)))
    rows = held * slopes + scale * (normal - np.outer(normal[:, s], slopes))
    return pd.DataFrame(rows * volatility[-1], columns=past.columns)


def predictions(
    past: pd.DataFrame, network: adefgm.Network, name: str, move: float
) -> dict[str, pd.DataFrame]:
    """Each method's predicted distribution for the day after `past`, as rows of possible returns."""
    result, fitted = shock(past, network, {name: move}, as_of=past.index[-1]), past[: network.n_rows]
    return {
        SHOCK: result.draws,
        "The shock without its links": result.unlinked,
        "Volatility-filtered multivariate t": filtered_t(past, network.n_rows, name, move),
        "Regression, with its residuals": fitted
        + np.outer(move - fitted[name], fitted.cov()[name] / fitted[name].var()),
        "The 20 most similar days": similar_rows(fitted, {name: move}),
    }


def scores(rows: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """Means over the stocks. CRPS is E|X - y| - E|X - X'| / 2, with X and X' distinct rows."""
    n = len(rows)
    half_gap = (2 * np.arange(n) - n + 1) @ np.sort(rows, axis=0) / (n * (n - 1))
    low, high = np.quantile(rows, RANGE, axis=0)
    return {
        "CRPS": np.mean(np.abs(rows - real).mean(axis=0) - half_gap),
        "covered": np.mean((low <= real) & (real <= high)),
    }


def single_stocks(table: pd.DataFrame, network: adefgm.Network, held: pd.Index, beyond: bool) -> pd.DataFrame:
    """Hold each of these stocks at each of its largest later moves, and score the rest.

    Without `beyond`, only moves within the range of the fitted rows count.
    """
    later, records = table[network.n_rows :], []
    for name in held:
        fitted = table[name][: network.n_rows]
        for day in (
            later[name][later[name].between(fitted.min(), fitted.max()) | beyond]
            .abs()
            .nlargest(N_MOVES)
            .index
        ):
            real = 100 * later.loc[day].drop(name).to_numpy()
            for method, rows in predictions(
                table[table.index < day], network, name, later[name][day]
            ).items():
                found = scores(100 * rows.drop(columns=name).to_numpy(), real)
                records.append({"method": method, "day": day} | found)
    results = pd.DataFrame(records)
    summary = results.groupby("method", sort=False)[["CRPS", "covered"]].mean()
    summary["minus the shock's"] = summary["CRPS"] - summary["CRPS"][SHOCK]
    # Large moves crowd into the same days, so the day is the unit of the standard error.
    daily, counts = (
        results.pivot_table("CRPS", "day", "method", "sum"),
        results.groupby("day").size() / len(summary),
    )
    gaps = daily.sub(daily[SHOCK], axis=0)[summary.index] - np.outer(counts, summary["minus the shock's"])
    summary["standard error"] = (gaps**2).sum() ** 0.5 / counts.sum()
    return summary


def portfolios(table: pd.DataFrame, network: adefgm.Network) -> Iterator[str]:
    """Hold the market at its real move on every later day, and follow random portfolios."""
    rng, p = np.random.default_rng(0), table.shape[1]
    weights = np.zeros((p, N_PORTFOLIOS))
    for column in weights.T:
        column[rng.choice(p, N_HOLDINGS, replace=False)] = rng.dirichlet(np.full(N_HOLDINGS, 4))
    market, baskets = table.mean(axis=1), {"market": dict.fromkeys(table, 1 / p)}
    real, n = np.expm1(table) @ weights, network.n_rows
    beta, intercept = np.polyfit(market[:n], real[:n], 1)
    expected, inside, breached, breached_unheld = [], [], [], []
    for before, day in zip(table.index[n - 1 :], table.index[n:], strict=False):
        result = shock(table, network, {"market": market[day]}, as_of=before, baskets=baskets)
        moves, unheld = (np.expm1(rows[table.columns]) @ weights for rows in (result.draws, result.usual))
        worst, low, high = np.quantile(moves, [0.05, *RANGE], axis=0)
        expected.append(moves.mean())
        inside.append(real.loc[day].between(low, high))
        breached.append(real.loc[day] < worst)
        breached_unheld.append(real.loc[day] < unheld.quantile(0.05))
    days = market[n:].nsmallest(N_WORST).index
    lost, said = real.loc[days].mean(), pd.DataFrame(expected, table.index[n:]).loc[days].mean()
    errors, by_beta = (said / lost - 1).abs(), ((intercept + beta * market[days].mean()) / lost - 1).abs()
    yield f"The {N_WORST} worst market days: lost {-lost.mean():.2%}, predicted {-said.mean():.2%}."
    for method, each in (("the shock", errors), ("a plain beta", by_beta)):
        summary = f"mean {each.mean():.1%}, largest {each.max():.1%}, {(each < 0.1).sum()} within 10%"
        yield f"  Error of {method} over the {N_PORTFOLIOS} portfolios: {summary}."
    yield f"On all {len(expected)} later days, the portfolios' 80% ranges held {np.mean(inside):.1%}."
    yield f"  The 5% value at risk was breached on {np.mean(breached):.1%} with the market held,"
    yield f"  and on {np.mean(breached_unheld):.1%} with nothing held."


def timings() -> Iterator[str]:
    table = load_stocks(default_tickers()).table
    network, everything, start = adefgm.fit(table), load_stocks().table, time.process_time()
    adefgm.fit(everything)
    yield f"CPU time of a fit on {everything.shape[1]} stocks: {time.process_time() - start:.2f} s."
    for which, name in (("The first", "JPM"), ("A further", "XOM")):
        start = time.process_time()
        shock(table, network, {name: -0.08}, as_of=table.index[-1])
        yield f"  {which} shock on {table.shape[1]} stocks: {time.process_time() - start:.2f} s."


def report(title: str, table: pd.DataFrame, last: str, every: int) -> adefgm.Network:
    network, held = adefgm.fit(table[:last]), table.columns[::every]
    print(f"\n{title}: {table.shape[1]} stocks, fitted up to {last}; {len(held)} are held in turn.")
    for beyond, moves in ((False, "Moves within the fitted range"), (True, "Moves of any size")):
        print(moves, single_stocks(table, network, held, beyond).round(3).to_string(), sep="\n", flush=True)
    return network


def main() -> None:
    for panel, last in LAST_FITTED_DAYS.items():
        table = load_stocks(default_tickers(panel), panel=panel).table
        print(*portfolios(table, report(panel, table, last, every=8)), sep="\n")
    report(
        "Every twelfth stock of 2016-2021",
        load_stocks(panel="2016-2021").table.iloc[:, ::12],
        "2018",
        every=1,
    )
    print("", *timings(), sep="\n")


if __name__ == "__main__":
    main()
