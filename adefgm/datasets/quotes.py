"""The columns of price downloads, and which of them is the price to use."""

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
_RETURN_FIELDS = ["return", "returns", "ret", "logreturn"]
_OTHER_FIELD = r"(adj|px)?(open|high|low|vol|volume)(price)?|change|dividends|stocksplits|capitalgains"
_FIELD = r"(?P<field>adj(?:usted)?[._ ]?close|adjusted|close|open|high|low|volume)"
_FLAT_NAMES = (
    r"(?P<ticker>.+) \| (?P<field>.+)",
    rf"{_FIELD}[._ ]+(?P<ticker>.+)",
    rf"(?P<ticker>.+?)[._ ]+{_FIELD}",
)


def is_price_field(name: str) -> bool:
    return _fold(name) in _PRICE_FIELDS


def count_fields(names: Sequence[str]) -> int:
    known = [*_PRICE_FIELDS, *_RETURN_FIELDS]
    return sum(_fold(name) in known or bool(re.fullmatch(_OTHER_FIELD, _fold(name))) for name in names)


def ticker_names(upper: list[str], lower: list[str]) -> list[str] | None:
    """Names like 'AAPL | Close', if one of two header rows holds fields and the other tickers."""
    for fields, tickers in ((lower, upper), (upper, lower)):
        named = [field for field in fields[1:] if field]
        repeats = len(set(named)) < len(named) or tickers[0].lower() in ("ticker", "symbols")
        if repeats and any(tickers[1:]) and 2 * count_fields(named) > len(named):
            return [
                f"{t} | {f}" if t and f and cell else cell
                for t, f, cell in zip(tickers, fields, lower, strict=True)
            ]
    return None


def split_names(names: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The fields and tickers in names like AAPL.Close or Close_AAPL, if all are of that form."""
    for pattern in _FLAT_NAMES:
        found = [match for name in names if (match := re.fullmatch(pattern, name, re.I))]
        fields = [match["field"] for match in found]
        if len(found) == len(names) and (
            count_fields(fields) if "|" in names[0] else any(map(is_price_field, fields))
        ):
            return fields, [match["ticker"] for match in found]
    return None


def find_close(bars: pd.DataFrame) -> str | None:
    """The close in any language: it and the open lie between a high and a low, and it leads the open."""
    bars = bars.sort_index().tail(500)
    if not 4 <= bars.shape[1] <= 12 or len(bars) < 10 or not bars.columns.is_unique:
        return None
    above = {(a, b): (bars[a] >= bars[b]).mean() > 0.95 for a, b in permutations(bars, 2)}
    between = [
        a for a in bars if any(above.get((a, b)) for b in bars) and any(above.get((b, a)) for b in bars)
    ]
    for opening, close in permutations(between, 2):
        overnight, two_days = (
            (bars[a] - bars[b].shift()).abs().median() for a, b in ((opening, close), (close, opening))
        )
        if not above[opening, close] and not above[close, opening] and overnight < 0.6 * two_days:
            return close
    return None


def rank_fields(fields: Sequence[str], chosen: str | None) -> list[str]:
    """The fields that can serve as a ticker's series, best first: the adjusted close before the close."""
    if chosen is not None:
        if matching := [field for field in fields if field.casefold() == chosen.casefold()]:
            return matching
        raise DataError(f"There is no column of numbers '{chosen}'. Choose among {list_names(fields, 9)}.")
    known = [*_PRICE_FIELDS, *_RETURN_FIELDS]
    ranked = sorted((f for f in fields if _fold(f) in known), key=lambda f: known.index(_fold(f)))
    if ranked or len(fields) == 1:
        return ranked or list(fields)
    message = (
        f"Each series has several columns ({list_names(fields, 9)}). Say which holds the price or value."
    )
    raise Question(message, "value_column", fields)


def _fold(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
