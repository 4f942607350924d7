"""The words and numbers that stand for a missing value, such as .a, Don't know and -999."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.datasets.numbers import MISSING
from adefgm.datasets.options import Question, ReadOptions
from adefgm.table.checking import list_names
from adefgm.table.scales import NON_ANSWER, scale_places

_USUAL = [7, 8, 9, 66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9997, 9998, 9999, 99999, 999999]
_CODES = np.append(np.outer([1, -1], [*_USUAL, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]), -1)


def read_gaps(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Empty the cells that hold a code for a gap. Text that is otherwise numbers becomes floats."""
    frame, has_gaps = frame.copy(deep=False), frame.isna().any(axis=None) or (frame == "").any(axis=None)
    found = defaultdict[str, list[str]](list)
    for at in np.flatnonzero(frame.dtypes == "category"):
        name, text = frame.columns[at], frame.iloc[:, at].cat.remove_unused_categories()
        text = text.cat.remove_categories(text.cat.categories.intersection(["", *options.missing]))
        kind = "ignore" if name in options.drop else options.kinds.get(name)
        stays_text = text.cat.ordered or kind in ("nominal", "ignore")
        frame.isetitem(at, text if stays_text else _as_numbers(text, has_gaps or bool(kind), found))

    numeric = np.flatnonzero(frame.dtypes == "float64")
    values = frame.iloc[:, numeric].to_numpy()
    declared = pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna().tolist()
    ends = [end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax)]
    for at in np.flatnonzero(np.isin(ends, _CODES).any(axis=0) | np.isin(values, declared).any(axis=0)):
        name, column = frame.columns[numeric[at]], pd.Series(values[:, at]).replace(declared, np.nan)
        for code in [] if options.kinds.get(name) == "numeric" else _far_codes(column.dropna().to_numpy()):
            column = column.replace(code, np.nan)
            found[f"{code:g} is read as missing"].append(name)
        frame.isetitem(numeric[at], column.to_numpy())
    notes += [f"{what} in {list_names(names)}." for what, names in found.items()]
    return frame


def _as_numbers(text: pd.Series, none_is_zero: bool, found: dict[str, list[str]]) -> pd.Series:
    """Floats if most cells are numbers, and otherwise the text as it is."""
    levels = pd.Series(text.cat.categories, text.cat.categories, object)
    numbers = pd.to_numeric(levels, errors="coerce")
    words = [word for word in levels[numbers.isna()] if not re.fullmatch(MISSING, word, re.I)]
    whole = (numbers.dropna() % 1 == 0).all()
    # Stata writes .a to .z, and SAS and CRSP write a bare letter.
    code = re.compile(rf"(?i:{NON_ANSWER.pattern}|none)|\.[a-z]" + "|[A-Z]" * (not whole))
    stray = text[text.isin([word for word in words if not code.fullmatch(word)])]
    if len(stray) >= text.isin(levels[numbers.notna()]).sum() or (len(stray) and scale_places(levels)):
        return text
    for row, word in stray.head(1).items():
        fault = f"Column '{text.name}' has the text '{word}' in row {row}, among numbers. Correct it,"
        raise Question(f"{fault} make the column nominal, or read it as missing.", "missing", [word])
    for word in words:
        is_count = word.lower() == "none" and whole and numbers.drop(words).min() == 1
        if is_count and not none_is_zero:  # A file that writes its gaps in another way means the answer.
            doubt = f"In column '{text.name}', '{word}' could be the answer 0 or a gap. Make the column"
            raise Question(f"{doubt} numeric for 0, or read it as missing.", "missing", [word])
        numbers[word] = 0 if is_count else np.nan
        found[f"'{word}' is read as {0 if is_count else 'missing'}"].append(text.name)
    return text.map(numbers).astype(float)


def without_gaps(text: pd.Series) -> pd.Series:
    """A column of text less its words for a gap. Among codes like EU, NA is North America or Namibia."""
    levels = text.cat.categories
    gap = re.compile(f"{MISSING}|{NON_ANSWER.pattern}" if text.cat.ordered else MISSING, re.I)
    has_codes = sum(bool(re.fullmatch("[A-Z]{2}", level)) for level in levels) > ("NO" in levels) + 1
    return text.cat.remove_categories(
        [w for w in levels if gap.fullmatch(w) and not (w == "NA" and has_codes)]
    )


def _far_codes(column: Floats) -> list[float]:
    """The usual codes that lie far outside the rest of a column. A frequent code need not lie as far."""
    rest = np.unique(column[~np.isin(column, _CODES)])
    if len(rest) < 2:
        return []
    low, high, far = rest[0], rest[-1], []
    for code in sorted(np.intersect1d(column, _CODES), key=lambda code: max(low - code, code - high)):
        gap, is_likely = max(low - code, code - high), (column == code).sum() > 2 or code < -60
        needed = max(np.diff(rest).max(), (high - low) / 4) if is_likely else 5 * (high - low)
        if gap > needed and (is_likely or abs(code) > 9):
            far.append(code)
        else:  # It is data, and the next code is measured from it.
            low, high = min(low, code), max(high, code)
    return [] if far == [7] else far  # A lone 7 is the days of a week.
