"""The words and numbers that stand for a missing value, such as .a, Don't know and -999."""

import re

import numpy as np
import pandas as pd

from adefgm.arrays import Floats
from adefgm.datasets.numbers import MISSING
from adefgm.datasets.options import Question, ReadOptions
from adefgm.table.checking import list_names
from adefgm.table.scales import NON_ANSWER, scale_places

_USUAL = [7, 8, 9, 66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 8888, 9997, 9998, 9999, 99999, 999999]
_CODES = np.append(np.outer([1, -1], [*_USUAL, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]), -1)


def as_numbers(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Turn into floats each column of text that is numbers apart from its words for a gap."""
    frame, has_gaps = frame.copy(deep=False), frame.isna().any(axis=None) or (frame == "").any(axis=None)
    found: dict[str, list[str]] = {}
    for at in np.flatnonzero(frame.dtypes == "category"):
        name, column = frame.columns[at], frame.iloc[:, at].cat.remove_unused_categories()
        column = column.cat.remove_categories(column.cat.categories.intersection(["", *options.missing]))
        frame.isetitem(at, column)
        kind, levels = (
            options.kinds.get(name),
            pd.Series(column.cat.categories, column.cat.categories, object),
        )
        numbers = pd.to_numeric(levels, errors="coerce")
        words = [word for word in levels[numbers.isna()] if not re.fullmatch(MISSING, word, re.I)]
        whole = (numbers.dropna() % 1 == 0).all()
        # Stata writes .a to .z, and SAS and CRSP write a bare letter.
        code = rf"(?i:{NON_ANSWER.pattern}|none)|\.[a-z]" + "|[A-Z]" * (not whole)
        stray = column.isin([word for word in words if not re.fullmatch(code, word)])
        is_text = stray.sum() >= column.isin(levels[numbers.notna()]).sum() or column.cat.ordered
        if (
            is_text
            or kind in ("nominal", "ignore")
            or name in options.drop
            or (stray.any() and scale_places(levels))
        ):
            continue
        if stray.any():
            message = (
                f"Column '{name}' has the text '{column[stray].iloc[0]}' in row {stray.idxmax()}, among "
            )
            message += (
                "numbers. Correct it, make the column nominal, or say that it stands for a missing value."
            )
            raise Question(message, "missing", [column[stray].iloc[0]])
        for word in words:
            if (
                word.lower() != "none"
                or not whole
                or numbers[numbers != 0].min() != 1
                or (levels == "0").any()
            ):
                found.setdefault(f"'{word}'", []).append(name)
            elif has_gaps or kind:  # The file has another way to write a gap, so this is an answer.
                numbers[word] = 0
                notes.append(f"'{word}' counts as 0 in '{name}'.")
            else:
                message = f"In column '{name}', '{word}' could be the answer 0 or a gap. "
                raise Question(
                    f"{message}Make the column numeric for 0, or say it is missing.", "missing", [word]
                )
        frame.isetitem(at, np.append(numbers.to_numpy(dtype=float), np.nan)[column.cat.codes])
    notes += [f"{word} is read as missing in {list_names(names)}." for word, names in found.items()]
    return frame


def clear_codes(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Empty the cells that hold a declared number, or a usual code far from the rest of its column."""
    numeric = np.flatnonzero(frame.dtypes == "float64")
    values, frame = frame.iloc[:, numeric].to_numpy(), frame.copy(deep=False)
    declared = pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna().tolist()
    ends = [end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax)]
    found: dict[float, list[str]] = {}
    for at in np.flatnonzero(np.isin(ends, _CODES).any(axis=0) | np.isin(values, declared).any(axis=0)):
        name, column = frame.columns[numeric[at]], values[:, at]
        column = np.where(np.isin(column, declared), np.nan, column)
        codes = [] if options.kinds.get(name) == "numeric" else _far_codes(column[~np.isnan(column)])
        frame.isetitem(numeric[at], np.where(np.isin(column, codes), np.nan, column))
        for code in codes:
            found.setdefault(code, []).append(name)
    notes += [f"{code:g} is read as missing in {list_names(names)}." for code, names in found.items()]
    return frame


def without_gaps(text: pd.Series) -> pd.Series:
    """A column of text less its words for a gap. Among codes like EU, NA is North America or Namibia."""
    levels = text.cat.categories
    gaps = [
        w for w in levels if re.fullmatch(MISSING, w, re.I) or (text.cat.ordered and NON_ANSWER.fullmatch(w))
    ]
    has_codes = sum(bool(re.fullmatch("[A-Z]{2}", level)) for level in levels) > ("NO" in levels) + 1
    return text.cat.remove_categories([word for word in gaps if word != "NA" or not has_codes])


def _far_codes(column: Floats) -> list[float]:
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
