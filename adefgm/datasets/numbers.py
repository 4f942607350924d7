"""Numbers as people write them: $1,234.50, 1.234,5, (12), 3.5%, 7.7M."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adefgm.arrays import Bools, Floats, Ints
from adefgm.datasets.cells import Cells
from adefgm.datasets.dates import DATE_PATTERN
from adefgm.datasets.options import DECIMAL_MARKS, Question
from adefgm.table.codes import MISSING, USUAL_CODES

_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_CURRENCY = r"(us|r|c|a|hk)?\p{Sc}|^(usd|eur|gbp|chf|jpy|cad|aud) ?|(usd|eur|gbp|chf|jpy|cad|aud|kr|zł)$"
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d+)?(e[+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e[+-]?\d+)?$"
# Scales are upper case only, since 5m is as likely five metres.
_SCALES = {"%": 0.01, "K": 1e3, "M": 1e6, "B": 1e9}
_replace = pc.replace_substring_regex


class Numbers(NamedTuple):
    """Rows by columns. A cell is a number, a date, a word, or missing."""

    values: Floats
    is_date: Bools
    words: Ints
    """Above 0 for a word, and the same for the same word."""
    notes: list[str]


def parse_numbers(cells: Cells, decimal: str | None) -> Numbers:
    """Classify and convert every cell. `decimal` settles only those, like 1,234, that read both ways."""
    text = cells.text
    plain = _matches(text, _PLAIN)
    values, is_date, words = np.full(len(text), np.nan), np.zeros(len(text), bool), np.zeros(len(text), "i4")
    # Where commas may be decimal, a plain 1.234 may be a thousand and needs the closer look too.
    has_commas = _matches(text.filter(~plain), r"^\W*\d[\d.]*,\d").any()
    if has_commas or cells.separator == ";" or decimal == "comma":
        plain &= ~_matches(text, r"\.") | cells.is_number
    values[plain] = text.filter(plain).cast(pa.float64()).to_numpy()

    rest = text.filter(~plain).combine_chunks().dictionary_encode()
    spellings, positions = pc.utf8_normalize(rest.dictionary, "NFKC"), rest.indices.to_numpy()
    numbers, decimal = _convert(spellings, decimal, cells.separator)
    lower = pc.utf8_lower(spellings)
    dated = np.isnan(numbers) & _matches(lower, DATE_PATTERN)
    is_word = np.isnan(numbers) & ~dated & ~_matches(lower, f"^({MISSING})$")
    values[~plain], is_date[~plain] = numbers[positions], dated[positions]
    words[~plain] = is_word[positions] * (positions + 1)
    grid, notes = cells.arrange(values, np.nan), ["Commas are read as decimal marks."] * (decimal == "comma")
    # Accountants put losses in brackets, but a column with nothing else holds the points of a scale.
    if (points := cells.arrange(_matches(text, r"^\(1?\d\)$"), 0)).any():
        points &= (points | np.isnan(grid) | np.isin(grid, USUAL_CODES)).all(axis=0)
        grid[points] = np.abs(grid[points])
        notes += ["Numbers in brackets are read as points of a scale, not as negative."] * int(points.any())
    return Numbers(grid, cells.arrange(is_date, 0), cells.arrange(words, 0), notes)


def _convert(spellings: pa.Array, decimal: str | None, separator: str) -> tuple[Floats, str]:
    scale = np.ones(len(spellings))
    for suffix, factor in _SCALES.items():
        scale[_matches(spellings, rf"\d ?{suffix}\)?$")] = factor
    bare = pc.utf8_lower(_replace(spellings, rf"(\d) ?[{''.join(_SCALES)}](\)?)$", r"\1\2"))
    for pattern, replacement in (
        (_CURRENCY, ""),
        (r"(\d) [bdepu]{1,3}$", r"\1"),  # Statistical offices flag a break, an estimate and so on.
        (r"^\s*\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),
        (r"^\s*[-−–]\s*", "-"),
        (r"[ '’](\d{3})", r"\1"),
        (r"^\s+|\s+$", ""),
    ):
        bare = _replace(bare, pattern, replacement)
    has_digits = _matches(bare, r"^[+-]?[.,]?\d")
    point = has_digits & (_matches(bare, _WITH_POINT) | _matches(bare, _PLAIN))
    comma = has_digits & _matches(bare, _WITH_COMMA)
    if decimal is None and (point & ~comma).any() != (comma & ~point).any():
        decimal = "comma" if (comma & ~point).any() else "point"
    either = bare.filter(point & comma & _matches(bare, "[.,]"))
    if decimal is None and len(either) and (separator == ";" or _matches(bare.filter(comma), ",").any()):
        doubt = f"'{either[0]}' could be in thousands or have three decimals."
        raise Question(f"{doubt} Say which decimal mark is used.", "decimal", DECIMAL_MARKS)
    if decimal == "comma":
        point &= ~comma
    else:
        comma &= ~point
    numbers = np.full(len(bare), np.nan)
    numbers[point] = _replace(bare.filter(point), ",", "").cast(pa.float64())
    numbers[comma] = _replace(_replace(bare.filter(comma), r"\.", ""), ",", ".").cast(pa.float64())
    return numbers * scale, decimal or "point"


def _matches(text: pa.Array, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(text, pattern), dtype=bool)
