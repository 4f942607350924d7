"""The data sets that ship with the package. Their sources are in data/README.md."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from adefgm.datasets.dataset import Dataset
from adefgm.datasets.dates import as_day
from adefgm.errors import DataError
from adefgm.root import ROOT
from adefgm.table.checking import list_names


class Panel(NamedTuple):
    """Bundled prices: the stem of their files' names, and the days of the first and last returns."""

    stem: str
    first_day: date
    last_day: date


DEFAULT_PANEL = "2008-2012"
PANELS = {
    DEFAULT_PANEL: Panel("sp500", date(2008, 1, 3), date(2012, 9, 11)),
    "2016-2021": Panel("sp500_2016_2021", date(2016, 1, 4), date(2021, 4, 21)),
}

_DATA = ROOT / "data"
_MEMBERS = {2012: "sp500_sectors.csv", 2021: "sp500_2016_2021_sectors.csv", 2026: "sp500_members_2026.csv"}
_DEFAULT_PER_SECTOR = 10
_HOUSEHOLD_NAMES = (
    "AAPL", "AMZN", "BA", "BAC", "C", "CAT", "CVX", "DIS", "GE", "GS", "HD", "IBM", "INTC",
    "JNJ", "JPM", "KO", "MCD", "MRK", "MSFT", "PEP", "PFE", "PG", "WFC", "WMT", "XOM",
)  # fmt: skip


def load_stocks(
    tickers: Iterable[str] | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
    *,
    panel: str = DEFAULT_PANEL,
) -> Dataset:
    """Daily log returns of S&P 500 members: 431 in the `panel` "2008-2012", 485 in "2016-2021".

    `tickers` keeps those stocks in that order; `start` and `end` are inclusive.
    """
    returns, arguments = _stock_returns(panel), []
    if tickers is not None:
        chosen = list(dict.fromkeys(tickers.split() if isinstance(tickers, str) else tickers))
        if unknown := [ticker for ticker in chosen if ticker not in returns.columns]:
            raise DataError(
                f"{list_names(unknown)}: not among the bundled stocks of {panel}. "
                "Check the spelling, try the other panel, or use Yahoo."
            )
        returns, arguments = returns[chosen], [repr(chosen)]
    returns = returns.loc[as_day(start) if start else None : as_day(end) if end else None]
    arguments += [f"{name}={str(day)!r}" for name, day in (("start", start), ("end", end)) if day]
    if returns.index.empty:
        raise DataError(
            f"The panel {panel} has no days between these dates. The panels are {list_names(PANELS)}."
        )
    if panel != DEFAULT_PANEL:
        arguments.append(f"panel={panel!r}")
    directory = stock_directory(panel).loc[returns.columns]
    return Dataset(
        returns.copy(),
        title="S&P 500 stocks" if panel == DEFAULT_PANEL else f"S&P 500 stocks, {panel}",
        groups=directory["sector"].to_dict(),
        labels=directory["company"].to_dict(),
        is_returns=True,
        code=f"from adefgm.datasets import load_stocks\n\ntable = load_stocks({', '.join(arguments)}).table",
    )


def stock_directory(panel: str = DEFAULT_PANEL) -> pd.DataFrame:
    """The `sector` and `company` of each stock of a panel, indexed by ticker."""
    return _directory(f"{_panel(panel).stem}_sectors.csv").copy()


def listed_companies(tickers: Iterable[str], year: int | None = None) -> pd.DataFrame:
    """The `sector` and `company` of those `tickers` that were in the S&P 500 around `year`, or are now.

    Tickers pass from one company to another and sectors are redrawn, so only the nearest list is used.
    """
    nearest = max(_MEMBERS) if year is None else min(_MEMBERS, key=lambda listed: abs(listed - year))
    members = _directory(_MEMBERS[nearest])
    symbols = {ticker: ticker.upper().replace("-", ".") for ticker in tickers}  # Yahoo's BRK-B is BRK.B.
    known = {ticker: symbol for ticker, symbol in symbols.items() if symbol in members.index}
    return members.loc[list(known.values())].set_axis(list(known))


def default_tickers(panel: str = DEFAULT_PANEL) -> list[str]:
    """Up to ten stocks a sector: its household names, then others at even steps through the alphabet."""
    chosen = list(_HOUSEHOLD_NAMES)
    for _, sector in stock_directory(panel).groupby("sector"):
        others = sector.index.difference(_HOUSEHOLD_NAMES)
        places = min(_DEFAULT_PER_SECTOR, len(sector)) - (len(sector) - len(others))
        chosen.extend(others[np.arange(places) * len(others) // places])
    return sorted(chosen)


def load_world_indices() -> Dataset:
    """Daily log returns of eight stock indices from 2000 to 2015. A market's holiday is a missing cell."""
    prices = pd.read_csv(_DATA / "world_indices.csv.gz", index_col="date", parse_dates=True)
    regions = ["America", "Asia", "Asia", "Europe", "Europe", "Europe", "Europe", "Asia"]
    return Dataset(
        np.log(prices).ffill().diff().where(prices.notna()).dropna(how="all"),
        title="World stock indices",
        groups=dict(zip(prices.columns, regions, strict=True)),
        is_returns=True,
        code="from adefgm.datasets import load_world_indices\n\ntable = load_world_indices().table",
    )


def load_sachs() -> Dataset:
    """Levels of 11 signalling proteins in 7,466 cells (Sachs et al. 2005), with the 18 consensus links."""
    consensus = pd.read_csv(_DATA / "sachs_consensus.csv")
    return Dataset(
        pd.read_csv(_DATA / "sachs.csv.gz", dtype=float),
        title="Sachs protein signalling",
        true_edges=tuple(consensus.itertuples(index=False, name=None)),
        code="from adefgm.datasets import load_sachs\n\ntable = load_sachs().table",
    )


def load_penguins() -> Dataset:
    """Species, island, sex, year and four body measurements of 344 penguins (Gorman et al. 2014)."""
    kinds = defaultdict(lambda: "float", dict.fromkeys(("species", "island", "sex"), "category"))
    return Dataset(
        pd.read_csv(_DATA / "penguins.csv", dtype=kinds),
        title="Palmer penguins",
        code="from adefgm.datasets import load_penguins\n\ntable = load_penguins().table",
    )


def _panel(name: str) -> Panel:
    if name not in PANELS:
        raise DataError(f"There is no panel {name!r}. The panels are {list_names(PANELS)}.")
    return PANELS[name]


@cache
def _stock_returns(panel: str) -> pd.DataFrame:
    prices = pd.read_csv(_DATA / f"{_panel(panel).stem}_prices.csv.gz", index_col="date", parse_dates=True)
    returns = np.diff(np.log(prices.to_numpy(dtype=float)), axis=0)
    return pd.DataFrame(returns, index=prices.index[1:], columns=prices.columns)


@cache
def _directory(file: str) -> pd.DataFrame:
    members = pd.read_csv(_DATA / file, index_col="ticker", usecols=["ticker", "sector", "name"])
    return members.rename(columns={"name": "company"})
