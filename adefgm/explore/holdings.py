"""What a person holds, read from typed text or a broker's export, as shares of the capital."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from adefgm.arrays import Floats
from adefgm.datasets.cells import Cells, File, as_text
from adefgm.datasets.numbers import parse_numbers
from adefgm.datasets.options import Question
from adefgm.errors import DataError
from adefgm.table.checking import list_names

CASH = "Cash"
MONEY, PERCENT, FRACTIONS, SHARES = UNITS = ("Money", "Percent", "Fractions of 1", "Numbers of shares")
MOST_ROWS = 2000
LEAST_NET = 0.1
"""Positions that cancel to less than this share of their sizes say nothing of the capital behind them."""

_AMOUNT = r"[-+−]?[$€£]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+(?:\.\d{3})*[.,]\d+|\d+\.?|\.\d+)(?:e[-+]?\d+)?"
_HEADINGS = {
    PERCENT: r"weight|percent|%|allocation|gewicht|anteil",
    SHARES: r"quantity|qty|shares|units|position$|anzahl|stück",
    MONEY: r"value|amount|wert|betrag|valeur",
    "price": r"price|last|kurs|cours",
}
_NOT_TODAYS = r"cost|gain|loss|change|chng|paid|purchase|einstand"


@dataclass(frozen=True, eq=False)
class Holdings:
    amounts: pd.Series
    """By name, as they were written. A name may come twice."""
    prices: Floats
    """NaN where none was given."""
    unit: str
    """What the amounts look like: one of `UNITS`."""

    def weights(self, unit: str | None = None) -> tuple[dict[str, float], str]:
        """Each stock's share of the capital, whose rest is cash, and a sentence on how they were read."""
        unit, is_cash = unit or self.unit, self.amounts.index == CASH
        amounts = self.amounts
        if unit == SHARES:
            if len(unpriced := amounts.index[np.isnan(self.prices) & ~is_cash]):
                raise DataError(
                    f"Numbers of shares need prices, and there is none for {list_names(unpriced)}. Add each "
                    f"as in '{unpriced[0]} {amounts.iloc[0]:g} @ 200', or give what each holding is worth."
                )
            amounts = amounts * np.where(is_cash, 1, self.prices)
        stocks = amounts[~is_cash].groupby(level=0, sort=False).sum()
        if not (np.isfinite(amounts).all() and stocks.any()):
            raise DataError("The portfolio needs a stock whose amount is not zero.")
        if unit in (PERCENT, FRACTIONS):
            capital, reading = (100 if unit == PERCENT else 1), f"Read as {unit.lower()}"
        else:
            worth, capital = "shares times prices" if unit == SHARES else "money", amounts.sum()
            reading = f"Read as {worth}, with a capital of {capital:,.10g}"
            if capital < LEAST_NET * amounts.abs().sum():
                capital = amounts.abs().sum()
                reading = (
                    f"Read as {worth}. With no net value, the capital is their total size, {capital:,.10g}"
                )
        weights = stocks / capital
        parts = {"long": weights[weights > 0].sum(), "short": -weights[weights < 0].sum()}
        parts["in cash" if weights.sum() < 1 else "borrowed"] = abs(1 - weights.sum())
        listed = ", ".join(f"{share:.0%} {part}" for part, share in parts.items() if share >= 0.005)
        return dict(weights.to_dict()), f"{reading}: {listed}."


def read_holdings(text: str, names: Collection[str]) -> Holdings:
    """From "JPM 40%, XOM 35%", "JPM $2,000, cash 500", "JPM 10 @ 200", names alone, or a pasted table."""
    known = _spellings(names)
    listed = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    # A whole name between separators, perhaps followed by its amount, its unit and its price.
    holding = re.compile(
        rf"(?i)(?<![^\s,;])({listed})(?![^\s,;:=])"
        rf"(?:[\s,;:=]+({_AMOUNT}) ?(%|shares?)?(?: *@ *({_AMOUNT}))?(?![^\s,;]))?"
    )
    first, _, rest = (text := text.strip()).partition("\n")
    is_heading = not (holding.search(first) or re.search(r"\d", first))
    if rest and ("\t" in first or not holding.match(first)):
        text = _tabulated(File("holdings", text.encode("utf-8-sig")), known) or (rest if is_heading else text)
    text = text.replace('"', " ")
    if strays := [word for word in re.split(r"[\s,;:=]+", holding.sub(" ", text)) if word]:
        unknown = [word for word in strays if not re.fullmatch(rf"{_AMOUNT}%?|@|shares?", word)]
        raise DataError(
            f"The portfolio names {list_names(unknown)}, which the data lack. Correct them or take them out."
            if unknown
            else f"The portfolio has {list_names(strays)} without a name. Give each holding one amount."
        )
    found = pd.DataFrame(holding.findall(text), columns=["name", "amount", "mark", "price"], dtype=str)
    if found.empty:
        raise DataError("The portfolio needs a stock whose amount is not zero.")
    found.index = pd.Index([known.get(name) or known[name.lower()] for name in found["name"]])
    if 0 < len(bare := found.index[found["amount"] == ""]) < len(found):
        raise DataError(f"The portfolio has no amount for {list_names(bare)}. Give one for all, or for none.")
    cells = found[["amount", "price"]].replace({"amount": {"": "1"}})
    amounts, prices = _numbers(cells, ";" in text).T
    marks = set(found["mark"].str.lower().str[:1])
    if "%" in marks and re.search("[$€£@]", text):
        raise DataError("The portfolio mixes percentages with money. Use one of them for every holding.")
    if "s" in marks or np.isfinite(prices).any():
        unit = SHARES
    elif "%" in marks:
        unit = PERCENT
    else:
        unit = FRACTIONS if (np.abs(amounts) < 1).all() and amounts.sum() <= 1 else MONEY
    return Holdings(pd.Series(amounts, found.index), prices, unit)


def holdings_text(file: File, names: Collection[str]) -> str:
    """A file's names and amounts as `read_holdings` takes them, without its accounts or other columns."""
    if text := _tabulated(file, _spellings(names)):
        return text
    raise DataError("No column of this file holds tickers that the data have. Check the file, or the data.")


def _spellings(names: Collection[str]) -> dict[str, str]:
    """Brokers write BRK.B, BRK-B or BRK/B."""
    variants = {re.sub(r"[-./]", mark, name).lower(): name for mark in "-./" for name in names}
    return {CASH.lower(): CASH} | variants | {spelt: name for name in names for spelt in (name.lower(), name)}


def _tabulated(file: File, known: Collection[str]) -> str:
    """A line for each row of a table of holdings. Empty if no column holds known names."""
    grid = as_text(file, None, MOST_ROWS)[0].map(str.strip)
    is_known = grid.map(lambda cell: cell.lower() in known and cell.lower() != CASH.lower())
    if not is_known.to_numpy().any():
        return ""
    symbols = grid[is_known.sum().idxmax()]
    # The headings are the last row without a number, before the first known name.
    above = grid[: is_known[symbols.name].argmax()]
    above = above[~above.map(lambda cell: bool(re.fullmatch(rf"{_AMOUNT}%?", cell))).any(axis=1)]
    above = above[above[symbols.name] != ""]
    headings = above.iloc[-1].str.lower() if len(above) else pd.Series("", grid.columns)
    rows = grid[above.index[-1] + 1 :] if len(above) else grid
    numbers = pd.DataFrame(_numbers(rows.replace("%", "", regex=True), b";" in file.content), rows.index)
    filled = numbers.columns[numbers[is_known[symbols.name][rows.index]].notna().any()]
    current = headings[filled][~headings[filled].str.contains(_NOT_TODAYS)]
    named = {unit: current.index[current.str.contains(words)] for unit, words in _HEADINGS.items()}
    named[MONEY] = named[MONEY].difference(named[PERCENT])
    unit = next((unit for unit in (MONEY, PERCENT, SHARES) if len(named[unit])), None)
    if unit is None and len(filled) > 1:
        raise DataError("Several columns hold numbers. Head the one to use 'Value', 'Weight' or 'Quantity'.")
    labels = symbols[rows.index].mask(rows.agg(" ".join, axis=1).str.contains("(?i)cash|money market"), CASH)
    labels = labels.mask(is_known[symbols.name][rows.index], symbols)
    labels = labels[(labels != "") & ~labels.str.contains("(?i)total|summe|gesamt")]
    if filled.empty:
        return "\n".join(labels)
    column = named[unit][0] if unit else filled[0]
    # A line without an amount is a footnote, unless it is a holding: that one is kept, and then asked about.
    kept = numbers[column].notna() | is_known[symbols.name][rows.index]
    amounts = numbers[column][labels.index[kept[labels.index]]]
    in_percent = rows[column].str.contains("%").any() or (unit == PERCENT and amounts.abs().sum() > 10)
    ends = pd.Series("%" if in_percent else " shares" if unit == SHARES else "", amounts.index)
    if unit == SHARES and len(named["price"]):
        ends = numbers[named["price"][0]].dropna().map(" @ {:.10g}".format).combine_first(ends)
    written = (amounts.map("{:.12g}".format) + ends[amounts.index]).where(amounts.notna(), "")
    return "\n".join(labels[amounts.index] + " " + written)


def _numbers(cells: pd.DataFrame, has_semicolons: bool) -> Floats:
    """Where 2.000 or 2,000 reads both ways, semicolons are the sign of a decimal comma."""
    text = pa.chunked_array([cells.to_numpy().ravel().tolist()], pa.string())
    grid = Cells(text, np.full(len(cells), cells.shape[1]), ";" if has_semicolons else "")
    try:
        return parse_numbers(grid, None).values
    except Question:
        return parse_numbers(grid, "comma" if has_semicolons else "point").values
