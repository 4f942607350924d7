"""The words and numbers that stand for a missing value, such as n/a and -999."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.table.scales import NON_ANSWER

MISSING = r"|na|n/a|n\.a\.|nan|nat|<na>|null|--?|:( [a-z]+)?|–|—|\.\.?|\?|#n/a.*|#[a-z/0]+[!?]"
"""Lower-case cells that stand for nothing, spreadsheet errors among them."""
_USUAL = [7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9997, 9998, 9999, 99999, 999999]
USUAL_CODES = np.append(np.outer([1, -1], [*_USUAL, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]), -1)


class Code(NamedTuple):
    """A number that lies far from the rest of the column at a position."""

    at: int
    value: float
    is_sure: bool
    """Whether it is a usual code, or is as far off in another column."""


def find_codes(frame: pd.DataFrame, exempt: Collection[str] = ()) -> list[Code]:
    """The numbers that may stand for a missing value, in columns of floats and of categorical text."""
    numeric = np.flatnonzero(frame.dtypes == "float64")
    values = frame.iloc[:, numeric].to_numpy()
    is_suspect = np.zeros(len(numeric), bool)
    for extreme in (np.fmin, np.fmax):
        ends = extreme.reduce(values, initial=np.nan)
        is_suspect |= np.isin(ends, USUAL_CODES) | ((values == ends).sum(axis=0) > 2)
    far = {}
    for at in sorted([*numeric[is_suspect], *np.flatnonzero(frame.dtypes == "category")]):
        if frame.columns[at] not in exempt:
            numbers = numbers_in(frame.iloc[:, at]).dropna().to_numpy()
            far[at] = _far_values(numbers, among_words=len(numbers) < frame.iloc[:, at].count())
    n_columns = Counter(chain(*far.values()))
    return [
        Code(at, value, value in USUAL_CODES or (n_columns[value] > 1 and value != 0))
        for at in far
        for value in far[at]
    ]


def numbers_in(column: pd.Series) -> pd.Series:
    """Floats, with a gap for each word."""
    if column.dtype != "category":
        return column
    return column.map(pd.to_numeric(column.cat.categories.to_series(), "coerce")).astype(float)


def without_gaps(text: pd.Series) -> pd.Series:
    """A categorical less its words for a gap. Among codes like EU, NA is North America or Namibia."""
    words = [level for level in text.cat.categories if isinstance(level, str)]
    gap = re.compile(f"{MISSING}|{NON_ANSWER.pattern}" if text.cat.ordered else MISSING, re.I)
    has_codes = sum(bool(re.fullmatch("[A-Z]{2}", word)) for word in words) > ("NO" in words) + 1
    return text.cat.remove_categories(
        [word for word in words if gap.fullmatch(word) and not (word == "NA" and has_codes)]
    )


def _far_values(column: Floats, among_words: bool) -> list[float]:
    """The values that recur far outside the rest of a column. A usual code need not lie as far, nor recur."""
    levels, counts = np.unique(column, return_counts=True)
    is_usual = np.isin(levels, USUAL_CODES)
    rest, recurring, far = levels[~is_usual], levels[counts > 2], []
    if len(rest) < 2:
        return levels.tolist() if among_words and is_usual.all() else []
    for end, others in ((rest[0], rest[1:]), (rest[-1], rest[:-1])):
        is_far = len(others) > 3 and np.abs(others - end).min() > 3 * np.ptp(others)
        if is_far and 2 < (column == end).sum() < len(column) / 2:
            rest, far = others, [end]
    low, high = rest[0], rest[-1]
    for code in sorted(levels[is_usual], key=lambda code: max(low - code, code - high)):
        gap, is_likely = max(low - code, code - high), code in recurring or code < -60
        needed = max(np.diff(rest).max(), (high - low) / 4) if is_likely else 5 * (high - low)
        if gap > needed and (is_likely or abs(code) > 9):
            far.append(code)
        else:  # It is data, and the next code is measured from it.
            low, high = min(low, code), max(high, code)
    return [] if far == [7] else far  # A lone 7 is the days of a week.
