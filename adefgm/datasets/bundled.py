"""The data sets that ship with the package. Their sources are in data/README.md."""

from collections.abc import Iterable
from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from adefgm.datasets.dataset import Dataset
from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.table.checking import list_names

FIRST_STOCK_DAY = date(2008, 1, 3)
LAST_STOCK_DAY = date(2012, 9, 11)

_DATA = ROOT / "data"
_DEFAULT_PER_SECTOR = 10
_HOUSEHOLD_NAMES = (
    "AAPL", "AMZN", "BA", "BAC", "C", "CAT", "CVX", "DIS", "GE", "GS", "HD", "IBM", "INTC",
    "JNJ", "JPM", "KO", "MCD", "MRK", "MSFT", "PEP", "PFE", "PG", "WFC", "WMT", "XOM",
)  # fmt: skip


def load_stocks(
    tickers: Iterable[str] | None = None, start: date | str | None = None, end: date | str | None = None
) -> Dataset:
    """Daily log returns of 431 members of the 2012 S&P 500, 2008-01-03 to 2012-09-11.

    `tickers` keeps those stocks in that order; `start` and `end` are inclusive.
    """
    returns = _stock_returns()
    arguments = []
    if tickers is not None:
        chosen = list(dict.fromkeys(tickers))
        if unknown := [ticker for ticker in chosen if ticker not in returns.columns]:
            raise DataError(
                f"{list_names(unknown)}: not among the bundled stocks. Check the spelling, or use Yahoo."
            )
        returns = returns[chosen]
        arguments.append(repr(chosen))
    if start is not None:
        returns = returns[returns.index >= pd.Timestamp(start)]
        arguments.append(f"start={str(start)!r}")
    if end is not None:
        returns = returns[returns.index <= pd.Timestamp(end)]
        arguments.append(f"end={str(end)!r}")
    directory = stock_directory().loc[returns.columns]
    return Dataset(
        returns.copy(),
        title="S&P 500 stocks",
        groups=directory["sector"].to_dict(),
        labels=directory["company"].to_dict(),
        is_returns=True,
        code=f"from adefgm.datasets import load_stocks\n\ntable = load_stocks({', '.join(arguments)}).table",
    )


def stock_directory() -> pd.DataFrame:
    """The `sector` and `company` of each bundled stock, indexed by ticker."""
    return _directory().copy()


def default_tickers() -> list[str]:
    """Up to ten stocks a sector: its household names, then others at even steps through the alphabet."""
    chosen = list(_HOUSEHOLD_NAMES)
    for _, sector in _directory().groupby("sector"):
        others = sector.index.difference(_HOUSEHOLD_NAMES)
        places = min(_DEFAULT_PER_SECTOR, len(sector)) - (len(sector) - len(others))
        chosen.extend(others[np.arange(places) * len(others) // places])
    return sorted(chosen)


def load_sachs() -> Dataset:
    """Levels of 11 signalling proteins in 7,466 cells (Sachs et al. 2005), with the 18 consensus links."""
    consensus = pd.read_csv(_DATA / "sachs_consensus.csv")
    return Dataset(
        pd.read_csv(_DATA / "sachs.csv.gz", dtype=float),
        title="Sachs protein signalling",
        true_edges=tuple(consensus.itertuples(index=False, name=None)),
        code="from adefgm.datasets import load_sachs\n\ntable = load_sachs().table",
    )


@cache
def _stock_returns() -> pd.DataFrame:
    prices = pd.read_csv(_DATA / "sp500_prices.csv.gz", index_col="date", parse_dates=True)
    returns = np.diff(np.log(prices.to_numpy(dtype=float)), axis=0)
    return pd.DataFrame(returns, index=prices.index[1:], columns=prices.columns)


@cache
def _directory() -> pd.DataFrame:
    return pd.read_csv(_DATA / "sp500_sectors.csv", index_col="ticker").rename(columns={"name": "company"})
