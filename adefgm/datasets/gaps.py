"""Emptying the cells of a file that stand for a missing value, such as .a, Don't know and -999."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from adefgm.datasets.options import Question, ReadOptions
from adefgm.table.checking import list_names
from adefgm.table.codes import MISSING, find_codes, numbers_in
from adefgm.table.kinds import repeating_ids
from adefgm.table.scales import NON_ANSWER, scale_places

READ_AS = "is read as"
"""The notes with these words belong in a paper's methods."""


def read_gaps(frame: pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Empty the cells that hold a code for a gap. Text that is otherwise numbers becomes floats."""
    frame, has_gaps = frame.copy(deep=False), frame.isna().any(axis=None) or (frame == "").any(axis=None)
    kinds = {**options.kinds, **dict.fromkeys([*options.drop, *options.levels], "ignore")}
    found = defaultdict[str, list[str]](list)
    for word in options.missing:
        is_gap = frame.isin([word, *pd.to_numeric(pd.Series([word]), errors="coerce").dropna()])
        frame, found[f"'{word}' {READ_AS} missing"] = frame.mask(is_gap), list(frame.columns[is_gap.any()])
    for at in np.flatnonzero(frame.dtypes == "category").tolist():
        name, text = frame.columns[at], frame.iloc[:, at]
        text = text.mask(text == "").cat.remove_unused_categories()
        stays_text = text.cat.ordered or kinds.get(name) in ("nominal", "ignore")
        frame.isetitem(at, text if stays_text else _as_numbers(text, has_gaps or name in kinds, found))
    exempt = {*repeating_ids(frame), *(name for name in kinds if kinds[name] != "ordinal")}
    for at, code, is_sure in find_codes(frame, exempt):
        name, word = frame.columns[at], f"{code:.10g}"
        if not is_sure:
            doubt = f"In column '{name}', {word} recurs far from all other values. Make the column numeric"
            raise Question(f"{doubt} to keep it, or read it as missing.", "missing", [word])
        frame.isetitem(at, frame.iloc[:, at].mask(numbers_in(frame.iloc[:, at]) == code))
        found[f"{word} {READ_AS} missing"].append(name)
    notes += [f"{what} in {list_names(names)}." for what, names in found.items() if names]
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
        found[f"'{word}' {READ_AS} {0 if is_count else 'missing'}"].append(text.name)
    return text.map(numbers).astype(float)
