"""Finding the column names and the rows of data among titles, units, totals and footnotes."""

import re
from itertools import accumulate

import numpy as np
import pandas as pd

from adefgm.arrays import Bools, Ints
from adefgm.datasets.cells import Cells
from adefgm.datasets.numbers import Numbers, parse_numbers
from adefgm.datasets.options import ReadOptions
from adefgm.datasets.price_fields import ticker_names
from adefgm.errors import DataError
from adefgm.table.checking import list_names

_SUMMARY = re.compile(r"(?i)(grand )?(totals?|totaal|summe?|gesamt|average|mean|median|count|std|stdev)\W*")
_NO_ROWS = "There are no rows of numbers or categories below a header. Check the header row."


def to_frame(cells: Cells | pd.DataFrame, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """The data under its names, by row number from 1. A column is text if any cell is no number."""
    if not isinstance(cells, Cells):
        return _from_typed(cells)
    numbers = parse_numbers(cells, options.decimal)
    notes += numbers.notes
    names, rows = _find_table(cells, numbers, options.header_row, notes)
    frame = pd.DataFrame(numbers.values[rows], index=rows + 1)
    n_texts = ((numbers.words > 0) | numbers.is_date)[rows].sum(axis=0)
    for at in np.flatnonzero(n_texts).tolist():
        text = cells.column(at, rows).to_pandas().set_axis(frame.index)
        if frame[at].count() > n_texts[at]:  # Among words, 007 and 3M stay as they are written.
            text = text.where(frame[at].isna(), frame[at].astype(str).str.removesuffix(".0"))
        frame[at] = text.astype("category")
    return frame.set_axis(names, axis=1).loc[:, (frame.count() > 0).to_numpy() | (np.array(names) != "")]


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(name or f"column {at + 1}" for at, name in enumerate(frame.columns))


def _from_typed(frame: pd.DataFrame) -> pd.DataFrame:
    """The same form for a file that stores its names and types."""
    levels = [list(map(str, frame.columns.get_level_values(at))) for at in range(frame.columns.nlevels)]
    names = len(levels) == 2 and ticker_names(*levels)
    names = names or [" ".join(parts).strip() for parts in zip(*levels, strict=True)]
    columns = []
    for _, column in frame.items():
        column = column.dt.start_time if isinstance(column.dtype, pd.PeriodDtype) else column
        column = column.dt.total_seconds() if column.dtype.kind == "m" else column
        column = column.astype(float if column.dtype.kind in "fiu" else "category")
        columns.append(column if column.dtype == float else column.cat.rename_categories(str))
    return pd.concat(columns, axis=1).set_axis(names, axis=1).set_axis(range(1, len(frame) + 1))


def _find_table(cells: Cells, numbers: Numbers, top: int | None, notes: list[str]) -> tuple[list[str], Ints]:
    """The names and the rows of data. `top` is the header row counted from 1, if the user gave it."""
    is_value = ~np.isnan(numbers.values) | numbers.is_date | _is_level(numbers.words)
    is_word = (numbers.words > 0) & ~is_value
    filled = is_value | is_word
    # Headers are told from data in the columns that mostly hold values.
    telling = is_value.any(axis=0) & (is_value.sum(axis=0) + 2 >= is_word.sum(axis=0))
    n_words, n_values = is_word[:, telling].sum(axis=1), is_value[:, telling].sum(axis=1)
    if not telling.any() or not 0 <= (top or 0) < len(filled):
        raise DataError(_NO_ROWS)
    given = [top - 1] if top else []
    block = _header_block(numbers, telling, n_words, n_values) if top is None else given
    names, used = _read_names(cells, block)

    # The header may come again, as in joined files. Another header, or one under a title, ends the table.
    words = numbers.words
    again = (words[:, None] == words[used]).all(axis=2).any(axis=1) & words.any(axis=1)
    rows = np.flatnonzero((n_values > 0) & ~again & (np.arange(len(again)) > max(block, default=-1)))
    for row in np.flatnonzero((n_values == 0) & (n_words > 1)):
        is_new = not again[row] or 1 in filled[row - 2 : row].sum(axis=1)
        if len(rows) and rows[0] < row < rows[-1] and is_new and len({*words[row, 1:]} - {0}) > 1:
            notes.append(f"Another table starts in row {row + 1}. To read it, make that the header row.")
            rows, filled = rows[rows < row], filled[:row]
    if not len(rows := _without_summaries(cells, numbers, rows)):
        raise DataError(_NO_ROWS)

    n_names = cells.lengths[used].max() if used else cells.width
    first = numbers.values[rows, 0]
    labels_rows = np.isnan(first).all() or (first[1:] > first[:-1]).all()
    if n_names == cells.width - 1 and labels_rows and filled[rows, -1].mean() > 0.5:
        names = ["", *names[:-1]]  # R writes no name above its row names.
    elif len(too_long := rows[filled[rows, n_names:].any(axis=1)]):
        raise DataError(
            f"Row {too_long[0] + 1} has more cells than the header has names. "
            "Name every column, and put quotes around numbers that contain the separator."
        )
    if not block:
        notes.append("No header row was found, so the columns are named x0, x1, ...")
    skipped = np.setdiff1d(np.flatnonzero(filled.any(axis=1)), [*used, *rows])
    short = rows[cells.lengths[rows] <= np.flatnonzero(telling)[-1]]
    for which, what in ((skipped, "Skipped as titles, units or notes"), (short, "Short, so ending in gaps")):
        if len(which):
            shown = [f"row {row + 1} ('{next(filter(None, cells.row(row)))[:30]}')" for row in which[:3]]
            notes.append(f"{what}: {list_names([*shown, *which[3:]], 3, quote='')}.")
    return names, rows


def _is_level(words: Ints) -> Bools:
    """The words that are a category's levels: in a column where most recur, the span of those that do."""
    is_level = np.zeros(words.shape, dtype=bool)
    for at in np.flatnonzero(np.count_nonzero(words, axis=0) > 3):
        recurring = np.flatnonzero(pd.Index(words[:, at]).duplicated(keep=False) & (words[:, at] > 0))
        if len(recurring) > max(3, 0.7 * np.count_nonzero(words[:, at])):
            is_level[recurring[0] : recurring[-1] + 1, at] = True
    return is_level & (words > 0)


def _header_block(numbers: Numbers, telling: Bools, n_words: Ints, n_values: Ints) -> list[int]:
    """The run of header rows that stands just above the data."""
    wordy, n_filled = n_words > n_values, n_words + n_values
    # A title fills few cells, so a header has to fill about half of the columns or more.
    full = 2 * n_filled + (n_filled > 2) > min(telling.sum(), n_filled.max())
    third_data_row = [*np.flatnonzero(full & ~wordy)[2:3], len(full)][0]
    candidates = np.flatnonzero((full & wordy)[:third_data_row])
    if not len(candidates):
        if _is_header(numbers, telling, first := int(full.argmax())):
            return [first]
        return [first - 1] if first and n_words[first - 1] > 1 else []  # A grid may have one name.
    top = bottom = int(candidates[-1])
    while top > 0 and wordy[top - 1]:
        top -= 1
    while bottom + 1 < len(wordy) and wordy[bottom + 1]:
        bottom += 1
    return list(range(top, bottom + 1))


def _is_header(numbers: Numbers, telling: Bools, row: int) -> bool:
    """Whether a first row that is not mostly words holds names, such as 0, 1, 2 or Tokyo's ticker 7203."""
    first, below = numbers.values[row, telling], numbers.values[row + 1 : row + 50, telling]
    named, words = first[~np.isnan(first)], numbers.words[row:, telling]
    is_rare = (words == words[0]).mean(axis=0) < max(0.02, 1.5 / len(words))
    if ((words[0] > 0) & is_rare).any():  # A word that its column hardly repeats is a name.
        return True
    if n_dates := numbers.is_date[row, telling].sum():  # Dates across the top name the columns.
        return bool(n_dates > 2 * numbers.is_date[row + 1 : row + 2].sum() + 1)
    if len(set(named)) < max(len(named), 2) or (named != named.round()).any():
        return False
    counts_up = len(named) > 2 and (np.diff(named) == 1).all() and (named[0] == 0 or len(named) > 5)
    over_labels = not numbers.words[row, 0] and numbers.words[row + 1 : row + 9, 0].all()
    unlike = (first / 3 > np.fmax.reduce(np.abs(below), initial=0)).sum() > len(named) / 2
    over_fractions = (np.abs(below - below.round()) > 0).sum() > 0.8 * np.isfinite(below[:, 1:]).sum()
    return bool(counts_up or over_labels or unlike or over_fractions)


def _read_names(cells: Cells, block: list[int]) -> tuple[list[str], list[int]]:
    """The names, and the rows that gave them."""
    if not block:
        return [f"x{column}" for column in range(cells.width)], []
    text = {row: [" ".join(cell.split()) for cell in cells.row(row)] for row in block}
    for row in block[:-1]:
        if names := ticker_names(_fill_merged(text[row]), text[row + 1]):
            below = text[block[-1]]  # pandas gives the index's name a row of its own.
            return ([below[0], *names[1:]], block) if not any(below[1:]) else (names, [row, row + 1])
    best = max(block, key=lambda row: (len(set(text[row][1:]) - {""}), bool(text[row][0])))
    # Where names repeat, a neighbouring row may tell them apart.
    if len(set(text[best][1:]) - {""}) < sum(map(bool, text[best][1:])):
        for other in set(block) & {best - 1, best + 1}:
            upper, lower = sorted([best, other])
            joined = [f"{a} {b}".strip() for a, b in zip(_fill_merged(text[upper]), text[lower], strict=True)]
            if len(set(joined)) == len(joined):
                return joined, [upper, lower]
    return text[best], [best]


def _fill_merged(row: list[str]) -> list[str]:
    """A merged heading has its text in its first cell only."""
    return list(accumulate(row, lambda left, cell: cell or left, initial=""))[1:]


def _without_summaries(cells: Cells, numbers: Numbers, rows: Ints) -> Ints:
    """Drop the rows at the end that are labelled Total or the like, or that add up the rows above."""
    while len(rows) > 2 and not numbers.is_date[rows[-1]].any():
        last, label = numbers.values[rows[-1]], next(filter(None, cells.row(rows[-1])))
        with np.errstate(all="ignore"):
            totals = np.nansum(numbers.values[rows[:-1]], axis=0)[np.isfinite(last)]
        adds_up = np.count_nonzero(totals) > 1 and np.allclose(last[np.isfinite(last)], totals, 1e-6, 0)
        is_level = cells.column(0, rows[:-1]).index(label).as_py() >= 0  # "Average" may be an answer.
        if not ((adds_up and len(rows) > 8) or (_SUMMARY.fullmatch(label) and not is_level)):
            break
        rows = rows[:-1]
    return rows
