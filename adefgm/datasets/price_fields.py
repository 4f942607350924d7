"""The fields of a file of prices, such as Open, Close and Volume, and which of them to use."""

import re
from collections.abc import Sequence
from itertools import permutations

import pandas as pd

from adefgm.datasets.options import Question
from adefgm.errors import DataError
from adefgm.table.checking import list_names

# Best first. Names are compared in lower case, letters only.
_PRICE_FIELDS = (
    "adjclose", "adjustedclose", "closeadj", "adjcloseprice", "adjusted", "close", "closelast", "closeprice",
    "closingprice", "last", "lastprice", "pxlast", "price", "nav", "laatste", "slot", "zuletzt", "schluss",
    "schlusskurs", "dernier", "clôture", "último", "cierre", "ultimo", "chiusura", "zamkniecie",
)  # fmt: skip
_VALUE_FIELDS = (*_PRICE_FIELDS, "return", "returns", "ret", "logreturn")
_OTHER_FIELD = r"(adj|px)?(open|high|low|vol|volume)(price)?|change|dividends|stocksplits|capitalgains"
_FIELD = r"(?P<field>adj(?:usted)?[._ ]?close|adjusted|close|open|high|low|volume)"
_TICKER = r"(?P<ticker>.+?)"
_FLAT_NAMES = (rf"{_TICKER} \| (?P<field>.+)", rf"{_FIELD}[._ ]+{_TICKER}", rf"{_TICKER}[._ ]+{_FIELD}")


def is_price_field(name: str) -> bool:
    return _fold(name) in _PRICE_FIELDS


def count_fields(names: Sequence[str]) -> int:
    return sum(name in _VALUE_FIELDS or bool(re.fullmatch(_OTHER_FIELD, name)) for name in map(_fold, names))


def ticker_names(upper: list[str], lower: list[str]) -> list[str] | None:
    """Names like 'AAPL | Close', if one of two header rows holds fields and the other tickers."""
    for fields, tickers in ((lower, upper), (upper, lower)):
        named = [field for field in fields[1:] if field]
        repeats = len(set(named)) < len(named) or tickers[0].lower() in ("ticker", "symbols")
        if repeats and any(tickers[1:]) and 2 * count_fields(named) > len(named):
            columns = zip(tickers, fields, lower, strict=True)
            return [" | ".join(cells[:2]) if all(cells) else cells[2] for cells in columns]
    return None


def split_names(names: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The fields and tickers in names like AAPL.Close or Close_AAPL, if all are of that form."""
    for pattern in _FLAT_NAMES:
        found = [match for name in names if (match := re.fullmatch(pattern, name, re.I))]
        fields = [match["field"] for match in found]
        is_quote = count_fields(fields) if "|" in names[0] else any(map(is_price_field, fields))
        if is_quote and len(found) == len(names):
            return fields, [match["ticker"] for match in found]
    return None


def find_close(bars: pd.DataFrame) -> str | None:
    """The close, by its values: it and the open lie between two others, and the next open is near it."""
    bars = bars.sort_index().tail(500)
    if not 4 <= bars.shape[1] <= 12 or len(bars) < 10 or not bars.columns.is_unique:
        return None
    above = [(a, b) for a, b in permutations(bars, 2) if (bars[a] >= bars[b]).mean() > 0.95]
    for opening, close in permutations(sorted({a for a, _ in above} & {b for _, b in above}), 2):
        overnight = (bars[opening] - bars[close].shift()).abs().median()
        cross = (opening, close) not in above and (close, opening) not in above
        if cross and overnight < 0.6 * (bars[close] - bars[opening].shift()).abs().median():
            moves = (bars / bars.shift() - 1).drop(columns=opening)  # Its twin is the adjusted close.
            apart = moves.drop(columns=close).sub(moves[close], axis=0).abs().quantile(0.8)
            return apart.idxmin() if apart.min() < 0.1 * moves[close].abs().median() else close
    return None


def rank_fields(fields: Sequence[str], chosen: str | None) -> list[str]:
    """The fields that can serve as a ticker's series, best first: the adjusted close before the close."""
    if chosen is not None:
        if matching := [field for field in fields if field.casefold() == chosen.casefold()]:
            return matching
        raise DataError(f"There is no column of numbers '{chosen}'. Choose among {list_names(fields, 9)}.")
    ranked = [field for known in _VALUE_FIELDS for field in fields if _fold(field) == known]
    if ranked or len(fields) == 1:
        return ranked or list(fields)
    doubt = f"Each series has several columns ({list_names(fields, 9)})."
    raise Question(f"{doubt} Say which one holds the price or value.", "value_column", fields)


def _fold(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
