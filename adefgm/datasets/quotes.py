"""The column names of price downloads, and which of them is the price to use."""

import re
from collections.abc import Sequence

from adefgm.datasets.options import Question
from adefgm.errors import DataError
from adefgm.table.checking import list_names

# Best first. Names are compared in lower case, letters only.
_PRICE_FIELDS = (
    "adjclose", "adjustedclose", "closeadj", "adjcloseprice", "adjusted", "close", "closelast",
    "closeprice", "closingprice", "last", "lastprice", "pxlast", "price", "nav", "laatste", "slot",
    "zuletzt", "schluss", "schlusskurs", "dernier", "clôture", "último", "cierre", "ultimo", "chiusura",
    "zamkniecie",
)  # fmt: skip
_OTHER_FIELDS = (
    "open", "high", "low", "volume", "vol", "change", "dividends", "stocksplits", "capitalgains", "adjopen",
    "adjhigh", "adjlow", "adjvolume", "openprice", "highprice", "lowprice", "hoog", "laag", "eröffn",
    "hoch", "tief", "ouv", "plushaut", "plusbas", "apertura", "máximo", "mínimo",
)  # fmt: skip
_RETURN_FIELDS = ("return", "returns", "ret", "logreturn")


def is_quote_field(name: str) -> bool:
    return _fold(name) in _OTHER_FIELDS or is_price_field(name)


def is_price_field(name: str) -> bool:
    return _fold(name) in _PRICE_FIELDS


def is_one_ticker(names: Sequence[str]) -> bool:
    """Whether the columns are fields of one security. LOW and OPEN are tickers too, so it takes several."""
    n_prices, n_fields = sum(map(is_price_field, names)), sum(map(is_quote_field, names))
    return n_fields >= max(3, len(names) / 4) or (n_prices > 0 and n_fields == len(names))


def split_flat_names(names: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The fields and tickers in names like AAPL.Close or Close_AAPL, if all are of that form."""
    field = r"(?P<field>adj(?:usted)?[._ ]?close|adjusted|close|open|high|low|volume)"
    for pattern in (rf"{field}[._ ]+(?P<ticker>.+)", rf"(?P<ticker>.+?)[._ ]+{field}"):
        found = [match for name in names if (match := re.fullmatch(pattern, name, re.I))]
        if len(found) == len(names) and any(is_price_field(match["field"]) for match in found):
            return [match["field"] for match in found], [match["ticker"] for match in found]
    return None


def rank_fields(fields: Sequence[str], chosen: str | None) -> list[str]:
    """The fields that can serve as a ticker's series, best first: the adjusted close before the close."""
    if chosen is not None:
        if matching := [field for field in fields if field.casefold() == chosen.casefold()]:
            return matching
        raise DataError(
            f"There is no column of numbers named '{chosen}'. Choose among {list_names(fields, 9)}."
        )
    known = [*_PRICE_FIELDS, *_RETURN_FIELDS]
    if ranked := sorted((f for f in fields if _fold(f) in known), key=lambda f: known.index(_fold(f))):
        return ranked
    if len(fields) == 1:
        return list(fields)
    raise Question(
        f"Each series has several columns ({list_names(fields, 9)}). Say which one holds the price or value.",
        "value_column",
        fields,
    )


def _fold(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
